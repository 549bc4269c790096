package server

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/infra/server/clock"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const clockCheckEvery = time.Second

func (l Location) now() time.Time {
	if l.Clock != nil {
		return l.Clock()
	}
	return time.Now()
}

// GuardClock makes db refuse every transaction while this machine's clock is far
// from the store's. The guard is nil for a store without a clock of its own.
func (l Location) GuardClock(ctx context.Context, db *txn.DB, backend Store) (*clock.Guard, error) {
	guard, err := clock.NewGuard(ctx, backend, l.now)
	if errors.Is(err, errors.ErrUnsupported) {
		db.Clock = l.Clock
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	db.Clock, db.ClockCheck = guard.Now, guard.Check
	return guard, nil
}

// watchClock keeps the guard's reading fresh, and logs a wrong clock.
func watchClock(guard *clock.Guard) periodic {
	return periodic{name: "clock check", every: clockCheckEvery, do: func(ctx context.Context) error {
		_ = guard.Refresh(ctx) // The sweeper reports a store that doesn't answer.
		return guard.Check()
	}}
}

// clockedQueue stops receiving while the clock is wrong, since each receive brings an
// SQS message closer to the dead-letter queue.
type clockedQueue struct {
	queue.Queue
	db *txn.DB
}

func (q clockedQueue) Consume(ctx context.Context, handle queue.Handler) {
	checked := func(ctx context.Context, message queue.Message) (time.Duration, error) {
		// An attempt that has begun must be able to record its result.
		if ctx, err := q.db.CheckClockOnce(ctx); err == nil {
			return handle(ctx, message)
		}
		return clockCheckEvery, nil
	}
	for awaitClock(ctx, q.db, true) {
		right, stop := context.WithCancel(ctx)
		go func() {
			defer stop()
			awaitClock(right, q.db, false)
		}()
		q.Queue.Consume(right, checked)
	}
}

// awaitClock waits until the clock is right, or wrong. It reports false if ctx ends first.
func awaitClock(ctx context.Context, db *txn.DB, right bool) bool {
	for ctx.Err() == nil && (db.CheckClock() == nil) != right {
		select {
		case <-time.After(clockCheckEvery):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
