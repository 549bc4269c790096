package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// Re-sealing and backups handle records of every kind alike. They choose the
// sealing key themselves, and are not stopped by the Gate.

// BulkSize is how many records to give Reseal or Insert at once: enough to share
// a disk flush, and few enough that requests seldom collide with the batch.
const BulkSize = 50

// Open unseals a record that came from a store.Scanner.
func (db *DB) Open(record store.Record) (kind.Item, error) {
	read, err := open(db.Keyring, record)
	return kind.Item{Key: record.Key, Schedule: record.Schedule, Body: read.body}, err
}

// KeyID names the key that a record is sealed under.
func KeyID(record store.Record) (string, error) {
	sealed, err := sealedPart(record)
	if err != nil {
		return "", err
	}
	return keyring.KeyID(sealed)
}

// Reseal puts records under the key keyID. Each keeps its value, its schedule and
// its earlier revisions. One that changed since it was read is read again.
func (db *DB) Reseal(ctx context.Context, keyID string, records []store.Record) error {
	writes := make([]store.Write, len(records))
	for i, record := range records {
		var err error
		if writes[i], err = db.resealed(keyID, record); err != nil {
			return err
		}
	}
	return db.commitAll(ctx, writes, func(ctx context.Context, tried store.Write) error {
		record, err := db.Store.Get(ctx, tried.Key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if id, err := KeyID(record); err != nil || id == keyID {
			return err
		}
		write, err := db.resealed(keyID, record)
		if err != nil {
			return err
		}
		return db.Store.Commit(ctx, write)
	})
}

// Insert creates records under the key keyID, and leaves alone any that exist.
func (db *DB) Insert(ctx context.Context, keyID string, items []kind.Item) error {
	writes := make([]store.Write, len(items))
	for i, item := range items {
		var err error
		if writes[i], err = db.writeUnder(keyID, envelope{}, item); err != nil {
			return err
		}
	}
	return db.commitAll(ctx, writes, func(ctx context.Context, write store.Write) error {
		if _, err := db.Store.Get(ctx, write.Key); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return db.Store.Commit(ctx, write)
	})
}

// commitAll tries one commit. If that fails in any way, as when one record has changed
// or the batch is too large, it calls commitOne for each write.
func (db *DB) commitAll(ctx context.Context, writes []store.Write, commitOne func(context.Context, store.Write) error) error {
	if len(writes) == 0 || db.Store.Commit(ctx, writes...) == nil {
		return nil
	}
	for _, write := range writes {
		if err := retry(ctx, func(ctx context.Context) error { return commitOne(ctx, write) }); err != nil {
			return fmt.Errorf("write %s: %w", write.Key.Partition, err)
		}
	}
	return nil
}

// retry repeats try while the store reports a conflict or is busy.
func retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	for attempt := 0; ; attempt++ {
		err := try(ctx)
		transient := errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrBusy)
		if !transient || pause(ctx, attempt) != nil {
			return err
		}
	}
}

func (db *DB) resealed(keyID string, record store.Record) (store.Write, error) {
	read, err := open(db.Keyring, record)
	if err != nil {
		return store.Write{}, err
	}
	return db.writeUnder(keyID, read, kind.Item{Key: record.Key, Schedule: record.Schedule, Body: read.body})
}

// writeUnder is the write that replaces read with item.
func (db *DB) writeUnder(keyID string, read envelope, item kind.Item) (store.Write, error) {
	next := read.next(item.Body)
	data, err := next.seal(func(plain, binding []byte) ([]byte, error) { return db.Keyring.SealUnder(keyID, plain, binding) }, item.Key)
	record := store.Record{Key: item.Key, Revision: next.revision(), Data: data, Schedule: item.Schedule}
	return store.Write{Record: record, Expect: read.revision()}, err
}
