// Package lease is the pessimistic lock, kept in the same store as everything
// else so that taking it can share a commit with the work that it guards.
//
// A holder can pause past its lease and wake later. Whatever it writes must
// therefore be conditional, or carry the grant's fencing number.
package lease

import (
	"errors"
	"fmt"
	"time"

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
	// Fence is higher than that of every earlier grant of this name.
	Fence int64
	Until time.Time
}

// record outlives its grants and is never purged, since it carries the fence.
type record struct {
	Owner string    `json:"owner,omitzero"`
	Fence int64     `json:"fence"`
	Depth int       `json:"depth,omitzero"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

func (r record) held(now time.Time) bool { return r.Depth > 0 && now.Before(r.Until) }

func (r *record) extend(until time.Time) {
	if until.After(r.Until) {
		r.Until = until
	}
}

// Key is where the lease of this name is stored.
func Key(name string) store.Key {
	return store.Key{Partition: "lease#" + store.Digest(name), Sort: "lease"}
}

// Take grants the lease until the given time when tx commits, or returns a
// *HeldError. Its holder may take it again, keeps the same fence, and must then
// release it as many times.
func Take(tx *txn.Tx, name, owner string, until time.Time) (Grant, error) {
	var r record
	if _, err := tx.Get(Key(name), &r); err != nil {
		return Grant{}, err
	}
	switch now := tx.Now(); {
	case !r.held(now):
		r = record{Owner: owner, Fence: r.Fence + 1, Since: now}
	case r.Owner != owner:
		return Grant{}, &HeldError{Since: r.Since, Until: r.Until}
	}
	r.Depth++
	r.extend(until)
	tx.Put(Key(name), r, store.Schedule{})
	return Grant{Name: name, Owner: owner, Fence: r.Fence, Until: r.Until}, nil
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
	if !r.held(tx.Now()) || r.Owner != grant.Owner || r.Fence != grant.Fence {
		return ErrLost
	}
	change(&r)
	tx.Put(Key(grant.Name), r, store.Schedule{})
	return nil
}
