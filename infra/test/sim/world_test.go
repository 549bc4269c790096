package sim

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// longestPause is over two leases long.
const longestPause = 70 * time.Second

var errFault = errors.New("injected fault")

// world is the time, the luck and the findings of one run.
//
// Every step sleeps for a random number of nanoseconds, and simulated time moves
// only when all goroutines are blocked. So they take turns, in an order that
// depends on the seed alone.
type world struct {
	seed  uint64
	began time.Time
	// These differ by seed: a mild run goes deep, and a harsh one wide.
	faultRate float64
	maxSkew   time.Duration
	hasher    quickHasher

	terminal, a, b *node

	calm atomic.Bool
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
	dice := w.dice("world")
	w.faultRate = oneOf(dice, 0.01, 0.04, 0.12)
	w.maxSkew = oneOf(dice, 0, 2*time.Second, 20*time.Second)
	w.hasher.salted = chance(dice, 0.4)
	return w
}

// dice depend on the seed, the moment and the label, and on no earlier throw.
// Goroutines that start together may therefore throw in any order.
func (w *world) dice(label string) *rand.Rand {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, label, " ", w.seed, " ", int64(time.Since(w.began)))
	return rand.New(rand.NewPCG(hash.Sum64(), w.seed))
}

func chance(dice *rand.Rand, probability float64) bool { return dice.Float64() < probability }

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return 1 + time.Duration(dice.Int64N(int64(limit)))
}

// unlucky throws for a fault that is weight times as likely as the usual one.
func (w *world) unlucky(dice *rand.Rand, weight float64, fault string) bool {
	if w.calm.Load() || !chance(dice, weight*w.faultRate/4) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note(fault, "")
	return true
}

// call carries an effect over a network that may do anything but corrupt it. It
// ignores contexts: a frozen process does not see its deadline pass.
func (w *world) call(label string, weight float64, effect func() error) error {
	dice := w.dice(label)
	time.Sleep(upTo(dice, 4*time.Millisecond))
	switch {
	case w.unlucky(dice, weight, "lost request"):
		return errFault
	case w.unlucky(dice, weight, "lost reply"):
		_ = effect()
		return errFault
	case w.unlucky(dice, weight, "late effect"):
		w.after(upTo(dice, oneOf(dice, 20*time.Millisecond, longestPause)), func() { _ = effect() })
		return errFault
	case w.unlucky(dice, weight/2, "pause"):
		time.Sleep(upTo(dice, longestPause))
	}
	err := effect()
	if w.unlucky(dice, weight/2, "pause") {
		time.Sleep(upTo(dice, longestPause))
	}
	return err
}

// after starts something that must end before the world counts as settled.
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

// broke records the run's first violation. The caller holds mu.
func (w *world) broke(promise, format string, args ...any) {
	if w.violation == "" {
		w.violation = fmt.Sprintf("%q: %s", promise, fmt.Sprintf(format, args...))
		w.note("VIOLATION", "%s", w.violation)
	}
}

// expect is broke, unless ok, for a caller that does not hold mu.
func (w *world) expect(ok bool, promise, format string, args ...any) {
	if !ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.broke(promise, format, args...)
	}
}
