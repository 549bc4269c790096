package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Hold takes the lease, runs work while renewing it in the background, and
// releases it. It does not wait: a taken lease is a *HeldError. If a renewal
// fails, work's context is cancelled before the grant runs out, with a cause
// that wraps ErrLost, and Hold returns that cause.
func Hold(ctx context.Context, db *txn.DB, name, owner string, ttl time.Duration, work func(context.Context, Grant) error) error {
	grant, err := txn.Run(ctx, db, func(tx *txn.Tx) (Grant, error) { return Take(tx, name, owner, tx.Now().Add(ttl)) })
	if err != nil {
		return err
	}
	held, stop := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { stop(keepRenewed(held, db, grant, ttl)) })
	err = work(held, grant)
	stop(nil)
	renewer.Wait()
	if cause := context.Cause(held); errors.Is(cause, ErrLost) {
		return cause
	}
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), ttl)
	defer cancel()
	return errors.Join(err, db.Update(releasing, func(tx *txn.Tx) error { return Release(tx, grant) }))
}

// keepRenewed renews after a third of the term and allows another third for the
// store to answer, which leaves the last third for the holder to stop in.
func keepRenewed(ctx context.Context, db *txn.DB, grant Grant, ttl time.Duration) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(grant.Until.Sub(db.Now()) - ttl*2/3):
		}
		renewing, cancel := context.WithTimeout(ctx, ttl/3)
		until := db.Now().Add(ttl)
		err := db.Update(renewing, func(tx *txn.Tx) error { return Renew(tx, grant, until) })
		cancel()
		if err != nil {
			return fmt.Errorf("%w: renewal failed: %w", ErrLost, err)
		}
		grant.Until = until
	}
}
