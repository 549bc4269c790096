// Package sqlstore keeps records in one table of SQLite or PostgreSQL. The two share
// their schema and most statements, and differ in how they connect and run a commit.
package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// purgeBatch keeps each step of a purge short, so that commits get in between.
const purgeBatch = 500

// Store is a store.Store and a store.Scanner.
type Store struct{ engine engine }

// engine is what differs between the databases.
type engine interface {
	// get is store.Store's GetMany.
	get(ctx context.Context, keys []store.Key) ([]store.Record, error)
	// query calls visit for each row of a statement, all from one snapshot.
	query(ctx context.Context, s statement, visit func(row) error) error
	// commit is store.Store's Commit, for one or more writes.
	commit(ctx context.Context, writes []store.Write) error
	// purge deletes at most purgeBatch records and returns their number.
	purge(ctx context.Context, now time.Time) (int, error)
	close() error
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if !key.Valid() {
		return store.Record{}, store.ErrNotFound
	}
	records, err := s.GetMany(ctx, key)
	if err != nil {
		return store.Record{}, err
	}
	if len(records) == 0 {
		return store.Record{}, store.ErrNotFound
	}
	return records[0], nil
}

// GetMany implements store.Store.
func (s *Store) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if err := store.CheckReads(keys); err != nil {
		return nil, err
	}
	return s.engine.get(ctx, keys)
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, span store.Span) ([]store.Record, error) {
	if !span.Valid() {
		return nil, nil
	}
	var records []store.Record
	query := statement{selectSpan, []any{span.Partition, span.After, int64(cmp.Or(span.Limit, math.MaxInt32))}}
	if err := s.engine.query(ctx, query, collectInto(&records)); err != nil {
		return nil, err
	}
	return records, nil
}

// ScanKeys implements store.KeyScanner.
func (s *Store) ScanKeys(ctx context.Context, prefix string, after store.Key, limit int) (keys []store.Key, next store.Key, err error) {
	const afterEveryCharacter = "\x7f"
	if after.Partition < prefix {
		after = store.Key{Partition: prefix}
	}
	err = s.engine.query(ctx, statement{selectKeys, []any{after.Partition, after.Sort, prefix + afterEveryCharacter, int64(limit)}}, func(r row) error {
		var key store.Key
		err := r.Scan(&key.Partition, &key.Sort)
		keys = append(keys, key)
		return err
	})
	keys, next = store.KeyPage(keys, limit)
	return keys, next, err
}

// Scan implements store.Scanner. The visitor may use the store.
func (s *Store) Scan(ctx context.Context, after store.Key, visit func(store.Record) error) error {
	return s.engine.query(ctx, statement{selectAfter, []any{after.Partition, after.Sort}}, eachRecord(visit))
}

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) error {
	if err := store.CheckWrites(writes); err != nil || len(writes) == 0 {
		return err
	}
	return s.engine.commit(ctx, writes)
}

// Index implements store.Store.
func (s *Store) Index(ctx context.Context, query store.Query) (store.Page, error) {
	if err := store.CheckQuery(query); err != nil {
		return store.Page{}, err
	}
	text := indexQueries[indexOrder{query.Index, query.NewestFirst}]
	until := int64(math.MaxInt64 - 1)
	if !query.Until.IsZero() {
		until = query.Until.UnixMilli()
	}
	at, key := int64(math.MinInt64), store.Key{}
	if query.NewestFirst {
		at = until + 1
	}
	if query.After != nil {
		at, key = query.After.At.UnixMilli(), query.After.Key
	}
	var entries []store.Entry
	// One entry more than was asked for tells whether another page follows.
	args := []any{at, key.Partition, key.Sort, until, int64(query.Limit + 1)}
	err := s.engine.query(ctx, statement{text, args}, func(r row) error {
		entry, err := scanEntry(r)
		entries = append(entries, entry)
		return err
	})
	if err != nil {
		return store.Page{}, err
	}
	return store.FirstPage(entries, query.Limit), nil
}

// Purge deletes the records whose PurgeAt is not after now, a batch at a time,
// and returns their number. Several nodes may purge at once.
func (s *Store) Purge(ctx context.Context, now time.Time) (int, error) {
	for total := 0; ; {
		deleted, err := s.engine.purge(ctx, now)
		total += deleted
		if err != nil || deleted < purgeBatch {
			return total, err
		}
	}
}

// Close waits for the calls that have reached the database, and disconnects.
func (s *Store) Close() error { return s.engine.close() }

const postgresTime = `SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint`

// Time reads the server's clock, which was between earliest and latest at some
// moment of the call. SQLite has no clock of its own, and gives
// errors.ErrUnsupported.
func (s *Store) Time(ctx context.Context) (earliest, latest time.Time, err error) {
	if _, remote := s.engine.(*postgresEngine); !remote {
		return earliest, latest, errors.ErrUnsupported
	}
	var millis int64
	if err := s.engine.query(ctx, statement{text: postgresTime}, func(r row) error { return r.Scan(&millis) }); err != nil {
		return earliest, latest, err
	}
	return time.UnixMilli(millis - 1), time.UnixMilli(millis + 1), nil
}
