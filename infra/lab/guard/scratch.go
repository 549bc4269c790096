package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// scratch is an isolated namespace in a store. Every key that passes through it moves to
// a "lab#" partition that only this scratch can name, so nothing that runs on it can
// read or change a deployment's records.
type scratch struct {
	real    store.Store
	id      string
	delay   time.Duration
	written sync.Map // of real store.Key
}

// scratchRecords are not sealed with the deployment's keyring.
var scratchRecords = kind.DeclareLocal("lab")

var errNoListing = errors.New("the lab's scratch records cannot be listed")

func newScratch(real store.Store, delay time.Duration) *scratch {
	return &scratch{real: real, id: rand.Text(), delay: delay}
}

func (s *scratch) place(key store.Key) store.Key {
	return scratchRecords.Key(store.Digest(s.id, key.Partition), key.Sort)
}

func (s *scratch) Get(ctx context.Context, key store.Key) (store.Record, error) {
	record, err := s.real.Get(ctx, s.place(key))
	record.Key = key
	if cancelled := Sleep(ctx, s.delay); cancelled != nil {
		return store.Record{}, cancelled
	}
	return record, err
}

func (s *scratch) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	placed := make([]store.Key, len(keys))
	for i, key := range keys {
		placed[i] = s.place(key)
	}
	records, err := s.real.GetMany(ctx, placed...)
	for i := range records {
		records[i].Key = keys[slices.Index(placed, records[i].Key)]
	}
	return records, cmp.Or(Sleep(ctx, s.delay), err)
}

func (s *scratch) Commit(ctx context.Context, writes ...store.Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	moved := make([]store.Write, len(writes))
	for i, write := range writes {
		write.Key, write.Schedule = s.place(write.Key), store.Schedule{PurgeAt: time.Now().Add(scratchLifetime)}
		s.written.Store(write.Key, nil)
		moved[i] = write
	}
	ctx, cancel := uncancelled(ctx)
	defer cancel()
	return s.real.Commit(ctx, moved...)
}

func (s *scratch) List(context.Context, store.Span) ([]store.Record, error) { return nil, errNoListing }

func (s *scratch) Index(context.Context, store.Query) (store.Page, error) {
	return store.Page{}, errNoListing
}

// remove deletes every record that a commit has named.
func (s *scratch) remove(ctx context.Context) error {
	for key := range s.written.Range {
		err := retry(ctx, func() (bool, error) {
			record, err := s.real.Get(ctx, key.(store.Key))
			if err == nil {
				err = s.real.Commit(ctx, store.Write{Record: store.Record{Key: record.Key}, Expect: record.Revision, Delete: true})
			}
			if errors.Is(err, store.ErrNotFound) {
				return true, nil
			}
			return doneUnlessTransient(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// doneUnlessTransient makes retry try again after a conflict or a busy store.
func doneUnlessTransient(err error) (bool, error) {
	if errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrBusy) {
		return false, nil
	}
	return true, err
}
