package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// PgBouncer is a pooler in transaction mode. It resets the server's session after
// each transaction, so whatever relies on a session fails every time.
type PgBouncer struct {
	*Process
	Port int
	dir  string
}

const pgBouncerConf = `[databases]
* = host=127.0.0.1 port=%[1]d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %[2]d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %[3]s
admin_users = postgres
pool_mode = transaction
default_pool_size = 2
server_reset_query_always = 1
`

// StartPgBouncer starts a pooler for all of a server's databases, with two
// connections to each. It knows postgres and the roles in passwords.
func StartPgBouncer(t testing.TB, server *PostgresServer, passwords map[string]string) *PgBouncer {
	t.Helper()
	Require(t, "PgBouncer")
	b := &PgBouncer{Port: FreePort(t), dir: UnprivilegedDir(t)}
	users := []byte(`"postgres" "postgres"` + "\n")
	for role, password := range passwords {
		users = fmt.Appendf(users, "%q %q\n", role, password)
	}
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "users"), users, 0o644))
	args := []string{b.configure(t, server)}
	if os.Geteuid() == 0 {
		args = append(args, "--user=nobody")
	}
	b.Process = Start(t, Command{Path: Program(t, "pgbouncer", filepath.Join(Tools(t), "pgbouncer", "usr", "sbin")), Args: args, Ready: Listening(b.Port)})
	return b
}

// Address is the pooler's host:port.
func (b *PgBouncer) Address() string { return "127.0.0.1:" + strconv.Itoa(b.Port) }

// Switch sends every later transaction to another server. Clients stay connected.
func (b *PgBouncer) Switch(t testing.TB, server *PostgresServer) {
	t.Helper()
	b.configure(t, server)
	console, err := pgconn.Connect(t.Context(), "postgres://postgres:postgres@"+b.Address()+"/pgbouncer?sslmode=disable")
	require.NoError(t, err)
	defer func() { _ = console.Close(t.Context()) }()
	for _, command := range []string{"RELOAD", "WAIT_CLOSE"} {
		require.NoError(t, console.Exec(t.Context(), command).Close())
	}
}

func (b *PgBouncer) configure(t testing.TB, server *PostgresServer) (file string) {
	t.Helper()
	file = filepath.Join(b.dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, pgBouncerConf, server.Port, b.Port, filepath.Join(b.dir, "users")), 0o644))
	return file
}
