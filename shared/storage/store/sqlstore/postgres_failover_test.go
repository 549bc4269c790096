package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/storetest"
)

func hostOf(t *testing.T, address string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return parsed.Host
}

// via returns the URL with other hosts.
func via(t *testing.T, address string, hosts ...string) string {
	t.Helper()
	return strings.Replace(address, hostOf(t, address), strings.Join(hosts, ","), 1)
}

// fillPool leaves the store with several idle connections.
func fillPool(t *testing.T, s *Store, connections int) {
	t.Helper()
	if connections > 0 {
		stop := errors.New("one record is enough")
		err := s.Scan(t.Context(), store.Key{}, func(store.Record) error {
			fillPool(t, s, connections-1)
			return stop
		})
		if !errors.Is(err, stop) {
			t.Fatalf("the scan found no record: %v", err)
		}
	}
}

func refusesAsReadOnly(t *testing.T, s *Store) {
	t.Helper()
	ctx, key := t.Context(), record("1").Key
	_, get := s.Get(ctx, key)
	_, list := s.List(ctx, store.Span{Partition: key.Partition})
	_, index := s.Index(ctx, store.Query{Index: store.Indexes[0], Limit: 1})
	_, purge := s.Purge(ctx, time.Now())
	scan := s.Scan(ctx, store.Key{}, func(store.Record) error { return errors.New("a record was shown") })
	for i, err := range []error{get, list, index, purge, scan, s.Commit(ctx, record("x")), s.Commit(ctx, record("x"), record("y"))} {
		if err == nil || !strings.Contains(err.Error(), "standby") {
			t.Errorf("call %d got %v, want an error that names the standby", i, err)
		}
	}
}

func TestPostgresUsesOnlyAPrimary(t *testing.T) {
	t.Parallel()
	primary := testenv.StartPostgres(t)
	address := primary.Database(t)
	require.NoError(t, postgresAt(address).open(t).Commit(t.Context(), record("1")))
	standby := primary.StartStandby(t)

	t.Run("whatever the URL asks for", func(t *testing.T) {
		for _, option := range []string{"", "&target_session_attrs=any", "&target_session_attrs=standby"} {
			if _, err := OpenPostgres(t.Context(), via(t, address, standby.Address())+option); err == nil || !strings.Contains(err.Error(), "standby") {
				t.Errorf("with %q: got %v", option, err)
			}
		}
	})
	t.Run("when a pooler switches servers under open connections", func(t *testing.T) {
		pooler := testenv.StartPgBouncer(t, primary, nil)
		s := postgresAt(via(t, address, pooler.Address())).open(t)
		holds(t, s, "1")
		pooler.Switch(t, standby)
		refusesAsReadOnly(t, s)
		pooler.Switch(t, primary)
		holds(t, s, "1")
	})
	t.Run("across a switchover", func(t *testing.T) {
		name := testenv.StartRelay(t, primary.Address())
		byName := postgresAt(via(t, address, name.Address)).open(t)
		byList := postgresAt(via(t, address, standby.Address(), primary.Address())).open(t)
		stranded := postgresAt(address).open(t)
		require.NoError(t, byList.Commit(t.Context(), record("2")))
		for _, s := range []*Store{byName, byList, stranded} {
			fillPool(t, s, 4)
		}
		primary.MakeReadOnly(t)
		standby.CatchUp(t, primary)
		standby.Promote(t)
		name.Switch(standby.Address())

		require.NoError(t, byList.Commit(t.Context(), record("3"), record("4")))
		holds(t, byName, "1", "2", "3", "4")
		refusesAsReadOnly(t, stranded)
	})
}

func TestPostgresThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "default_transaction_isolation=serializable", "bytea_output=escape")
	pooler := testenv.StartPgBouncer(t, server, nil)
	direct := server.Database(t)
	pooled := via(t, direct, pooler.Address())
	inSchema := func(t *testing.T, option string) (schema string, db database) {
		schema = "s" + store.Digest(t.Name(), option)[:16]
		session(t, direct, "CREATE SCHEMA "+schema)
		return schema, postgresAt(pooled + fmt.Sprintf(option, schema))
	}

	storetest.Run(t, func(t *testing.T) storetest.Backend {
		_, db := inSchema(t, "&search_path=%s")
		return db.open(t)
	})
	t.Run("nodes that start together find their schema", func(t *testing.T) {
		for _, option := range []string{"&lock_timeout=60s&search_path=%s", "&options=-c%%20search_path%%3D%s%%20--work-mem%%3D5MB"} {
			schema, db := inSchema(t, option)
			startTogether(t, db, "a", "b", "c", "d")
			holds(t, postgresAt(direct+"&search_path="+schema).open(t), "a", "b", "c", "d")
		}
	})
}

func TestPostgresRoundTrips(t *testing.T) {
	address := testenv.Postgres(t)
	network := testenv.StartRelay(t, hostOf(t, address))
	s := postgresAt(via(t, address, network.Address)).open(t)
	holds(t, s)
	for want, calls := range map[int][]func() error{
		1: {
			func() error { return s.Commit(t.Context(), record("1")) },
			func() error { _, err := s.Get(t.Context(), record("1").Key); return err },
		},
		2: {func() error { return s.Commit(t.Context(), record("2"), record("3"), record("4")) }},
	} {
		for _, call := range calls {
			sends, connections := network.Sends(), network.Connections()
			require.NoError(t, call())
			// On a busy machine, the watchdog may have connected meanwhile.
			if got := network.Sends() - sends; got != want && network.Connections() == connections {
				t.Errorf("a call took %d round trips, want %d", got, want)
			}
		}
	}
}

// relayed returns a store that holds record 1, and the network to its server.
func relayed(t *testing.T) (s *Store, network *testenv.Relay) {
	t.Helper()
	address := testenv.Postgres(t)
	network = testenv.StartRelay(t, hostOf(t, address))
	s = postgresAt(via(t, address, network.Address)).open(t)
	require.NoError(t, s.Commit(t.Context(), record("1")))
	return s, network
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func TestPostgresReplacesSilentConnections(t *testing.T) {
	t.Parallel()
	s, network := relayed(t)
	fillPool(t, s, defaultPoolSize)
	network.Silence()
	ctx := within(t, 10*time.Second)
	var calls sync.WaitGroup
	for range 2 * defaultPoolSize {
		calls.Go(func() {
			if _, err := s.Get(ctx, record("1").Key); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	require.NoError(t, s.Commit(ctx, record("2")))
}

func TestPostgresDoesNotRepeatACommitThatGotNoAnswer(t *testing.T) {
	t.Parallel()
	s, network := relayed(t)
	fillPool(t, s, 4)
	network.Silence()
	ctx := within(t, 10*time.Second)
	if err := s.Commit(ctx, record("2")); err == nil || errors.Is(err, store.ErrBusy) || errors.Is(err, store.ErrConflict) || ctx.Err() != nil {
		t.Fatalf("got %v, want an unknown outcome before the deadline", err)
	}
	require.NoError(t, s.Commit(ctx, record("2")))
}

// The first host of the URL takes connections and never answers, as a dead machine seems to.
func TestPostgresFindsThePrimaryPastADeadHost(t *testing.T) {
	t.Parallel()
	address := testenv.Postgres(t)
	first := testenv.StartRelay(t, hostOf(t, address))
	s := postgresAt(via(t, address, first.Address, hostOf(t, address))).open(t)
	require.NoError(t, s.Commit(t.Context(), record("1")))
	defer first.Freeze()()
	_, err := s.Get(within(t, 10*time.Second), record("1").Key)
	require.NoError(t, err)
}

func TestPostgresClosesWhileTheServerHangs(t *testing.T) {
	t.Parallel()
	s, network := relayed(t)
	fillPool(t, s, 4)
	defer network.Freeze()()
	waiting := make(chan error)
	go func() { waiting <- s.Commit(t.Context(), record("2")) }()
	if _, err := s.Get(within(t, 300*time.Millisecond), record("1").Key); err == nil {
		t.Error("a frozen server answered")
	}
	closed := make(chan error, 1)
	go func() { closed <- s.Close() }()
	select {
	case err := <-closed:
		require.NoError(t, err)
	case <-time.After(5 * time.Second): // What a node's 35 s leave, after 30 for its requests.
		t.Fatal("Close hangs")
	}
	if <-waiting == nil {
		t.Error("a frozen server confirmed a commit")
	}
}

// Each of these waits for longer than it takes to give up a silent connection.
func TestPostgresDoesNotCutSlowWork(t *testing.T) {
	t.Parallel()
	const delay = 5 * time.Second
	var work sync.WaitGroup
	expect := func(what string, call func() error) {
		work.Go(func() {
			if err := call(); err != nil {
				t.Errorf("%s: %v", what, err)
			}
		})
	}
	scan := func(s *Store, visit func()) func() error {
		return func() error {
			return s.Scan(t.Context(), store.Key{}, func(store.Record) error { visit(); return nil })
		}
	}

	frozen, network := relayed(t)
	thaw := network.Freeze()
	defer thaw()
	expect("a commit on a frozen server", func() error { return frozen.Commit(t.Context(), record("2")) })

	healthy, _ := relayed(t)
	expect("a scan with a slow visitor", scan(healthy, func() { time.Sleep(delay) }))

	address := testenv.Postgres(t)
	blocked := postgresAt(address).open(t)
	other := session(t, address, "BEGIN; LOCK lockstep_records, lockstep_schema")
	expect("a commit behind a lock", func() error { return blocked.Commit(t.Context(), record("2"), record("3")) })
	expect("a scan behind a lock", scan(blocked, func() {}))
	expect("a purge behind a lock", func() error { _, err := blocked.Purge(t.Context(), time.Now()); return err })
	expect("a migration behind a lock", func() error {
		s, err := OpenPostgres(t.Context(), address)
		if err != nil {
			return err
		}
		return s.Close()
	})

	time.Sleep(delay)
	thaw()
	_, err := other.Exec(t.Context(), "ROLLBACK")
	work.Wait()
	require.NoError(t, err)
}
