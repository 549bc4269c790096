// Package crash breaks real processes and disks under load, and then checks that nothing
// acknowledged was lost, half made or made twice. Package load has the callers and their checks.
package crash
