package sim

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

var (
	seeds     = flag.Uint64("seeds", 25, "how many seeds to run")
	firstSeed = flag.Uint64("first-seed", 1, "the first of them")
	onlySeed  = flag.Uint64("seed", 0, "run this seed alone, and print its steps")
)

// simulate runs one seed to its end. The subtest confines the seeded crypto/rand.
func simulate(t *testing.T, seed uint64, traced bool) (w *world) {
	t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed)
		synctest.Test(t, func(*testing.T) {
			w = newWorld(seed, traced)
			w.run()
		})
		if w.violation != "" {
			t.Errorf("seed %d broke %s", seed, w.violation)
		}
	})
	return w
}

func TestPromises(t *testing.T) {
	if *onlySeed != 0 {
		t.Log("\n" + strings.Join(simulate(t, *onlySeed, true).trace, "\n"))
		return
	}
	total := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		for what, count := range simulate(t, seed, false).counts {
			total[what] += count
		}
	}
	if t.Failed() || *seeds < 1000 {
		return
	}
	fmt.Printf("%d seeds: %v\n", *seeds, total)
	// A simulation that no longer reaches the hard cases would pass for nothing.
	for _, what := range []string{
		"lost request", "lost reply", "pause", "late effect", "crash", "dropped message", "repeated message", "direct change", "forced overwrite",
		"claimed", "confirmed", "deferred", "queued", "resumed", "failed", "timed_out", "superseded", "cancelled", "retried",
	} {
		if total[what] == 0 {
			t.Errorf("no run reached %q", what)
		}
	}
}

func TestASeedRepeatsItself(t *testing.T) {
	for seed := uint64(1); seed <= 3; seed++ {
		if diff := cmp.Diff(simulate(t, seed, true).trace, simulate(t, seed, true).trace); diff != "" {
			t.Errorf("seed %d ran differently the second time:\n%s", seed, diff)
		}
	}
}
