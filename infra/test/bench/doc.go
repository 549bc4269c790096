// Package bench measures the real binary beside its baselines. It is all
// benchmarks, but for the tests that count round trips and bytes.
//
// A benchmark gives each contender a turn in every round, so that a drift of the
// machine falls on all alike. It prints medians over the rounds, with the least
// and the greatest. A ratio is taken within each round. It needs Linux.
//
//	make bench
//	make bench BENCH=Pairs ARGS='-rounds 21 -turn 5s'
package bench
