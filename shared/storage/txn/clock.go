package txn

import (
	"context"
	"time"
)

// Now is the current time in UTC, to the millisecond that stores keep.
func (db *DB) Now() time.Time {
	clock := db.Clock
	if clock == nil {
		clock = time.Now
	}
	return clock().UTC().Truncate(time.Millisecond)
}

// CheckClock returns the refusal that a new decision would get for a wrong clock, or nil.
func (db *DB) CheckClock() error {
	if db.ClockCheck == nil {
		return nil
	}
	return db.ClockCheck()
}

type admittedKey struct{}

// Admit checks the clock once for work of several decisions that must not stop
// halfway. Run does not check it again under the context that Admit returns.
func (db *DB) Admit(ctx context.Context) (context.Context, error) {
	if err := db.CheckClock(); err != nil {
		return nil, err
	}
	return context.WithValue(ctx, admittedKey{}, db), nil
}

func (db *DB) checkClockUnlessAdmitted(ctx context.Context) error {
	if err := db.CheckClock(); err != nil && ctx.Value(admittedKey{}) != db {
		return err
	}
	return nil
}
