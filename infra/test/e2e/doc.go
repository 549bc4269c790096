// Package e2e holds the tests that run the real binary and call it as its users
// do. Package harness starts the deployments.
package e2e
