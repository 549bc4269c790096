// Package stack tests the AWS deployment as a whole: template.yaml, the
// sample events, and the real binaries under MiniStack and AWS's emulator.
package stack
