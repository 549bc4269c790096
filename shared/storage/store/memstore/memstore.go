// Package memstore keeps records in memory, for simulations that run on
// simulated time. It passes the same conformance suite as the real stores.
package memstore

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// Store is a store.Store and a store.Scanner. The zero value is empty and ready.
type Store struct {
	mu      sync.Mutex
	records map[store.Key]store.Record
}

// Get implements store.Store.
func (s *Store) Get(_ context.Context, key store.Key) (store.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, ok := s.records[key]
	if !ok {
		return store.Record{}, store.ErrNotFound
	}
	return copyOf(record), nil
}

// GetMany implements store.Store.
func (s *Store) GetMany(ctx context.Context, keys ...store.Key) (records []store.Record, err error) {
	if err := store.CheckReads(keys); err != nil {
		return nil, err
	}
	for _, key := range keys {
		if record, err := s.Get(ctx, key); err == nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// List implements store.Store.
func (s *Store) List(_ context.Context, span store.Span) ([]store.Record, error) {
	records := s.sorted(func(r store.Record) bool { return r.Key.Partition == span.Partition && r.Key.Sort > span.After })
	if span.Limit > 0 {
		records = records[:min(len(records), span.Limit)]
	}
	return records, nil
}

// Commit implements store.Store.
func (s *Store) Commit(_ context.Context, writes ...store.Write) error {
	if err := store.CheckWrites(writes); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, write := range writes {
		if s.records[write.Key].Revision != write.Expect {
			return store.ErrConflict
		}
	}
	if s.records == nil {
		s.records = map[store.Key]store.Record{}
	}
	for _, write := range writes {
		if write.Delete {
			delete(s.records, write.Key)
		} else if !write.CheckOnly {
			s.records[write.Key] = copyOf(write.Record)
		}
	}
	return nil
}

// Index implements store.Store.
func (s *Store) Index(_ context.Context, query store.Query) (store.Page, error) {
	if err := store.CheckQuery(query); err != nil {
		return store.Page{}, err
	}
	order := store.Entry.Compare
	if query.NewestFirst {
		order = func(a, b store.Entry) int { return b.Compare(a) }
	}
	var entries []store.Entry
	for _, record := range s.sorted(func(r store.Record) bool { return !r.Schedule.At(query.Index).IsZero() }) {
		entry := store.Entry{At: record.Schedule.At(query.Index), Key: record.Key}
		tooLate := !query.Until.IsZero() && entry.At.After(query.Until)
		seen := query.After != nil && order(entry, *query.After) <= 0
		if !tooLate && !seen {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, order)
	return store.FirstPage(entries, query.Limit), nil
}

// Scan implements store.Scanner.
func (s *Store) Scan(_ context.Context, after store.Key, visit func(store.Record) error) error {
	for _, record := range s.sorted(func(r store.Record) bool { return r.Key.Compare(after) > 0 }) {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

// ScanKeys implements store.KeyScanner.
func (s *Store) ScanKeys(_ context.Context, prefix string, after store.Key, limit int) (keys []store.Key, next store.Key, err error) {
	for _, record := range s.sorted(func(r store.Record) bool {
		return strings.HasPrefix(r.Key.Partition, prefix) && r.Key.Compare(after) > 0
	}) {
		keys = append(keys, record.Key)
	}
	keys, next = store.KeyPage(keys, limit)
	return keys, next, nil
}

func (s *Store) sorted(keep func(store.Record) bool) []store.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []store.Record
	for _, record := range s.records {
		if keep(record) {
			records = append(records, copyOf(record))
		}
	}
	slices.SortFunc(records, func(a, b store.Record) int { return a.Key.Compare(b.Key) })
	return records
}

// copyOf is the record as a real store would give it back.
func copyOf(record store.Record) store.Record {
	record.Data = slices.Clone(record.Data)
	s := &record.Schedule
	for _, at := range []*time.Time{&s.PurgeAt, &s.DueAt, &s.FailedAt, &s.CreatedAt} {
		*at = at.UTC().Truncate(time.Millisecond)
	}
	return record
}

// Watched is a Store that counts round trips, and lets a test inject faults. Use its
// fields only between calls.
type Watched struct {
	Store
	Trips int
	// BeforeCommit runs once. An error from it fails the commit.
	BeforeCommit func() error
	// ReadFault fails every Get and GetMany while it is set.
	ReadFault error

	watching sync.Mutex
}

func (s *Watched) count() {
	s.watching.Lock()
	defer s.watching.Unlock()
	s.Trips++
}

func (s *Watched) takeBeforeCommit() (act func() error) {
	s.watching.Lock()
	defer s.watching.Unlock()
	act, s.BeforeCommit = s.BeforeCommit, nil
	return act
}

// Get implements store.Store.
func (s *Watched) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.count()
	if s.ReadFault != nil {
		return store.Record{}, s.ReadFault
	}
	return s.Store.Get(ctx, key)
}

// GetMany implements store.Store.
func (s *Watched) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	s.count()
	if s.ReadFault != nil {
		return nil, s.ReadFault
	}
	return s.Store.GetMany(ctx, keys...)
}

// List implements store.Store.
func (s *Watched) List(ctx context.Context, span store.Span) ([]store.Record, error) {
	s.count()
	return s.Store.List(ctx, span)
}

// Commit implements store.Store.
func (s *Watched) Commit(ctx context.Context, writes ...store.Write) error {
	s.count()
	if act := s.takeBeforeCommit(); act != nil {
		if err := act(); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, writes...)
}
