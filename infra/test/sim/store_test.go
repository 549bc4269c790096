package sim

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// faultyStore is a node's store as one process sees it.
type faultyStore struct{ *process }

// read keeps a late read from writing to a caller that has gone.
func read[T any](s faultyStore, label string, effect func() (T, error)) (value T, err error) {
	answer := make(chan T, 1)
	err = s.reach(label, 0.3, func() error {
		value, err := effect()
		answer <- value
		return err
	})
	if err == nil {
		value = <-answer
	}
	return value, err
}

func (s faultyStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	return read(s, key.Partition, func() (store.Record, error) { return s.db.Store.Get(ctx, key) })
}

func (s faultyStore) List(ctx context.Context, partition string) ([]store.Record, error) {
	return read(s, partition, func() ([]store.Record, error) { return s.db.Store.List(ctx, partition) })
}

func (s faultyStore) Index(ctx context.Context, query store.Query) (store.Page, error) {
	if s.unlucky(s.dice("index"), 4, "lagging index") {
		return store.Page{}, nil
	}
	return read(s, fmt.Sprint(query.Index), func() (store.Page, error) { return s.db.Store.Index(ctx, query) })
}

func (s faultyStore) Commit(ctx context.Context, writes ...store.Write) error {
	label := "commit " + writes[0].Key.Partition
	if s.unlucky(s.dice(label), 1, "busy store") {
		return store.ErrBusy
	}
	return s.reach(label, 2, func() error {
		if s.embedded && s.dead.Load() {
			return errFault
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		err := s.db.Store.Commit(ctx, writes...)
		if err == nil {
			s.observe(writes)
		}
		return err
	})
}
