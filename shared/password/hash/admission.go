package hash

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	// A request also waits for the store, so two take turns on each processor.
	turnsPerProcessor = 2
	// The queue holds a burst of guesses at one user, most of which will find the
	// lock and hash nothing.
	minQueue          = 256
	queuePerProcessor = 64
	maxWait           = 10 * time.Second
)

// admission lets a few requests run and a bounded number wait, in order.
type admission struct {
	turns *semaphore.Weighted
	// places counts the requests that run or wait.
	places *semaphore.Weighted
}

func newAdmission(turns, queue int64) admission {
	return admission{turns: semaphore.NewWeighted(turns), places: semaphore.NewWeighted(turns + queue)}
}

// Admit waits for a turn to run a request that hashes. Those that check a Costly
// hash have a queue of their own, and half the processors at most. It refuses with
// problem.Unavailable at once if the queue is full, or after 10 seconds in it.
func (h *Hasher) Admit(ctx context.Context, costly bool) (release func(), err error) {
	if costly {
		return h.costly.admit(ctx)
	}
	return h.ordinary.admit(ctx)
}

func (a admission) admit(ctx context.Context) (release func(), err error) {
	if !a.places.TryAcquire(1) {
		return nil, busy()
	}
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if a.turns.Acquire(waiting, 1) != nil {
		a.places.Release(1)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, busy()
	}
	return sync.OnceFunc(func() {
		a.turns.Release(1)
		a.places.Release(1)
	}), nil
}

func busy() error {
	return problem.New(problem.Unavailable, "too many passwords are waiting to be checked").After(time.Second)
}
