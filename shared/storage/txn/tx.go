package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// Tx collects the reads and writes of one decision. Each record is read from
// the store once, and reads do not see the decision's own writes. Different
// records are read at different moments. A Tx is not safe for concurrent use.
type Tx struct {
	ctx     context.Context
	db      *DB
	attempt int
	reads   map[store.Key]envelope
	changes []change
	touched bool
	refusal error
}

// change is a pending write; a nil value deletes the record.
type change struct {
	key      store.Key
	value    any
	schedule store.Schedule
}

// Now is the DB's current time.
func (tx *Tx) Now() time.Time { return tx.db.Now() }

// Repeated reports whether an earlier run of this decision failed to commit.
func (tx *Tx) Repeated() bool { return tx.attempt > 0 }

// Get decodes a record into value, and reports whether there is one.
func (tx *Tx) Get(key store.Key, value any) (bool, error) {
	read, ok := tx.reads[key]
	if !ok {
		var err error
		if read, err = tx.db.read(tx.ctx, key); err != nil {
			return false, err
		}
		tx.remember(key, read)
	}
	if read.revision() == 0 {
		return false, nil
	}
	if err := json.Unmarshal(read.body, value); err != nil {
		// The decoder's own message could quote a secret.
		return false, unreadable(key, fmt.Errorf("it is not a %T", value))
	}
	return true, nil
}

// List reads a whole partition and returns its keys, for which Get is then free.
func (tx *Tx) List(partition string) ([]store.Key, error) {
	records, err := tx.db.Store.List(tx.ctx, partition)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", partition, err)
	}
	keys := make([]store.Key, len(records))
	for i, record := range records {
		keys[i] = record.Key
		if _, ok := tx.reads[record.Key]; ok {
			continue
		}
		read, err := open(tx.db.Keyring, record)
		if err != nil {
			return nil, err
		}
		tx.remember(record.Key, read)
	}
	return keys, nil
}

// All reads and decodes a partition whose records are all of one type.
func All[T any](tx *Tx, partition string) ([]T, error) {
	keys, err := tx.List(partition)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(keys))
	for i, key := range keys {
		if _, err := tx.Get(key, &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Put writes value, as it is at the commit, provided that the record is still
// as Get saw it. A record that was not read must not exist.
func (tx *Tx) Put(key store.Key, value any, schedule store.Schedule) {
	tx.forget(key)
	tx.changes = append(tx.changes, change{key: key, value: value, schedule: schedule})
}

// Delete removes a record that Get found, provided that it has not changed.
func (tx *Tx) Delete(key store.Key) {
	tx.forget(key)
	if tx.reads[key].revision() != 0 {
		tx.changes = append(tx.changes, change{key: key})
	}
}

// Refuse marks a refusal that has an effect, such as a counted wrong guess.
// When decide returns it, the caller hears it only after the writes commit.
func (tx *Tx) Refuse(refusal *problem.Error) error {
	tx.refusal = refusal
	return refusal
}

// Touch makes the decision count as an effect although it writes nothing of its
// own, so that its answer is kept under an idempotency key.
func (tx *Tx) Touch() { tx.touched = true }

// Commits reports whether the decision takes effect if it returns err.
func (tx *Tx) Commits(err error) bool {
	return (tx.touched || len(tx.changes) > 0) && (err == nil || errors.Is(err, tx.refusal))
}

// Discard drops the writes made so far.
func (tx *Tx) Discard() { tx.changes, tx.touched = nil, false }

func (tx *Tx) remember(key store.Key, read envelope) {
	if tx.reads == nil {
		tx.reads = make(map[store.Key]envelope, 2)
	}
	tx.reads[key] = read
}

func (tx *Tx) forget(key store.Key) {
	tx.changes = slices.DeleteFunc(tx.changes, func(c change) bool { return c.key == key })
}

// read returns the zero envelope for a record that does not exist.
func (db *DB) read(ctx context.Context, key store.Key) (envelope, error) {
	record, err := db.Store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return envelope{}, nil
	}
	if err != nil {
		return envelope{}, fmt.Errorf("read %s: %w", key.Partition, err)
	}
	return open(db.Keyring, record)
}
