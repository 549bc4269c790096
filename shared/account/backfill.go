package account

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	backfillPageSize = 500
	parallelUsers    = 16
	// passGap is the time after which the nodes of release 1 are likely to have gone.
	passGap = 24 * time.Hour
)

// BackfillKey is the record of the backfill's progress. No backup has it, so a restore starts the backfill again.
var BackfillKey = txn.Meta.Key("backfill", "job")

// backfillJob passes over the store again a day later, for the users that a node of release 1
// has made meanwhile. It ends with the first such pass that finds none.
type backfillJob struct {
	AfterPartition string    `json:"afterPartition,omitzero"`
	AfterSort      string    `json:"afterSort,omitzero"`
	NotBefore      time.Time `json:"notBefore,omitzero"`
	// Found says that this pass has listed someone.
	Found bool `json:"found,omitzero"`
	Done  bool `json:"done,omitzero"`
}

// Backfill adds a page of the users that release 1 stored to the list of accounts, and reports whether
// another page is due. It changes no password. Several nodes may run it at once.
func (s Service) Backfill(ctx context.Context, scanner store.KeyScanner) (more bool, err error) {
	job, err := txn.Run(ctx, s.DB, loadBackfill)
	if err != nil || job.Done || s.DB.Now().Before(job.NotBefore) {
		return false, err
	}
	keys, after, err := scanner.ScanKeys(ctx, record.Prefix(), store.Key{Partition: job.AfterPartition, Sort: job.AfterSort}, backfillPageSize)
	if err != nil {
		return false, err
	}
	found, err := s.enlistAll(ctx, keys)
	if err != nil {
		return false, err
	}
	next := backfillJob{AfterPartition: after.Partition, AfterSort: after.Sort, NotBefore: job.NotBefore, Found: job.Found || found}
	if more = after != (store.Key{}); !more {
		next = backfillJob{NotBefore: s.DB.Now().Add(passGap), Done: !job.NotBefore.IsZero() && !next.Found}
	}
	return more, s.DB.Update(ctx, func(tx *txn.Tx) error {
		stored, err := loadBackfill(tx)
		if stored == job { // Otherwise another node is ahead.
			tx.Put(BackfillKey, next, store.Schedule{})
		}
		return err
	})
}

// BackfillFor calls Backfill until no page is due, or the time has passed.
func (s Service) BackfillFor(ctx context.Context, scanner store.KeyScanner, limit time.Duration) error {
	for began := time.Now(); ; {
		if more, err := s.Backfill(ctx, scanner); err != nil || !more || time.Since(began) >= limit {
			return err
		}
	}
}

func loadBackfill(tx *txn.Tx) (job backfillJob, err error) {
	_, err = tx.Get(BackfillKey, &job)
	return job, err
}

func (s Service) enlistAll(ctx context.Context, keys []store.Key) (bool, error) {
	var (
		group errgroup.Group
		found atomic.Bool
	)
	group.SetLimit(parallelUsers)
	for _, key := range keys {
		if digest, ok := record.DigestOf(key); ok {
			group.Go(func() error {
				added, err := txn.Run(ctx, s.DB, func(tx *txn.Tx) (bool, error) { return enlist(tx, digest) })
				found.CompareAndSwap(false, added)
				return err
			})
		}
	}
	err := group.Wait()
	return found.Load(), err
}

func enlist(tx *txn.Tx, digest string) (added bool, err error) {
	entry, listed, err := accountstate.WithPassword.Find(tx, digest)
	if err != nil || listed {
		return false, err
	}
	userID, exists, err := record.Peek(tx, digest)
	if err != nil || !exists {
		return false, err
	}
	entry.ID = userID
	accountstate.WithPassword.Add(tx, entry)
	if userID != "" {
		tx.Depend(record.Key(userID)) // An erase since the read must not get the ID back.
	}
	return true, nil
}
