package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/storetest"
)

// database is a place that any number of nodes can open.
type database func(context.Context) (*Store, error)

func sqliteAt(file string) database {
	return func(ctx context.Context) (*Store, error) { return OpenSQLite(ctx, file) }
}

func postgresAt(url string) database {
	return func(ctx context.Context) (*Store, error) { return OpenPostgres(ctx, url) }
}

func (d database) open(t *testing.T) *Store {
	t.Helper()
	s, err := d(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// onBoth runs a test on each engine, with a way to make empty databases.
func onBoth(t *testing.T, test func(t *testing.T, create func(*testing.T) database)) {
	t.Run("SQLite", func(t *testing.T) {
		test(t, func(t *testing.T) database { return sqliteAt(filepath.Join(t.TempDir(), "lockstep.db")) })
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		testenv.Require(t, "PostgreSQL")
		test(t, func(t *testing.T) database { return postgresAt(testenv.Postgres(t)) })
	})
}

func record(sort string) store.Write { return storetest.Create("a#1", sort, store.Schedule{}) }

// holds checks the sort keys of the whole store.
func holds(t *testing.T, s *Store, want ...string) {
	t.Helper()
	var got []string
	require.NoError(t, s.Scan(t.Context(), store.Key{}, func(r store.Record) error {
		got = append(got, r.Key.Sort)
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("the store holds %q, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		storetest.Run(t, func(t *testing.T) storetest.Backend { return create(t).open(t) })
	})
}

func TestTwoNodesPurgeOnlyWhatIsDue(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		db, now := create(t), time.Now()
		s := db.open(t)
		due := make([]store.Write, 2*purgeBatch+1)
		for i := range due {
			due[i] = storetest.Create("a#due", fmt.Sprint(i), store.Schedule{PurgeAt: now.Add(-time.Duration(i) * time.Second)})
		}
		for batch := range slices.Chunk(due, store.MaxWrites) {
			require.NoError(t, s.Commit(t.Context(), batch...))
		}
		renewed := storetest.Create("a#1", "renewed", store.Schedule{PurgeAt: now})
		require.NoError(t, s.Commit(t.Context(), renewed, record("kept"), storetest.Create("a#1", "soon", store.Schedule{PurgeAt: now.Add(time.Millisecond)})))
		renewed = storetest.Replace(renewed.Record, "")
		renewed.Schedule.PurgeAt = now.Add(time.Hour)
		require.NoError(t, s.Commit(t.Context(), renewed))

		var purged atomic.Int64
		var nodes sync.WaitGroup
		for _, node := range []*Store{s, db.open(t)} {
			nodes.Go(func() {
				n, err := node.Purge(t.Context(), now)
				if err != nil {
					t.Error(err)
				}
				purged.Add(int64(n))
			})
		}
		nodes.Wait()
		if purged.Load() != int64(len(due)) {
			t.Errorf("purged %d records, want %d", purged.Load(), len(due))
		}
		holds(t, s, "kept", "renewed", "soon")
	})
}

func TestScanShowsOneSnapshot(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		s, last := create(t).open(t), record("3")
		require.NoError(t, s.Commit(t.Context(), record("1"), record("2"), last))
		seen := ""
		require.NoError(t, s.Scan(t.Context(), store.Key{}, func(r store.Record) error {
			if seen += r.Key.Sort; seen == "1" {
				return s.Commit(t.Context(), storetest.Remove(last.Record), record("4"))
			}
			return nil
		}))
		if seen != "123" {
			t.Errorf("the scan saw %s, want 123", seen)
		}
		holds(t, s, "1", "2", "4")
	})
}

func TestAnEndedCallIsNotMistakenForAnAnswer(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		open, closed := db.open(t), db.open(t)
		require.NoError(t, closed.Close())
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for s, ctx := range map[*Store]context.Context{open: cancelled, closed: t.Context()} {
			if _, err := s.Get(ctx, record("s").Key); err == nil || errors.Is(err, store.ErrNotFound) {
				t.Errorf("Get = %v, want a failure", err)
			}
			if err := s.Commit(ctx, record("s")); err == nil || errors.Is(err, store.ErrConflict) {
				t.Errorf("Commit = %v, want a failure", err)
			}
		}
		holds(t, open)
	})
}
