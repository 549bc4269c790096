package backup_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/infra/upkeep/backup"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/store/sqlstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

type opener func(*testing.T) backend

func closing[S interface {
	backend
	io.Closer
}](t *testing.T, s S) backend {
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func onSQLite(t *testing.T) backend {
	return closing(t, ok(sqlstore.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "lockstep.db"))))
}

func onPostgres(t *testing.T) backend {
	return closing(t, ok(sqlstore.OpenPostgres(t.Context(), testenv.Postgres(t))))
}

func onDynamoDB(t *testing.T) backend {
	aws := testenv.AWS(t)
	return dynamo.New(aws.DynamoDB(), aws.Table(t))
}

func TestAMoveKeepsEveryRecord(t *testing.T) {
	for name, route := range map[string][]opener{
		"SQLite to SQLite": {onSQLite},
		"every other pair": {onPostgres, onDynamoDB, onSQLite, onDynamoDB, onPostgres, onSQLite},
	} {
		t.Run(name, func(t *testing.T) {
			var stops []*world
			for _, open := range route {
				stops = append(stops, emptyWorld(t, open(t)))
			}
			w := emptyWorld(t, onSQLite(t))
			require.NoError(w, w.DB.CheckKeyring(t.Context()))
			p := w.populate()
			want := w.items()
			for i, next := range stops {
				require.NoError(w, next.Restore(t.Context(), w.backUpFinally(), backup.Move))
				if diff := cmp.Diff(want, next.items()); diff != "" {
					t.Fatalf("after move %d (-want +got):\n%s", i+1, diff)
				}
				w = next
			}
			w.checkIntact(p)
		})
	}
}

// versionFloor is the one record that a restore after a loss adds.
var versionFloor = store.Key{Partition: "pwd#restore", Sort: "floor"}

// Each commit moves a unit between two records that lie far apart in a scan.
func TestABackupOfASQLStoreIsOneMoment(t *testing.T) {
	for name, open := range map[string]opener{"SQLite": onSQLite, "PostgreSQL": onPostgres} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t, open(t))
			require.NoError(w, w.DB.CheckKeyring(t.Context()))
			keys := w.fill(1200)
			ends := []store.Key{keys[0], keys[len(keys)-1]}
			w.Scanner = interrupting{w.Scanner, func() {
				require.NoError(w, w.DB.Update(t.Context(), func(tx *txn.Tx) error {
					for _, key := range ends {
						var n int
						ok(tx.Get(key, &n))
						tx.Put(key, n+1, store.Schedule{})
					}
					return nil
				}))
			}}
			items := w.recovered(w.backUp()).items()
			delete(items, versionFloor)
			if first, last := string(items[ends[0]].Body), string(items[ends[1]].Body); len(items) != len(keys) || first != last {
				t.Errorf("the backup holds %d records, and shows %s at one end but %s at the other", len(items), first, last)
			}
		})
	}
}

// interrupting calls write after every hundred records of a scan.
type interrupting struct {
	store.Scanner
	write func()
}

func (s interrupting) Scan(ctx context.Context, after store.Key, visit func(store.Record) error) error {
	seen := 0
	return s.Scanner.Scan(ctx, after, func(record store.Record) error {
		if seen++; seen%100 == 0 {
			s.write()
		}
		return visit(record)
	})
}

func (w *world) fill(records int) (keys []store.Key) {
	var items []kind.Item
	for i := range records {
		keys = append(keys, testRecords.Key(fmt.Sprintf("%05d", i), "n"))
		if items = append(items, kind.Item{Key: keys[i], Body: []byte("0")}); len(items) == txn.BulkSize || i == records-1 {
			require.NoError(w, w.DB.Insert(w.Context(), "k1", items))
			items = nil
		}
	}
	return keys
}

func TestARefusedRestoreChangesNothing(t *testing.T) {
	from := startedWorld(t)
	from.refreshOnce("live")
	archive := from.backUp()

	used, foreign, empty := startedWorld(t), startedWorld(t), emptyWorld(t, &memstore.Store{})
	used.refreshOnce("other")
	foreign.DB.Keyring = from.DB.Keyring
	for cause, attempt := range map[string]struct {
		into *world
		mode backup.Mode
	}{
		"not empty":                          {used, backup.Recover},
		"not the one that sealed this store": {foreign, backup.Recover},
		"needs a backup made with --final":   {empty, backup.Move},
	} {
		before := attempt.into.records()
		from.refuses(attempt.into.Restore(t.Context(), archive, attempt.mode), cause)
		if !cmp.Equal(before, attempt.into.records()) {
			t.Errorf("%s: the store changed", cause)
		}
	}
}

// A new AWS stack makes its first admin key as soon as it is called.
func TestAStoreThatWasOnlyStartedCountsAsEmpty(t *testing.T) {
	from, into := startedWorld(t), startedWorld(t)
	kept, dropped := apikey.NewSecret(), apikey.NewSecret()
	require.NoError(from, apikey.Registry{DB: from.DB}.Bootstrap(t.Context(), kept))
	require.NoError(into, apikey.Registry{DB: into.DB}.Bootstrap(t.Context(), dropped))
	require.NoError(from, target.Registry{DB: from.DB}.Stamp(t.Context()))
	require.NoError(into, target.Registry{DB: into.DB}.Stamp(t.Context()))

	require.NoError(into, into.Restore(t.Context(), from.backUp(), backup.Recover))
	for _, item := range into.items() {
		require.False(into, target.IsStamp(item.Key), "a stamp outlived its list")
	}
	require.NoError(into, apikey.Registry{DB: into.DB}.Bootstrap(t.Context(), dropped))

	keys := apikey.NewChecker(into.DB)
	into.want("the backup's admin key", "ok", outcomeOf(keys.Check(t.Context(), kept)))
	into.want("the store's own", "unauthorized", outcomeOf(keys.Check(t.Context(), dropped)))
}

// failing takes a number of commits, and then no more.
type failing struct {
	*memstore.Store
	commits int
}

func (s *failing) Commit(ctx context.Context, writes ...store.Write) error {
	if s.commits--; s.commits < 0 {
		return errors.New("the disk is full")
	}
	return s.Store.Commit(ctx, writes...)
}

func TestAnInterruptedRestoreServesNothingAndResumes(t *testing.T) {
	from := startedWorld(t)
	from.fill(3 * txn.BulkSize)
	archive, another := from.backUp(), from.backUp()
	for commits := 1; commits <= 5; commits++ {
		disk := &failing{&memstore.Store{}, commits}
		w := emptyWorld(t, disk)
		w.refuses(w.Restore(t.Context(), archive, backup.Recover), "the disk is full")
		disk.commits = 1000

		w.refuses(w.DB.CheckKeyring(t.Context()), "run the same `lockstep restore` again")
		_, err := w.Backup(t.Context(), io.Discard)
		w.refuses(err, "has not finished")
		w.refuses(w.Restore(t.Context(), another, backup.Recover), "another file")

		require.NoError(w, w.Restore(t.Context(), archive, backup.Recover))
		require.NoError(w, w.DB.CheckKeyring(t.Context()))
		items := w.items()
		_, floored := items[versionFloor]
		if delete(items, versionFloor); !floored || !cmp.Equal(from.items(), items) {
			t.Errorf("after %d commits: the records differ", commits)
		}
	}
}

func TestNothingIsSpentAfterAFinalBackup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := keyring.Generate()
		shared, source := &memstore.Store{}, func(context.Context) ([]byte, error) { return text, nil }
		w, operator := newWorld(t, shared, ok(keyring.Load(t.Context(), source))), newWorld(t, shared, ok(keyring.Load(t.Context(), source)))
		operator.AwaitGate = txn.AwaitGate
		require.NoError(w, w.DB.CheckKeyring(t.Context()))
		codes := make([]string, 60)
		for i := range codes {
			codes[i] = w.refreshOnce(fmt.Sprint(i))
		}
		verify := func(w *world, i int) error {
			_, err := w.tokens.Verify(t.Context(), fixture.Caller, wire.VerifyTokenRequest{Subject: fmt.Sprint(i), Value: codes[i]})
			return err
		}
		taken := make(chan backup.Archive, 1)
		time.AfterFunc(11*time.Second, func() { taken <- operator.backUpFinally() })
		before := make([]error, len(codes))
		for i := range codes {
			before[i] = verify(w, i)
			time.Sleep(time.Second)
		}

		next := emptyWorld(t, &memstore.Store{})
		require.NoError(w, next.Restore(t.Context(), <-taken, backup.Move))
		for i := range codes {
			if after := verify(next, i); (before[i] == nil) == (after == nil) {
				t.Errorf("code %d: got %v before the move, and %v after", i, before[i], after)
			}
		}
		if last := len(codes) - 1; before[0] != nil || !errors.Is(before[last], txn.ErrFrozen) {
			t.Errorf("the first verify got %v, and the last %v", before[0], before[last])
		}
		require.NoError(w, operator.Unfreeze(t.Context()))
		require.NoError(w, verify(w, len(codes)-1))
	})
}

func TestAFinalBackupFailsIfTheStoreThaws(t *testing.T) {
	w := startedWorld(t)
	w.AwaitGate = w.Unfreeze
	_, err := w.FinalBackup(t.Context(), io.Discard)
	w.refuses(err, "unfrozen")
}

var testRecords = kind.Declare("test", kind.Keep, kind.Nameless)
