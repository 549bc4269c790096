package lease_test

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/store/sqlstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const term = 30 * time.Second

type leases struct {
	t  *testing.T
	db *txn.DB
}

func on(t *testing.T, backend store.Store) leases {
	t.Helper()
	ring, err := keyring.Parse(keyring.Generate())
	if err != nil {
		t.Fatal(err)
	}
	return leases{t, &txn.DB{Store: backend, Keyring: ring}}
}

func (l leases) take(owner string) (lease.Grant, error) {
	return txn.Run(l.t.Context(), l.db, func(tx *txn.Tx) (lease.Grant, error) { return lease.Take(tx, "job", owner, tx.Now().Add(term)) })
}

func (l leases) mustTake(owner string) lease.Grant {
	l.t.Helper()
	grant, err := l.take(owner)
	if err != nil {
		l.t.Fatalf("%s did not get the lease: %v", owner, err)
	}
	return grant
}

func (l leases) mustBeHeld() {
	l.t.Helper()
	_, err := l.take("stranger")
	if _, held := errors.AsType[*lease.HeldError](err); !held {
		l.t.Fatalf("a stranger got %v, want a HeldError", err)
	}
}

func (l leases) release(grant lease.Grant, want error) {
	l.t.Helper()
	if err := l.db.Update(l.t.Context(), func(tx *txn.Tx) error { return lease.Release(tx, grant) }); !errors.Is(err, want) {
		l.t.Fatalf("release: got %v, want %v", err, want)
	}
}

func TestALeaseIsNeverGrantedTwice(t *testing.T) {
	sqlite, err := sqlstore.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer sqlite.Close()
	l := on(t, sqlite)
	var granted, refused atomic.Int32
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			_, err := l.take(strconv.Itoa(i))
			if _, held := errors.AsType[*lease.HeldError](err); held {
				refused.Add(1)
			} else if err == nil {
				granted.Add(1)
			}
		})
	}
	group.Wait()
	if granted.Load() != 1 || refused.Load() != 49 {
		t.Errorf("%d granted and %d refused", granted.Load(), refused.Load())
	}
}

func TestAnExpiredGrantCanNeitherRenewNorReleaseItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := on(t, &memstore.Store{})
		first := l.mustTake("ann")
		time.Sleep(term - time.Millisecond)
		l.mustBeHeld()
		time.Sleep(time.Millisecond)
		if second := l.mustTake("ann"); second.FencingToken <= first.FencingToken {
			t.Errorf("fence %d follows %d", second.FencingToken, first.FencingToken)
		}
		l.release(first, lease.ErrLost)
		if err := l.db.Update(t.Context(), func(tx *txn.Tx) error { return lease.Renew(tx, first, tx.Now().Add(time.Hour)) }); !errors.Is(err, lease.ErrLost) {
			t.Errorf("renew: got %v", err)
		}
		l.mustBeHeld()
	})
}

func TestOnlyTheHolderReleasesAndAsOftenAsItEntered(t *testing.T) {
	l := on(t, &memstore.Store{})
	outer, inner := l.mustTake("ann"), l.mustTake("ann")
	if inner.FencingToken != outer.FencingToken {
		t.Errorf("entering again changed the fence from %d to %d", outer.FencingToken, inner.FencingToken)
	}
	l.release(lease.Grant{Name: "job", Owner: "bob", FencingToken: outer.FencingToken}, lease.ErrLost)
	l.release(inner, nil)
	l.mustBeHeld()
	l.release(outer, nil)
	l.release(outer, lease.ErrLost)
	if next := l.mustTake("bob"); next.FencingToken <= outer.FencingToken {
		t.Errorf("after a release, fence %d follows %d", next.FencingToken, outer.FencingToken)
	}
}

func TestHoldRenewsUntilTheWorkEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := on(t, &memstore.Store{})
		err := lease.Hold(t.Context(), l.db, "job", "ann", term, func(ctx context.Context, _ lease.Grant) error {
			for range 100 {
				time.Sleep(7 * time.Second)
				l.mustBeHeld()
			}
			return ctx.Err()
		})
		if err != nil {
			t.Fatal(err)
		}
		l.mustTake("bob")
	})
}

// hangingStore stops answering commits when told to.
type hangingStore struct {
	memstore.Store
	hang atomic.Bool
}

func (s *hangingStore) Commit(ctx context.Context, writes ...store.Write) error {
	if s.hang.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	return s.Store.Commit(ctx, writes...)
}

func TestAFailedRenewalStopsTheWorkBeforeTheGrantEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &hangingStore{}
		l := on(t, backend)
		err := lease.Hold(t.Context(), l.db, "job", "ann", term, func(ctx context.Context, grant lease.Grant) error {
			backend.hang.Store(true)
			<-ctx.Done()
			if !time.Now().Before(grant.Until) {
				t.Errorf("the work was stopped at %s, and the grant ended at %s", time.Now(), grant.Until)
			}
			return nil
		})
		if !errors.Is(err, lease.ErrLost) {
			t.Errorf("got %v", err)
		}
	})
}
