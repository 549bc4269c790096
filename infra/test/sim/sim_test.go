package sim

import (
	"flag"
	"fmt"
	"log/slog"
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

// accountEvery says which seeds also play the story of an account, which costs about as much as the other.
const accountEvery = 5

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // The faults cause warnings by the thousand.
	m.Run()
}

// simulate runs one seed to its end. The subtest confines the seeded crypto/rand.
func simulate(t *testing.T, seed uint64, traced bool, counts map[string]int) (trace []string) {
	stories := []func(*world){syncStory}
	if seed%accountEvery == 0 {
		stories = append(stories, accountStory)
	}
	t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed)
		for _, story := range stories {
			var w *world
			synctest.Test(t, func(*testing.T) {
				w = newWorld(seed, traced)
				w.run(story)
			})
			trace = append(trace, w.trace...)
			for what, count := range w.counts {
				counts[what] += count
			}
			if w.violation != "" {
				t.Fatalf("seed %d broke %s", seed, w.violation)
			}
		}
	})
	return trace
}

func TestPromises(t *testing.T) {
	total := map[string]int{}
	if *onlySeed != 0 {
		t.Log("\n" + strings.Join(simulate(t, *onlySeed, true, total), "\n"))
		return
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		simulate(t, seed, false, total)
	}
	if t.Failed() || *seeds < 1000 {
		return
	}
	fmt.Printf("%d seeds: %v\n", *seeds, total)
	// A simulation that no longer reaches the hard cases would pass for nothing.
	for _, what := range append(accountCases(),
		"lost request", "lost reply", "pause", "late effect", "crash", "dropped message", "repeated message", "direct change", "forced overwrite",
		"claimed", "confirmed", "deferred", "queued", "resumed", "failed", "timed_out", "superseded", "cancelled", "retried",
	) {
		if total[what] == 0 {
			t.Errorf("no run reached %q", what)
		}
	}
}

func TestASeedRepeatsItself(t *testing.T) {
	for seed := uint64(1); seed <= accountEvery; seed++ {
		counts := map[string]int{}
		if diff := cmp.Diff(simulate(t, seed, true, counts), simulate(t, seed, true, counts)); diff != "" {
			t.Errorf("seed %d ran differently the second time:\n%s", seed, diff)
		}
	}
}
