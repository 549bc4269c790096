// Package sim is a seeded simulation of Lockstep under faults. It is all tests.
//
// A terminal and a pair of servers run the real rules, worker and sweeper on
// simulated time. For a while any store, queue or target call may fail before or
// after its effect, hang, or take effect long after its caller gave up; processes
// crash, clocks disagree, people change targets directly and operators interfere.
// Then the faults stop, and every task must end.
//
// Every fifth seed then plays a second story under the same faults: on one server, an
// account is disabled, recovered, logged out and erased while its credentials are in use.
//
//	make simulate SEEDS=2000
//	go test ./infra/test/sim -run TestPromises -v -seed 17   # one run, step by step
package sim
