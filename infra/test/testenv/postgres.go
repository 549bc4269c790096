package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

var sharedPostgres Shared[*PostgresServer]

// PostgresServer is a PostgreSQL server. Stop is a crash, from which Restart recovers.
type PostgresServer struct {
	*Process
	Port int
}

// Postgres returns a superuser's URL for a new, empty database, on a server
// that the tests of a binary share.
func Postgres(t testing.TB) string {
	t.Helper()
	Require(t, "PostgreSQL")
	return sharedPostgres.Get(t, func(t testing.TB) *PostgresServer { return StartPostgres(t) }).Database(t)
}

// PostgresProgram returns the path of one of PostgreSQL's programs. To test
// another version, LOCKSTEP_TEST_POSTGRES_BIN names its folder.
func PostgresProgram(t testing.TB, name string) string {
	t.Helper()
	if folder := os.Getenv("LOCKSTEP_TEST_POSTGRES_BIN"); folder != "" {
		return filepath.Join(folder, name)
	}
	return Program(t, name, "/usr/lib/postgresql/*/bin")
}

// StartPostgres starts a server for one test, with settings such as "ssl=on".
// It checks passwords, and does not wait for the disk unless given "fsync=on".
func StartPostgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	Require(t, "PostgreSQL")
	data := filepath.Join(UnprivilegedDir(t), "data")
	Run(t, Command{
		Path:         "sh",
		Args:         []string{"-c", `echo postgres >password && exec "$0" "$@"`, serverProgram(t, "initdb"), "--pgdata", data, "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"},
		Unprivileged: true,
	})
	return startPostgres(t, data, settings)
}

// StartStandby starts a streaming standby of the server.
func (s *PostgresServer) StartStandby(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	data := filepath.Join(UnprivilegedDir(t), "data")
	Run(t, Command{
		Path:         serverProgram(t, "pg_basebackup"),
		Args:         []string{"--dbname", s.URL("postgres"), "--pgdata", data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"},
		Unprivileged: true,
	})
	return startPostgres(t, data, settings)
}

// serverProgram finds a program beside initdb, which may be the only one on PATH.
func serverProgram(t testing.TB, name string) string {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(PostgresProgram(t, "initdb"))
	require.NoError(t, err)
	return filepath.Join(filepath.Dir(initdb), name)
}

func startPostgres(t testing.TB, data string, settings []string) *PostgresServer {
	t.Helper()
	server := &PostgresServer{Port: FreePort(t)}
	args := []string{"-D", data, "-p", strconv.Itoa(server.Port)}
	defaults := []string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=300", "shared_buffers=32MB"}
	for _, setting := range append(defaults, settings...) {
		args = append(args, "-c", setting)
	}
	server.Process = Start(t, Command{
		Path:         serverProgram(t, "postgres"),
		Args:         args,
		Unprivileged: true,
		StopSignal:   syscall.SIGQUIT,
		Ready:        func(ctx context.Context) error { return server.exec(ctx, "SELECT 1") },
	})
	return server
}

// Promote makes a standby a primary.
func (s *PostgresServer) Promote(t testing.TB) {
	t.Helper()
	require.NoError(t, s.exec(t.Context(), "SELECT pg_promote()"))
}

// MakeReadOnly makes a primary read-only, as a switchover does, and keeps its connections.
func (s *PostgresServer) MakeReadOnly(t testing.TB) {
	t.Helper()
	require.NoError(t, s.exec(t.Context(), "ALTER SYSTEM SET default_transaction_read_only = on"))
	require.NoError(t, s.exec(t.Context(), "SELECT pg_reload_conf()"))
	s.Await(t, "current_setting('transaction_read_only')::bool")
}

// CatchUp waits until a standby has replayed all that the primary has written.
func (s *PostgresServer) CatchUp(t testing.TB, primary *PostgresServer) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), primary.URL("postgres"))
	require.NoError(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	var position string
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT pg_current_wal_flush_lsn()::text").Scan(&position))
	s.Await(t, "pg_last_wal_replay_lsn() >= '"+position+"'")
}

// Await waits until an SQL condition holds in a new session.
func (s *PostgresServer) Await(t testing.TB, condition string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(probePause) {
		conn, err := pgx.Connect(t.Context(), s.URL("postgres"))
		require.NoError(t, err)
		var holds bool
		require.NoError(t, errors.Join(conn.QueryRow(t.Context(), "SELECT "+condition).Scan(&holds), conn.Close(t.Context())))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("this never held: %s", condition)
		}
	}
}

// Address is the server's host:port.
func (s *PostgresServer) Address() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }

// Database creates an empty database and returns a superuser's URL for it.
func (s *PostgresServer) Database(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	require.NoError(t, s.exec(t.Context(), "CREATE DATABASE "+name))
	return s.URL(name)
}

// URL returns a superuser's URL for a database.
func (s *PostgresServer) URL(database string) string {
	return fmt.Sprintf("postgres://postgres:postgres@127.0.0.1:%d/%s?sslmode=disable", s.Port, database)
}

func (s *PostgresServer) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, statement)
	return err
}
