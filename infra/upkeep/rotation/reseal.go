package rotation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// pageSize is the most work that an interruption wastes. Reading in pages also
// keeps the job from holding one SQL snapshot open for its whole length.
const pageSize = 1000

// JobKey is the record that lets a re-seal resume.
var JobKey = txn.Meta.Key("reseal", "job")

type job struct {
	KeyID string `json:"keyId"`
	// Switched means that every node has been sealing under KeyID since before the scan began.
	Switched       bool   `json:"switched"`
	AfterPartition string `json:"afterPartition,omitzero"`
	AfterSort      string `json:"afterSort,omitzero"`
}

// Progress is how far one call of Reseal has come.
type Progress struct {
	KeyID             string
	Visited, Resealed int
	// Damaged counts the records that no key opens. They are left as they are.
	Damaged      int
	FirstDamaged store.Key
}

// Reseal moves the nodes, and then every record, to the keyring's current key.
// After an interruption it goes on from where it was.
func (r Rotator) Reseal(ctx context.Context, report func(Progress)) (Progress, error) {
	var progress Progress
	err := r.exclusively(ctx, func(ctx context.Context, grant lease.Grant) error {
		ring, err := r.snapshot(ctx)
		if err != nil {
			return err
		}
		progress.KeyID = ring.Current()
		j, err := r.switchTo(ctx, grant, progress.KeyID)
		for more := true; more && err == nil; {
			if more, err = r.resealPage(ctx, ring, &j, &progress); err == nil {
				err = r.saveJob(ctx, grant, j)
				report(progress)
			}
		}
		return err
	})
	if err == nil && progress.Damaged > 0 {
		err = fmt.Errorf("no key opens %d records, which were left as they are; the first is %s %s",
			progress.Damaged, progress.FirstDamaged.Partition, progress.FirstDamaged.Sort)
	}
	return progress, err
}

// switchTo returns once no node writes under any other key than keyID.
func (r Rotator) switchTo(ctx context.Context, grant lease.Grant, keyID string) (job, error) {
	j, err := r.loadJob(ctx)
	if err != nil {
		return j, err
	}
	gate, err := r.DB.Gate(ctx)
	if err != nil || j.Switched && j.KeyID == keyID && gate.KeyID == keyID {
		return j, err
	}
	j, gate.KeyID = job{KeyID: keyID}, keyID
	if err := r.saveJob(ctx, grant, j); err != nil {
		return j, err
	}
	if err := gate.Err(); err != nil {
		return j, err // The lease may have been taken just before a freeze.
	}
	if err := r.DB.SetGate(ctx, gate); err != nil {
		return j, err
	}
	if err := r.AwaitGate(ctx); err != nil {
		return j, err
	}
	j.Switched = true
	return j, r.saveJob(ctx, grant, j)
}

// resealPage moves j past one page. After the last, j points at the start again,
// so that a further run looks at every record.
func (r Rotator) resealPage(ctx context.Context, ring *keyring.Keyring, j *job, progress *Progress) (more bool, err error) {
	errFull := errors.New("the page is full")
	var stale []store.Record
	visited, reader := 0, txn.DB{Keyring: ring}
	err = r.scan(ctx, store.Key{Partition: j.AfterPartition, Sort: j.AfterSort}, func(record store.Record) error {
		if visited == pageSize {
			return errFull
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		visited++
		j.AfterPartition, j.AfterSort = record.Key.Partition, record.Key.Sort
		if _, err := reader.Open(record); err != nil {
			if progress.Damaged++; progress.Damaged == 1 {
				progress.FirstDamaged = record.Key
			}
		} else if id, _ := txn.KeyID(record); id != j.KeyID {
			stale = append(stale, record)
		}
		return nil
	})
	if more = errors.Is(err, errFull); err != nil && !more {
		return false, err
	}
	for batch := range slices.Chunk(stale, txn.BulkSize) {
		if err := r.DB.Reseal(ctx, j.KeyID, batch); err != nil {
			return false, err
		}
		progress.Resealed += len(batch)
	}
	progress.Visited += visited
	if !more {
		j.AfterPartition, j.AfterSort = "", ""
	}
	return more, nil
}

func (r Rotator) loadJob(ctx context.Context) (job, error) {
	return txn.Run(ctx, r.DB, func(tx *txn.Tx) (j job, err error) {
		_, err = tx.Get(JobKey, &j)
		return j, err
	})
}

// saveJob shares its commit with the lease, so a job that paused past it saves nothing.
func (r Rotator) saveJob(ctx context.Context, grant lease.Grant, j job) error {
	return r.DB.Update(ctx, func(tx *txn.Tx) error {
		tx.Put(JobKey, j, store.Schedule{})
		return lease.Renew(tx, grant, tx.Now().Add(leaseTerm))
	})
}
