package testenv

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

// MySQLServer is a MySQL or MariaDB server.
type MySQLServer struct {
	*Process
	Port int
	// Socket is where root connects, without a password.
	Socket string
	// Client is the path of the server's own command-line client.
	Client string
}

// StartMySQL starts a server for one test, with arguments such as "--ssl-cert=FILE".
func StartMySQL(t testing.TB, args ...string) *MySQLServer {
	t.Helper()
	Require(t, "MySQL")
	bin, dir := filepath.Join(Tools(t), "mysql", "bin"), Dir(t)
	mysqld := Program(t, "mysqld", bin)
	common := append(mysqlArgs(dir), "--mysqlx=OFF", "--skip-log-bin", "--innodb-redo-log-capacity=8M")
	Run(t, Command{Path: mysqld, Args: slices.Concat(common, []string{"--initialize-insecure"})})
	return startMySQL(t, mysqld, Program(t, "mysql", bin), dir, slices.Concat(common, args))
}

// StartMariaDB is StartMySQL for MariaDB. "--plugin-load-add=auth_ed25519" loads a plugin.
func StartMariaDB(t testing.TB, args ...string) *MySQLServer {
	t.Helper()
	Require(t, "MariaDB")
	dir := Dir(t)
	common := append(mysqlArgs(dir), "--innodb-log-file-size=8M")
	Run(t, Command{
		Path: Program(t, "mariadb-install-db"),
		// With --user it would change the owner of the system's plugin folder.
		Args: slices.Concat(slices.DeleteFunc(slices.Clone(common), func(arg string) bool { return arg == runAsRoot }),
			[]string{"--auth-root-authentication-method=normal", "--skip-test-db"}),
	})
	plugins := "--plugin-dir=" + filepath.Join(Tools(t), "mariadb", "usr", "lib", "mysql", "plugin")
	return startMySQL(t, Program(t, "mariadbd"), Program(t, "mariadb"), dir, slices.Concat(common, []string{plugins}, args))
}

// runAsRoot lets a server start when the tests run as root; otherwise it is ignored.
const runAsRoot = "--user=root"

func mysqlArgs(dir string) []string {
	return []string{
		"--no-defaults", runAsRoot, "--datadir=" + filepath.Join(dir, "data"), "--skip-name-resolve", "--performance-schema=OFF",
		"--innodb-buffer-pool-size=32M", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync", "--innodb-doublewrite=OFF",
	}
}

func startMySQL(t testing.TB, path, client, dir string, args []string) *MySQLServer {
	t.Helper()
	server := &MySQLServer{Port: FreePort(t), Socket: filepath.Join(dir, "socket"), Client: client}
	server.Process = Start(t, Command{
		Path: path,
		Args: append(args, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(server.Port), "--socket="+server.Socket),
		Ready: func(ctx context.Context) error {
			return exec.CommandContext(ctx, client, "--no-defaults", "--user=root", "--socket="+server.Socket, "--execute=DO 1").Run()
		},
	})
	return server
}
