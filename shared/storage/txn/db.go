// Package txn runs transactions: read, decide, commit, and after a conflict start
// again. Every record is written through it, and sealed on its way to the store.
package txn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	// runTimeout bounds one Run, so that a caller gets a 503 before its own timeout.
	runTimeout = 20 * time.Second

	firstPause   = 2 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// DB is a store with the keyring that seals it and the clock that rules read.
type DB struct {
	Store   store.Store
	Keyring *keyring.Keyring
	// Clock is time.Now if nil.
	Clock func() time.Time
	// ClockCheck, if set, is asked before each attempt, and its error fails the transaction.
	ClockCheck func() error
}

// Run calls decide and commits what it wrote, until a commit goes through. So
// decide may run many times, and must have no effect outside tx.
//
// If decide returns an error, its writes are dropped, unless the error came from
// Tx.Refuse. A commit conflicts only over records that it writes or depends on.
func Run[A any](ctx context.Context, db *DB, decide func(tx *Tx) (A, error)) (A, error) {
	attempts, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	var none A
	for attempt := 0; ; attempt++ {
		if err := db.checkClockUnlessChecked(attempts); err != nil {
			return none, err
		}
		tx := &Tx{ctx: attempts, db: db, attempt: attempt}
		answer, decided := decide(tx)
		err := decided
		switch {
		case tx.err != nil:
			err = tx.err
		case decided == nil && tx.refusal != nil:
			err = fmt.Errorf("%w: the transaction went on after a refusal", store.ErrInvalid)
		case tx.Commits(decided):
			if err = tx.commit(); err == nil {
				for _, after := range tx.afterCommit {
					after.work(ctx)
				}
				return answer, decided
			}
		case decided == nil:
			return answer, nil
		}
		if !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrBusy) {
			return none, err
		}
		if pause(attempts, attempt) != nil {
			return none, fmt.Errorf("gave up after %d attempts: %w", attempt+1, err)
		}
	}
}

// Update is Run for a transaction without an answer.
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

// Now is the current time in UTC, to the millisecond that stores keep.
func (db *DB) Now() time.Time {
	clock := db.Clock
	if clock == nil {
		clock = time.Now
	}
	return clock().UTC().Truncate(time.Millisecond)
}

// CheckClock returns the refusal that a new transaction would get for a wrong clock, or nil.
func (db *DB) CheckClock() error {
	if db.ClockCheck == nil {
		return nil
	}
	return db.ClockCheck()
}

type clockCheckedKey struct{}

// CheckClockOnce checks the clock for work of several transactions that must not stop
// halfway. Run does not check it again under the context that CheckClockOnce returns.
func (db *DB) CheckClockOnce(ctx context.Context) (context.Context, error) {
	if err := db.CheckClock(); err != nil {
		return nil, err
	}
	return context.WithValue(ctx, clockCheckedKey{}, db), nil
}

func (db *DB) checkClockUnlessChecked(ctx context.Context) error {
	if err := db.CheckClock(); err != nil && ctx.Value(clockCheckedKey{}) != db {
		return err
	}
	return nil
}

// parallelBatches hides a remote store's latency, and leaves most of a
// connection pool to other requests.
const parallelBatches = 4

var errSplit = errors.New("the batch did not commit")

// UpdateInBatches is Update for more records than one commit takes. It calls
// decide concurrently on batches of the keys, and each batch commits on its own.
// decide may write one record for each key.
//
// listed is a finished Tx that has read the records. A record is read again only if its
// commit fails, so the work is linear in the number of keys.
func (db *DB) UpdateInBatches(ctx context.Context, listed *Tx, keys []store.Key, decide func(tx *Tx, batch []store.Key) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBatches)
	for batch := range slices.Chunk(keys, store.MaxWrites) {
		group.Go(func() error { return db.updateBatch(ctx, listed, batch, decide) })
	}
	return group.Wait()
}

// updateBatch halves a batch that fails to commit, so that a record which keeps
// changing ends up alone and does not hold up the others.
func (db *DB) updateBatch(ctx context.Context, listed *Tx, batch []store.Key, decide func(*Tx, []store.Key) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := db.Update(ctx, func(tx *Tx) error {
		switch {
		case !tx.Repeated():
			for _, key := range batch {
				if read, ok := listed.reads[key]; ok {
					tx.remember(key, read)
				}
			}
		case len(batch) > 1:
			return errSplit
		}
		return decide(tx, batch)
	})
	if !errors.Is(err, errSplit) {
		return err
	}
	for half := range slices.Chunk(batch, (len(batch)+1)/2) {
		if err := db.updateBatch(ctx, listed, half, decide); err != nil {
			return err
		}
	}
	return nil
}
