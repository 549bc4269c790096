package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/shared/password/delivery"
)

// longestPause is over two leases long.
const longestPause = 70 * time.Second

var errFault = errors.New("injected fault")

// world holds the clock, the random choices and the violations of one run.
//
// Every step sleeps for a random number of nanoseconds, and simulated time moves
// only when all goroutines are blocked. So they take turns, in an order that
// depends on the seed alone.
type world struct {
	seed  uint64
	began time.Time
	// These differ by seed: few faults allow long histories, and many make faults overlap.
	faultRate float64
	maxSkew   time.Duration
	hasher    quickHasher
	// longestStall, if set, makes some reads and commits just slow enough for a few whole requests to pass them.
	longestStall time.Duration
	settings     delivery.Settings

	nodes []*node
	// These are set only in the story of a sync.
	terminal, a, b *node

	faultsOff atomic.Bool
	// busy counts the people and messages under way. Daemons run until done closes.
	busy       atomic.Int64
	done       chan struct{}
	goroutines sync.WaitGroup

	// mu guards what follows, and the fields that change in nodes and systems.
	mu        sync.Mutex
	violation string
	// origins has the version that each change was made with, by delta ID.
	origins map[string]int64
	counts  map[string]int
	traced  bool
	trace   []string
}

func newWorld(seed uint64, traced bool) *world {
	w := &world{seed: seed, began: time.Now(), traced: traced, done: make(chan struct{}), counts: map[string]int{}, origins: map[string]int64{}}
	w.settings = delivery.DefaultSettings()
	rng := w.rng("world")
	w.faultRate = oneOf(rng, 0.01, 0.04, 0.12)
	w.maxSkew = oneOf(rng, 0, 2*time.Second, 20*time.Second)
	w.hasher.salted = chance(rng, 0.4)
	return w
}

// run plays a story, and then stops all that it has started.
func (w *world) run(story func(*world)) {
	defer w.goroutines.Wait()
	defer close(w.done)
	story(w)
}

// now is the true time since the run began.
func (w *world) now() time.Duration { return time.Since(w.began) }

// rng returns a generator that depends only on the seed, the time and the label.
// Goroutines that start together may therefore draw in any order.
func (w *world) rng(label string) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte(label), w.seed), uint64(w.now())))
	return rand.New(rand.NewPCG(hash.Sum64(), w.seed))
}

func chance(rng *rand.Rand, probability float64) bool { return rng.Float64() < probability }

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func upTo(rng *rand.Rand, limit time.Duration) time.Duration {
	return 1 + time.Duration(rng.Int64N(int64(limit)))
}

// injectFault decides whether a fault happens. weight multiplies the usual rate.
func (w *world) injectFault(rng *rand.Rand, weight float64, fault string) bool {
	if w.faultsOff.Load() || !chance(rng, weight*w.faultRate/4) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note(fault, "")
	return true
}

// call runs an effect as a network call that may be lost, late or paused. It
// ignores contexts: a frozen process does not see its deadline pass.
func (w *world) call(label string, weight float64, effect func() error) error {
	rng := w.rng(label)
	time.Sleep(upTo(rng, 4*time.Millisecond))
	switch {
	case w.injectFault(rng, weight, "lost request"):
		return errFault
	case w.injectFault(rng, weight, "lost reply"):
		_ = effect()
		return errFault
	case w.injectFault(rng, weight, "late effect"):
		w.after(upTo(rng, oneOf(rng, 20*time.Millisecond, longestPause)), func() { _ = effect() })
		return errFault
	case w.injectFault(rng, weight/2, "pause"):
		time.Sleep(upTo(rng, longestPause))
	}
	err := effect()
	if w.injectFault(rng, weight/2, "pause") {
		time.Sleep(upTo(rng, longestPause))
	}
	return err
}

// after starts something that must end before the run can.
func (w *world) after(delay time.Duration, act func()) {
	w.busy.Add(1)
	w.goroutines.Go(func() {
		defer w.busy.Add(-1)
		if w.sleep(delay) {
			act()
		}
	})
}

// sleep reports false if the run has ended.
func (w *world) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-w.done:
		return false
	}
}

// note counts an event and traces it. The caller holds mu.
func (w *world) note(what, format string, args ...any) {
	w.counts[what]++
	if w.traced {
		w.trace = append(w.trace, fmt.Sprintf("%12.6f %s %s", time.Since(w.began).Seconds(), what, fmt.Sprintf(format, args...)))
	}
}

// count is note for a caller who does not hold mu.
func (w *world) count(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note(what, "")
}

// violate records the run's first violation. The caller holds mu.
func (w *world) violate(promise, format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf("%q: %s", promise, fmt.Sprintf(format, args...))
		w.note("VIOLATION", "%s", w.violation)
	}
}

// expect records a violation unless ok. The caller does not hold mu.
func (w *world) expect(ok bool, promise, format string, args ...any) {
	if !ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.violate(promise, format, args...)
	}
}
