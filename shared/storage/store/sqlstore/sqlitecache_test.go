package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/storetest"
)

func TestSQLiteAnswersFromItsCacheAsItsTableWould(t *testing.T) {
	s := sqliteAt(filepath.Join(t.TempDir(), "db")).open(t)
	require.NoError(t, s.Commit(t.Context(), record("first")))
	at, absent := time.Unix(2_000_000_000, 123_456_789), record("absent").Key
	written := storetest.Create("a#2", "s", store.Schedule{PurgeAt: at, DueAt: at.Add(time.Hour).In(time.FixedZone("", 3600))})
	require.NoError(t, s.Commit(t.Context(), written))
	_, err := s.Get(t.Context(), absent)
	require.ErrorIs(t, err, store.ErrNotFound)
	want, err := s.List(t.Context(), store.Span{Partition: "a#2"})
	require.NoError(t, err)

	readers := s.engine.(*sqliteEngine).readers
	for range cap(readers) {
		defer func(conn *sqliteConn) { readers <- conn }(<-readers)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for range 2 {
		got, err := s.GetMany(ctx, absent, written.Key)
		require.NoError(t, err, "the read waited for a connection")
		require.Equal(t, want, got)
		clear(got[0].Data) // It is the caller's own.
	}
}

// Each Store has connections and a cache of its own, as a process does.
func TestSQLiteNeverAnswersWithWhatAnotherProcessHasChanged(t *testing.T) {
	db, rng := sqliteAt(filepath.Join(t.TempDir(), "db")), rand.New(rand.NewPCG(1, 2))
	nodes, sorts := []*Store{db.open(t), db.open(t)}, []string{"a", "b", "c"}
	model, now := map[string]store.Record{}, time.UnixMilli(2e12).UTC()
	for step := range 1500 {
		// One node is mostly left alone, so that its cache is often in use.
		node, sort := nodes[rng.IntN(8)/7], sorts[rng.IntN(len(sorts))]
		held, exists := model[sort]
		switch action := rng.IntN(12); {
		case action > 2:
			got, err := node.Get(t.Context(), record(sort).Key)
			require.Equal(t, !exists, errors.Is(err, store.ErrNotFound), "step %d: %v", step, err)
			require.Equal(t, held, got, "step %d", step)
		case !exists:
			write := storetest.Create("a#1", sort, store.Schedule{PurgeAt: now})
			require.NoError(t, node.Commit(t.Context(), write))
			model[sort] = write.Record
		case action == 0:
			write := storetest.Replace(held, strings.Repeat("x", 1+rng.IntN(2)<<16)) // Half are too large for the cache.
			write.Schedule.PurgeAt = now
			require.NoError(t, node.Commit(t.Context(), write))
			require.ErrorIs(t, node.Commit(t.Context(), storetest.Replace(held, "late")), store.ErrConflict)
			model[sort] = write.Record
		case action == 1:
			require.NoError(t, node.Commit(t.Context(), storetest.Remove(held)))
			delete(model, sort)
		default:
			_, err := node.Purge(t.Context(), now)
			require.NoError(t, err)
			clear(model)
		}
	}
}

func TestAReadHasEveryCommitThatWasAnsweredBeforeIt(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		const last = 300
		db, counter := create(t), storetest.Replace(record("counter").Record, "0")
		nodes := []*Store{db.open(t), db.open(t)}
		counter.Expect = 0
		require.NoError(t, nodes[0].Commit(t.Context(), counter))
		var answered atomic.Int64
		key := counter.Key
		group, ctx := errgroup.WithContext(t.Context())
		for i := range 8 {
			group.Go(func() error {
				for least := int64(0); least < last; {
					least = answered.Load()
					got, err := nodes[i%2].Get(ctx, key)
					if count, _ := strconv.ParseInt(string(got.Data), 10, 64); err != nil || count < least {
						return fmt.Errorf("read %d after %d was answered: %w", count, least, err)
					}
				}
				return nil
			})
		}
		group.Go(func() error {
			for count := int64(1); count <= last; count++ {
				counter = storetest.Replace(counter.Record, strconv.FormatInt(count, 10))
				if err := nodes[count/3%2].Commit(ctx, counter); err != nil {
					return err
				}
				answered.Store(count)
			}
			return nil
		})
		require.NoError(t, group.Wait())
	})
}
