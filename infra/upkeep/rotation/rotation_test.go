package rotation_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// site is one store and its keyring, in simulated time.
type site struct {
	*testing.T
	rotation.Rotator
	file keyring.File
}

func onSite(t *testing.T, records int, test func(site)) {
	synctest.Test(t, func(t *testing.T) {
		backend := &memstore.Store{}
		s := site{T: t, file: keyring.File(filepath.Join(t.TempDir(), "keyring.json"))}
		require.NoError(s, os.WriteFile(string(s.file), keyring.Generate(), 0o600))
		s.Rotator = rotation.Rotator{DB: s.node(backend), Scanner: backend, Keeper: s.file, AwaitGate: txn.AwaitGate}
		for i := range records {
			require.NoError(s, increment(t.Context(), s.DB, i))
		}
		test(s)
	})
}

func (s site) refuses(err error, cause string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		s.Fatalf("got %v, want an error that says %q", err, cause)
	}
}

func (s site) node(backend store.Store) *txn.DB {
	s.Helper()
	ring, err := keyring.Load(s.Context(), s.file.Read)
	require.NoError(s, err)
	db := &txn.DB{Store: backend, Keyring: ring}
	require.NoError(s, db.CheckKeyring(s.Context()))
	return db
}

func (s site) add() string {
	s.Helper()
	id, err := s.Add(s.Context())
	require.NoError(s, err)
	return id
}

func (s site) reseal() rotation.Progress {
	s.Helper()
	progress, err := s.Reseal(s.Context(), func(rotation.Progress) {})
	require.NoError(s, err)
	return progress
}

func (s site) roles() map[string]rotation.Role {
	s.Helper()
	keys, err := s.Status(s.Context())
	require.NoError(s, err)
	roles := map[string]rotation.Role{}
	for _, key := range keys {
		roles[key.ID] = key.Role
	}
	return roles
}

var counters = kind.Declare("test", kind.Keep, kind.Nameless)

func counter(i int) store.Key { return counters.Key(fmt.Sprintf("%05d", i), "n") }

var purgeAt = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

func increment(ctx context.Context, db *txn.DB, i int) error {
	return db.Update(ctx, func(tx *txn.Tx) error {
		var n int
		_, err := tx.Get(counter(i), &n)
		tx.Put(counter(i), n+1, store.Schedule{PurgeAt: purgeAt})
		return err
	})
}

// wantCounts reads as a node that starts now, and so has no retired key.
func (s site) wantCounts(want []int) {
	s.Helper()
	db, got := s.node(s.DB.Store), make([]int, len(want))
	for i := range got {
		require.NoError(s, db.Update(s.Context(), func(tx *txn.Tx) error { _, err := tx.Get(counter(i), &got[i]); return err }))
		if record, _ := db.Store.Get(s.Context(), counter(i)); !record.Schedule.PurgeAt.Equal(purgeAt) {
			s.Fatalf("record %d lost its schedule", i)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("counts (-want +got):\n%s", diff)
	}
}

// slow makes commits take time, so that they overlap with other writers' work.
type slow struct {
	store.Store
	delay time.Duration
}

func (s slow) Commit(ctx context.Context, writes ...store.Write) error {
	time.Sleep(s.delay)
	return s.Store.Commit(ctx, writes...)
}

func TestNoWriteFailsOrIsLostWhileKeysRotate(t *testing.T) {
	const records, nodes = 240, 4
	onSite(t, records, func(s site) {
		backend := s.DB.Store
		s.DB.Store = slow{backend, 300 * time.Millisecond}
		want := slices.Repeat([]int{1}, records)
		serving, stop := context.WithCancel(s.Context())
		var load sync.WaitGroup
		for n := range nodes {
			db := s.node(slow{backend, time.Duration(n+1) * 70 * time.Millisecond})
			load.Go(func() {
				for i := n; serving.Err() == nil; i = (i + nodes) % (records / 2) {
					if err := increment(s.Context(), db, i); err != nil {
						s.Errorf("node %d: %v", n, err)
						return
					}
					want[i]++
				}
			})
		}
		old := "k1"
		for range 2 {
			id := s.add()
			s.reseal()
			require.NoError(s, s.Retire(s.Context(), old))
			old = id
		}
		stop()
		load.Wait()
		s.wantCounts(want)
	})
}

func TestAWriteUnderTheOldKeyThatLandsLateIsResealed(t *testing.T) {
	onSite(t, 0, func(s site) {
		late := s.node(slow{s.DB.Store, 19 * time.Second})
		s.add()
		var write sync.WaitGroup
		write.Go(func() { require.NoError(s, increment(s.Context(), late, 0)) })
		synctest.Wait()
		s.reseal()
		require.NoError(s, s.Retire(s.Context(), "k1"))
		write.Wait()
		s.wantCounts([]int{1})
	})
}

func TestWithNoNodeToWaitForTheJobsOwnRecordsAreResealed(t *testing.T) {
	onSite(t, 1, func(s site) {
		s.AwaitGate = func(context.Context) error { return nil }
		s.add()
		s.reseal()
		require.NoError(s, s.Retire(s.Context(), "k1"))
	})
}

func TestResealResumes(t *testing.T) {
	const records = 1500
	onSite(t, records, func(s site) {
		s.add()
		ctx, interrupt := context.WithCancel(s.Context())
		first, err := s.Reseal(ctx, func(rotation.Progress) { interrupt() })
		if !errors.Is(err, context.Canceled) || first.Resealed == 0 || first.Resealed >= records {
			s.Fatalf("the first run gave %+v, %v", first, err)
		}
		s.refuses(s.Retire(s.Context(), "k1"), "still seals")

		began := time.Now()
		if second := s.reseal(); second.Visited >= records || time.Since(began) >= txn.GateDelay {
			s.Errorf("the second run started over: %+v in %v", second, time.Since(began))
		}
		require.NoError(s, s.Retire(s.Context(), "k1"))
		s.wantCounts(slices.Repeat([]int{1}, records))
	})
}

func TestAnInterruptedWaitIsRepeated(t *testing.T) {
	onSite(t, 0, func(s site) {
		s.add()
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		_, err := s.Reseal(ctx, func(rotation.Progress) {})
		s.refuses(err, "deadline")
		s.refuses(s.Retire(s.Context(), "k1"), "run `lockstep keyring reseal` first")
		began := time.Now()
		if s.reseal(); time.Since(began) < txn.GateDelay {
			s.Error("the nodes were not given their time")
		}
	})
}

func TestRolesAndRefusals(t *testing.T) {
	onSite(t, 3, func(s site) {
		s.refuses(s.Retire(s.Context(), "k1"), "current key")
		id := s.add()
		s.refuses(s.Retire(s.Context(), "k1"), "still seals")
		s.refuses(s.Retire(s.Context(), id), "current key")
		s.refuses(s.Retire(s.Context(), "k9"), "no key")
		if diff := cmp.Diff(map[string]rotation.Role{"k1": rotation.Sealing, id: rotation.Next}, s.roles()); diff != "" {
			s.Error(diff)
		}

		var first sync.WaitGroup
		first.Go(func() { s.reseal() })
		synctest.Wait()
		_, err := s.Add(s.Context())
		s.refuses(err, "another keyring command is running")
		first.Wait()
		if diff := cmp.Diff(map[string]rotation.Role{"k1": rotation.Old, id: rotation.Sealing}, s.roles()); diff != "" {
			s.Error(diff)
		}
	})
}

func TestADamagedRecordIsNamedAndKept(t *testing.T) {
	onSite(t, 3, func(s site) {
		record, err := s.DB.Store.Get(s.Context(), counter(1))
		require.NoError(s, err)
		record.Data = record.Data[:len(record.Data)-1]
		require.NoError(s, s.DB.Store.Commit(s.Context(), store.Write{Record: record, Expect: record.Revision}))
		s.add()

		_, err = s.Reseal(s.Context(), func(rotation.Progress) {})
		s.refuses(err, counter(1).Partition)
		s.refuses(s.Retire(s.Context(), "k1"), "still seals 1 records")
	})
}

func TestANodeWithAnOldCopyStopsWritingUntilItGetsTheKey(t *testing.T) {
	onSite(t, 1, func(s site) {
		copied := s
		copied.file += ".copy"
		distribute := func() {
			text, err := s.file.Read(s.Context())
			require.NoError(s, errors.Join(err, os.WriteFile(string(copied.file), text, 0o600)))
		}
		distribute()
		node := copied.node(s.DB.Store)
		s.add()
		s.reseal()

		s.refuses(increment(s.Context(), node, 1), "keyring")
		distribute()
		require.NoError(s, increment(s.Context(), node, 1))
		require.NoError(s, s.Retire(s.Context(), "k1"))
		s.wantCounts([]int{1, 1})
	})
}
