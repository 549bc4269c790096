// Package crash breaks real processes and disks under load, and then checks that
// nothing acknowledged was lost and that no code was accepted twice.
package crash
