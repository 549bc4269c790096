package memstore

import (
	"context"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// Watched is a Store that counts round trips, and lets a test step in. It is not
// safe for concurrent use.
type Watched struct {
	Store
	Trips int
	// BeforeCommit runs once. An error from it fails the commit.
	BeforeCommit func() error
	// ReadFault fails every Get while it is set.
	ReadFault error
}

// Get implements store.Store.
func (s *Watched) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.Trips++
	if s.ReadFault != nil {
		return store.Record{}, s.ReadFault
	}
	return s.Store.Get(ctx, key)
}

// List implements store.Store.
func (s *Watched) List(ctx context.Context, partition string) ([]store.Record, error) {
	s.Trips++
	return s.Store.List(ctx, partition)
}

// Commit implements store.Store.
func (s *Watched) Commit(ctx context.Context, writes ...store.Write) error {
	s.Trips++
	if act := s.BeforeCommit; act != nil {
		s.BeforeCommit = nil
		if err := act(); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, writes...)
}
