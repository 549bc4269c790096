// Package conformance holds the tests that every type of target must pass. They
// drive the real service and worker against real servers, and prove each result
// by logging in with the server's own client.
package conformance
