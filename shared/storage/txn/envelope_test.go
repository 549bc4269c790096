package txn_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

func stored(t *testing.T, db *txn.DB, key store.Key) store.Record {
	t.Helper()
	record, err := db.Store.Get(t.Context(), key)
	require.NoError(t, err)
	return record
}

// readAlone reads a record from a store that holds nothing else.
func readAlone(t *testing.T, ring *keyring.Keyring, record store.Record) (int, error) {
	t.Helper()
	db := &txn.DB{Store: &memstore.Store{}, Keyring: ring}
	require.NoError(t, db.Store.Commit(t.Context(), store.Write{Record: record}))
	return read(t.Context(), db, record.Key)
}

func TestNeitherARecordNorItsErrorsShowItsValue(t *testing.T) {
	db := newDB(t)
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		tx.Put(counter, "hunter2", store.Schedule{})
		return nil
	}))
	if data := stored(t, db, counter).Data; bytes.Contains(data, []byte("hunter2")) {
		t.Errorf("the store holds %q", data)
	}
	if _, err := read(t.Context(), db, counter); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("reading text as a number gave %v", err)
	}
}

func TestARecordOpensOnlyWhereAndAsItWasWritten(t *testing.T) {
	db := newDB(t)
	add(t, db, counter, 2)
	record := stored(t, db, counter)
	if value, err := readAlone(t, db.Keyring, record); value != 2 || err != nil {
		t.Fatalf("the intact record gave %d, %v", value, err)
	}
	refused := func(what string, change func(*store.Record)) {
		changed := record
		changed.Data = slices.Clone(record.Data)
		change(&changed)
		if value, err := readAlone(t, db.Keyring, changed); problem.CodeOf(err) != problem.Unavailable {
			t.Errorf("with %s it gave %d, %v", what, value, err)
		}
	}
	refused("another partition", func(r *store.Record) { r.Key.Partition = second.Partition })
	refused("another sort key", func(r *store.Record) { r.Key.Sort = "b" })
	refused("its key split elsewhere", func(r *store.Record) { r.Key = store.Key{Partition: "test#counte", Sort: "ra"} })
	refused("another revision", func(r *store.Record) { r.Revision-- })
	for i := range record.Data {
		refused("a changed byte", func(r *store.Record) { r.Data[i] ^= 1 })
		refused("its end cut off", func(r *store.Record) { r.Data = r.Data[:i] })
	}
}

func TestARecordStaysTheSameSize(t *testing.T) {
	db := newDB(t)
	add(t, db, counter, 20)
	before := len(stored(t, db, counter).Data)
	add(t, db, counter, 70)
	if after := len(stored(t, db, counter).Data); after != before {
		t.Errorf("it grew from %d to %d bytes", before, after)
	}
}

// The record was made apart from this code, by the steps in docs/storage.md.
// Every later release must open it.
func TestFormatOneOpens(t *testing.T) {
	ring, err := keyring.Parse([]byte(`{"current": "k1", "k1": "0123456789abcdef0123456789abcdef"}`))
	require.NoError(t, err)
	data, err := base64.StdEncoding.DecodeString("AQJrMY4TfghHEIQ6B995I+NwJMbe4+PLy0sFWj3IWNUqpbDANDS9iZPT/RsRedbmrVB+anI0s2Clq6KdvW8PFlJHBQ==")
	require.NoError(t, err)
	record := store.Record{Key: store.Key{Partition: "lab#counter", Sort: "a"}, Revision: 7, Data: data}
	if value, err := readAlone(t, ring, record); value != 42 || err != nil {
		t.Errorf("got %d, %v; want 42", value, err)
	}
	record.Data[0] = 2
	if _, err := readAlone(t, ring, record); err == nil || !strings.Contains(err.Error(), "format") {
		t.Errorf("a later format gave %v", err)
	}
}

func TestAStoreRefusesAnyKeyringButItsFirst(t *testing.T) {
	db := newDB(t)
	initialised := func() bool {
		sealed, err := txn.Sealed(t.Context(), db.Store)
		require.NoError(t, err)
		return sealed
	}
	if initialised() {
		t.Error("an empty store is initialised")
	}
	// The other node initialises the store after this one has found it empty.
	loser := through(&txn.DB{Store: db.Store, Keyring: newDB(t).Keyring}, func(apply func() error) error {
		require.NoError(t, db.CheckKeyring(t.Context()))
		return apply()
	})
	renamed, err := keyring.Parse(bytes.ReplaceAll(keyring.Generate(), []byte("k1"), []byte("k2")))
	require.NoError(t, err)
	for _, wrong := range []*txn.DB{loser, {Store: db.Store, Keyring: renamed}} {
		if err := wrong.CheckKeyring(t.Context()); !errors.Is(err, txn.ErrWrongKeyring) {
			t.Errorf("got %v, want %v", err, txn.ErrWrongKeyring)
		}
		check, err := txn.ReadKeyCheck(t.Context(), db.Store)
		require.NoError(t, errors.Join(err, check.Accepts(db.Keyring)))
		if err := check.Accepts(wrong.Keyring); !errors.Is(err, txn.ErrWrongKeyring) {
			t.Errorf("the key check gave %v, want %v", err, txn.ErrWrongKeyring)
		}
	}
	require.NoError(t, db.CheckKeyring(t.Context()))
	if !initialised() {
		t.Error("the store is not initialised")
	}
}
