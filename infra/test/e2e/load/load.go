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
	progress []progress
	stopping atomic.Bool
	ambush   atomic.Pointer[ambush]
	// answered and repeated count the calls that got a verdict, and those that did not.
	answered, repeated atomic.Int64
}

// progress counts a caller's rounds. Holding gate stops the caller at the end of one.
type progress struct {
	rounds atomic.Int64
	gate   sync.Mutex
}

func (p *progress) endRound() {
	p.gate.Lock()
	defer p.gate.Unlock()
	p.rounds.Add(1)
}

// Start runs the callers until Finish. The client needs the admin key.
func Start(t *testing.T, client harness.Client, callers ...Caller) *Load {
	l := &Load{t: t, client: client, target: newTarget(t, client), progress: make([]progress, len(callers))}
	for i, caller := range callers {
		l.callers.Go(func() {
			round, check := caller(l)
			for more := true; more && !t.Failed(); more = !l.stopping.Load() {
				round()
				l.progress[i].endRound()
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

// plenty is the number of calls after which more would only take the processors from other tests.
const plenty = 500

// AdvanceEach waits until each caller has begun and ended n more rounds. One may
// wait long for a sweep, so after plenty of calls those that are done take a rest.
func (l *Load) AdvanceEach(n int64) {
	l.t.Helper()
	goals, restAt := map[*progress]int64{}, l.answered.Load()+plenty
	for i := range l.progress {
		goals[&l.progress[i]] = l.progress[i].rounds.Load() + 1 + n
	}
	resting := map[*progress]bool{}
	defer func() {
		for p := range resting {
			p.gate.Unlock()
		}
	}()
	l.await("each caller has done its rounds", func() bool {
		done := 0
		for p, goal := range goals {
			if p.rounds.Load() < goal {
				continue
			}
			if done++; !resting[p] && l.answered.Load() >= restAt {
				p.gate.Lock()
				resting[p] = true
			}
		}
		return done == len(goals)
	})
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
