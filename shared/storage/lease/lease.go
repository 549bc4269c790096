// Package lease is the pessimistic lock, kept in the same store as everything
// else so that taking it can share a commit with the work that it guards.
//
// A holder can pause past its lease and wake later. Whatever it writes must
// therefore be conditional, or carry the grant's fencing token.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// ErrLost means that a grant has expired, was released, or was followed by another.
var ErrLost = errors.New("the lease is no longer held")

// HeldError means that someone else holds the lease.
type HeldError struct{ Since, Until time.Time }

func (e *HeldError) Error() string {
	return fmt.Sprintf("the lease is held until %s", e.Until.Format(time.RFC3339))
}

// Grant is one holding of a lease.
type Grant struct {
	Name  string
	Owner string
	// FencingToken is higher than that of every earlier grant of this name.
	FencingToken int64
	Until        time.Time
}

var leases = kind.Declare("lease", kind.Keep, kind.Nameless)

// record outlives its grants and is never purged, since it carries the fencing token.
type record struct {
	Owner        string    `json:"owner,omitzero"`
	FencingToken int64     `json:"fence"`
	Depth        int       `json:"depth,omitzero"`
	Since        time.Time `json:"since,omitzero"`
	Until        time.Time `json:"until,omitzero"`
}

func (r record) held(now time.Time) bool { return r.Depth > 0 && now.Before(r.Until) }

func (r *record) extend(until time.Time) {
	if until.After(r.Until) {
		r.Until = until
	}
}

// Key is where the lease of this name is stored.
func Key(name string) store.Key {
	return leases.Key(store.Digest(name), "lease")
}

// Take grants the lease until the given time when tx commits, or returns a
// *HeldError. Its holder may take it again, keeps the same token, and must then
// release it as many times.
func Take(tx *txn.Tx, name, owner string, until time.Time) (Grant, error) {
	var r record
	if _, err := tx.Get(Key(name), &r); err != nil {
		return Grant{}, err
	}
	switch now := tx.Now(); {
	case !r.held(now):
		r = record{Owner: owner, FencingToken: r.FencingToken + 1, Since: now}
	case r.Owner != owner:
		return Grant{}, &HeldError{Since: r.Since, Until: r.Until}
	}
	r.Depth++
	r.extend(until)
	tx.Put(Key(name), r, store.Schedule{})
	return Grant{Name: name, Owner: owner, FencingToken: r.FencingToken, Until: r.Until}, nil
}

// Renew extends a grant when tx commits, or returns ErrLost.
func Renew(tx *txn.Tx, grant Grant, until time.Time) error {
	return update(tx, grant, func(r *record) { r.extend(until) })
}

// Release gives up one entry of a grant when tx commits, or returns ErrLost.
func Release(tx *txn.Tx, grant Grant) error {
	return update(tx, grant, func(r *record) { r.Depth-- })
}

func update(tx *txn.Tx, grant Grant, change func(*record)) error {
	var r record
	if _, err := tx.Get(Key(grant.Name), &r); err != nil {
		return err
	}
	if !r.held(tx.Now()) || r.Owner != grant.Owner || r.FencingToken != grant.FencingToken {
		return ErrLost
	}
	change(&r)
	tx.Put(Key(grant.Name), r, store.Schedule{})
	return nil
}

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
