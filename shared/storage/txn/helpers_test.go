package txn_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

var (
	numbers = kind.Declare("test", kind.Keep, kind.Nameless)
	counter = numbers.Key("counter", "a")
	second  = numbers.Key("other", "a")

	errNoReply = errors.New("no reply")
)

// fault stands between a writer and one commit, which apply performs.
type fault func(apply func() error) error

func lostReply(apply func() error) error { _ = apply(); return errNoReply }
func lostRequest(func() error) error     { return errNoReply }
func busy(func() error) error            { return store.ErrBusy }

// faultyStore gives each commit the next of its faults, while they last.
type faultyStore struct {
	store.Store
	faults []fault
}

func (s *faultyStore) Commit(ctx context.Context, writes ...store.Write) error {
	apply := func() error { return s.Store.Commit(ctx, writes...) }
	if len(s.faults) == 0 {
		return apply()
	}
	next := s.faults[0]
	s.faults = s.faults[1:]
	return next(apply)
}

// through is another node on db's store, whose commits meet the faults.
func through(db *txn.DB, faults ...fault) *txn.DB {
	return &txn.DB{Store: &faultyStore{Store: db.Store, faults: faults}, Keyring: db.Keyring}
}

func newDB(t *testing.T) *txn.DB {
	t.Helper()
	ring, err := keyring.Parse(keyring.Generate())
	require.NoError(t, err)
	return &txn.DB{Store: &memstore.Store{}, Keyring: ring}
}

// increment adds one to each record in one commit, and returns the first's new value.
func increment(ctx context.Context, db *txn.DB, keys ...store.Key) (int, error) {
	return txn.Run(ctx, db, func(tx *txn.Tx) (int, error) {
		values := make([]int, len(keys))
		for i, key := range keys {
			if _, err := tx.Get(key, &values[i]); err != nil {
				return 0, err
			}
			tx.Put(key, values[i]+1, store.Schedule{})
		}
		return values[0] + 1, nil
	})
}

func add(t *testing.T, db *txn.DB, key store.Key, times int) {
	t.Helper()
	for range times {
		_, err := increment(t.Context(), db, key)
		require.NoError(t, err)
	}
}

func read(ctx context.Context, db *txn.DB, key store.Key) (int, error) {
	return txn.Run(ctx, db, func(tx *txn.Tx) (value int, err error) {
		_, err = tx.Get(key, &value)
		return value, err
	})
}

func holds(t *testing.T, db *txn.DB, key store.Key, want int) {
	t.Helper()
	if got, err := read(t.Context(), db, key); got != want || err != nil {
		t.Errorf("%s holds %d (%v), want %d", key.Partition, got, err, want)
	}
}

func remove(ctx context.Context, db *txn.DB, key store.Key) error {
	return db.Update(ctx, func(tx *txn.Tx) error {
		_, err := tx.Get(key, new(int))
		tx.Delete(key)
		return err
	})
}
