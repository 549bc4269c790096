package txn

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// parallelBatches hides a remote store's latency, and leaves most of a
// connection pool to other requests.
const parallelBatches = 4

var errSplit = errors.New("the batch did not commit")

// UpdateInBatches is Update for more records than one commit takes. It calls
// decide concurrently on batches of the keys, and each batch commits on its own.
// decide may write one record for each key.
//
// listed is a finished Tx that has read the records. One is read again only if a
// commit of it fails, so the work is linear in the number of keys.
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
