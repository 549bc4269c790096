// Package load keeps a deployment busy while a test breaks or upgrades it.
//
// Its callers repeat a call with its idempotency key after a 503 or no answer. So each
// knows what the store must hold, and checks that as it goes and again at the end.
package load

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
)

// Caller sets one caller up. It returns the work that is done again and again, and the check for the end.
type Caller func(*Load) (round, check func())

// OfRelease1 returns callers that use only what release 1 has, and that go on while no worker runs.
func OfRelease1() []Caller {
	return []Caller{RaceForCodes, CountVersions, RotateASession, RepeatCalls, RaceForAFobsCodes, LogIn, ChangePasswords}
}

// Load is a set of running callers. Only the test's own goroutine may call its methods.
type Load struct {
	t      *testing.T
	client harness.Client
	target *target

	callers  sync.WaitGroup
	rounds   []atomic.Int64
	stopping atomic.Bool
	ambush   atomic.Pointer[ambush]
	// answered and repeated count the calls that got a verdict, and those that did not.
	answered, repeated atomic.Int64
}

// Start runs the callers until Finish. The client needs the admin key.
func Start(t *testing.T, client harness.Client, callers ...Caller) *Load {
	l := &Load{t: t, client: client, target: newTarget(t, client), rounds: make([]atomic.Int64, len(callers))}
	for i, caller := range callers {
		l.callers.Go(func() {
			round, check := caller(l)
			for more := true; more && !t.Failed(); more = !l.stopping.Load() {
				round()
				l.rounds[i].Add(1)
			}
			if !t.Failed() {
				check()
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

// Advance waits until n more calls have been answered.
func (l *Load) Advance(n int64) {
	l.t.Helper()
	goal := l.answered.Load() + n
	l.await("calls are answered", func() bool { return l.answered.Load() >= goal })
}

// AdvanceEach waits until each caller has begun and ended n more rounds.
func (l *Load) AdvanceEach(n int64) {
	l.t.Helper()
	goals := make([]int64, len(l.rounds))
	for i := range goals {
		goals[i] = l.rounds[i].Load() + 1 + n
	}
	for i, goal := range goals {
		l.await("each caller has done its rounds", func() bool { return l.rounds[i].Load() >= goal })
	}
}

// Repeated is how many calls have met a fault so far.
func (l *Load) Repeated() int64 { return l.repeated.Load() }

// Finish has each caller check what it was told.
func (l *Load) Finish() {
	l.t.Helper()
	l.stop()
	l.t.Logf("%d calls were answered, and %d had to be repeated", l.answered.Load(), l.repeated.Load())
}

func (l *Load) stop() {
	l.stopping.Store(true)
	l.callers.Wait()
}

func (l *Load) await(what string, holds func() bool) {
	l.t.Helper()
	harness.Eventually(l.t, what, func() bool { return holds() || l.t.Failed() })
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// errorf reports the first failure only, since the rest follow from it.
func (l *Load) errorf(format string, args ...any) {
	l.t.Helper()
	if !l.t.Failed() {
		l.t.Errorf(format, args...)
	}
}
