// Package txn is the one way that Lockstep writes: read, decide, commit, and on
// a conflict decide again. It also seals every record on its way to the store.
package txn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	// patience bounds one Run, so that a caller hears 503 rather than nothing.
	patience = 20 * time.Second

	firstPause   = 2 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// DB is a store with the keyring that seals it and the clock that rules read.
type DB struct {
	Store   store.Store
	Keyring *keyring.Keyring
	// Clock is time.Now if nil.
	Clock func() time.Time
	// ClockCheck, if set, is asked before each decision, and its error refuses it.
	ClockCheck func() error
}

// Run calls decide and commits what it wrote, until a commit goes through. So
// decide may run many times, and must have no effect outside tx.
//
// If decide returns an error, its writes are dropped, unless the error came
// from Tx.Refuse. Only written records are checked for conflicts: a decision
// that must not outlive a record that it read has to write that record too.
func Run[A any](ctx context.Context, db *DB, decide func(tx *Tx) (A, error)) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var none A
	for attempt := 0; ; attempt++ {
		if err := db.checkClockUnlessAdmitted(ctx); err != nil {
			return none, err
		}
		tx := &Tx{ctx: ctx, db: db, attempt: attempt}
		answer, refusal := decide(tx)
		err := refusal
		if tx.Commits(refusal) {
			if err = tx.commit(); err == nil {
				return answer, refusal
			}
		}
		if err == nil {
			return answer, nil
		}
		if !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrBusy) {
			return none, err
		}
		if pause(ctx, attempt) != nil {
			return none, fmt.Errorf("gave up after %d attempts: %w", attempt+1, err)
		}
	}
}

// Update is Run for a decision without an answer.
func (db *DB) Update(ctx context.Context, decide func(tx *Tx) error) error {
	_, err := Run(ctx, db, func(tx *Tx) (struct{}, error) { return struct{}{}, decide(tx) })
	return err
}

// pause waits for a random part of a limit that doubles with each attempt, so
// that writers who collided spread out.
func pause(ctx context.Context, attempt int) error {
	// Unlike math/rand's global source, this one can be seeded by the simulation.
	wait, err := rand.Int(rand.Reader, big.NewInt(int64(min(firstPause<<min(attempt, 10), longestPause))))
	if err != nil {
		return err
	}
	timer := time.NewTimer(time.Duration(wait.Int64()))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
