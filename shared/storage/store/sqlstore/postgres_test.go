package sqlstore

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/storetest"
)

func session(t *testing.T, url, statements string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	_, err = conn.Exec(t.Context(), statements)
	require.NoError(t, err)
	return conn
}

func as(t *testing.T, address, user, password string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.User = url.UserPassword(user, password)
	return parsed.String()
}

func TestAPostgresURLThatWouldLeakItsPasswordIsRefused(t *testing.T) {
	for _, bad := range []string{
		"postgres://app:hunter@2@127.0.0.1/db", "postgres://app:1/hunter@127.0.0.1/db", "postgres://app:hunter#2@127.0.0.1/db",
		"postgres://app:hunter?2@127.0.0.1/db", "postgres://app:hunter%zz@127.0.0.1/db", "postgres://app:hunter@127.0.0.1/db?sslmode=maybe",
		"password=hunter",
	} {
		if _, err := postgresConfig(bad); !errors.Is(err, errBadURL) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
	config, err := postgresConfig("postgres://app:hunter%40%2F2@127.0.0.1/db?pool_max_conns=3")
	require.NoError(t, err)
	if config.ConnConfig.Password != "hunter@/2" || config.MaxConns != 3 {
		t.Errorf("got password %q and %d connections", config.ConnConfig.Password, config.MaxConns)
	}
}

func TestPostgresNamesAWrongPasswordWithoutShowingIt(t *testing.T) {
	_, err := OpenPostgres(t.Context(), as(t, testenv.Postgres(t), "postgres", "hunter2"))
	if err == nil || !strings.Contains(err.Error(), "password authentication failed") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestPostgresNeedsNoRightToCreateOnceMigrated(t *testing.T) {
	address := testenv.Postgres(t)
	postgresAt(address).open(t)
	role := "role_" + session(t, address, "").Config().Database
	session(t, address, `CREATE ROLE `+role+` LOGIN PASSWORD 'app';
		REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		GRANT SELECT ON lockstep_schema TO `+role+`;
		GRANT SELECT, INSERT, UPDATE, DELETE ON lockstep_records TO `+role)
	s := postgresAt(as(t, address, role, "app")).open(t)
	require.NoError(t, s.Commit(t.Context(), record("s")))
	holds(t, s, "s")
}

func TestPostgresSchemasKeepDeploymentsApart(t *testing.T) {
	address := testenv.Postgres(t)
	session(t, address, "CREATE SCHEMA one; CREATE SCHEMA two")
	require.NoError(t, postgresAt(address+"&search_path=one").open(t).Commit(t.Context(), record("s")))
	holds(t, postgresAt(address+"&search_path=two").open(t))
}

func TestPostgresReportsALockTimeoutAsBusy(t *testing.T) {
	address, first := testenv.Postgres(t), record("locked")
	require.NoError(t, postgresAt(address).open(t).Commit(t.Context(), first))
	s := postgresAt(address + "&lock_timeout=50").open(t)
	other := session(t, address, "BEGIN; SELECT FROM lockstep_records FOR UPDATE")
	writes := []store.Write{record("also"), storetest.Replace(first.Record, "new")}
	if err := s.Commit(t.Context(), writes...); !errors.Is(err, store.ErrBusy) {
		t.Fatalf("got %v, want busy", err)
	}
	holds(t, s, "locked")
	_, err := other.Exec(t.Context(), "ROLLBACK")
	require.NoError(t, err)
	require.NoError(t, postgresAt(address).open(t).Commit(t.Context(), writes...))
}

func TestPostgresPreparesEachStatementOnceOnADirectConnection(t *testing.T) {
	address, first := testenv.Postgres(t), record("locked")
	s := postgresAt(address + "&pool_max_conns=1&lock_timeout=50").open(t)
	require.NoError(t, s.Commit(t.Context(), first))
	writes := []store.Write{storetest.Replace(first.Record, "new"), record("next")}
	// The first lock fails a PREPARE, and the second fails the statement that follows one.
	for _, lock := range []string{"LOCK lockstep_records", "SELECT FROM lockstep_records FOR UPDATE"} {
		other := session(t, address, "BEGIN; "+lock)
		if err := s.Commit(t.Context(), writes...); !errors.Is(err, store.ErrBusy) {
			t.Fatalf("got %v, want busy", err)
		}
		_, err := other.Exec(t.Context(), "ROLLBACK")
		require.NoError(t, err)
	}
	require.NoError(t, s.Commit(t.Context(), writes...))

	var prepared int64
	require.NoError(t, s.engine.query(t.Context(), statement{text: "SELECT count(*) FROM pg_prepared_statements"}, func(r row) error { return r.Scan(&prepared) }))
	if prepared != 3 {
		t.Errorf("the session has %d statements, want the setup, the update and the insert", prepared)
	}
}

func TestPostgresSeeksToACursorInsteadOfScanning(t *testing.T) {
	address := testenv.Postgres(t)
	postgresAt(address).open(t)
	conn := session(t, address, `INSERT INTO lockstep_records SELECT 'task#' || i, 'task', 1, '', i, i, i, i FROM generate_series(1, 5000) i;
		ANALYZE; SET plan_cache_mode = force_custom_plan`)
	for _, text := range indexQueries {
		_, err := conn.Exec(t.Context(), "DEALLOCATE ALL; PREPARE page AS "+text)
		require.NoError(t, err)
		rows, _ := conn.Query(t.Context(), "EXPLAIN EXECUTE page(2500, 'task#2500', 'task', 5000, 100)", pgx.QueryExecModeSimpleProtocol)
		steps, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		if plan := strings.Join(steps, "\n"); strings.Contains(plan, "Sort") || !regexp.MustCompile(`Index Cond: .*ROW\(`).MatchString(plan) {
			t.Errorf("%s\nis planned as\n%s", text, plan)
		}
	}
}

// With these settings the server would answer before it has written its log.
func TestPostgresKeepsWhatItAnsweredThroughACrash(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "synchronous_commit=off", "wal_writer_delay=10s")
	pooler := testenv.StartPgBouncer(t, server, nil)
	// A durable commit flushes all earlier ones, so each kind needs a crash of its own.
	for _, c := range []struct {
		host, option string
		sorts        []string
	}{
		{server.Address(), "&synchronous_commit=off", []string{"1"}},
		{pooler.Address(), "", []string{"1"}},
		{pooler.Address(), "", []string{"1", "2"}},
	} {
		address := server.Database(t)
		s, direct := postgresAt(via(t, address, c.host)+c.option).open(t), postgresAt(address).open(t)
		holds(t, direct)
		var writes []store.Write
		for _, sort := range c.sorts {
			writes = append(writes, record(sort))
		}
		require.NoError(t, s.Commit(t.Context(), writes...))

		server.Stop()
		if _, err := direct.Get(t.Context(), record("1").Key); err == nil || errors.Is(err, store.ErrNotFound) {
			t.Errorf("Get without a server = %v, want a failure", err)
		}
		server.Restart(t)
		holds(t, direct, c.sorts...)
	}
}
