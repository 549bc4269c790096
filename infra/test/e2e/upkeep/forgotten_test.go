package upkeep_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

func (s shell) remove(folder, pattern string) {
	s.Helper()
	files, err := filepath.Glob(filepath.Join(folder, pattern))
	require.NoError(s, err)
	for _, file := range files {
		require.NoError(s, os.Remove(file))
	}
}

func (s shell) names(folder string) (names []string) {
	s.Helper()
	entries, err := os.ReadDir(folder)
	require.NoError(s, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// refusesAll runs serve, and commands that open the store, without --store.
func (s shell) refusesAll(data, cause string) {
	s.Helper()
	before := s.names(data)
	for _, command := range []string{"backup new.backup", "keyring list", "keyring add", "keyring reseal", "keyring reset-admin-key"} {
		s.refuses(cause, strings.Fields(command)...)
	}
	node := harness.Launch(s.T, harness.Config{Data: data})
	harness.Eventually(s.T, "serve decides", func() bool { return !node.Running() || strings.Contains(node.Log(), "is serving") })
	if log := node.Log(); node.Running() || node.Wait(s.T) <= 0 || !strings.Contains(log, cause) || !strings.Contains(log, "--store") {
		s.Fatalf("want serve to refuse and say %q, got:\n%s", cause, log)
	}
	if after := s.names(data); !slices.Equal(before, after) || slices.Contains(s.names(s.dir), "new.backup") {
		s.Errorf("the data folder held %v and holds %v; the working folder holds %v", before, after, s.names(s.dir))
	}
}

// moved returns a stopped SQLite node whose data has moved to PostgreSQL.
func moved(t *testing.T) (node *harness.Node, database string, l logins, sh shell) {
	database, node = testenv.Postgres(t), harness.Start(t)
	l, sh = makeLogins(t, node.Client), shellWith(t, "LOCKSTEP_DATA="+node.Data)
	node.Stop(t)
	sh.run("backup", "--final", "move.backup")
	sh.run("restore", "move.backup", "--move", "--store", database)
	return node, database, l, sh
}

func TestAForgottenStoreIsRefusedAfterAMove(t *testing.T) {
	t.Parallel()
	node, database, l, sh := moved(t)
	const cause = "belongs to a deployment on PostgreSQL"
	sh.refusesAll(node.Data, cause)
	sh.refuses(cause, "backup", "--final", "new.backup")
	sh.remove(node.Data, "lockstep.db*")
	sh.refusesAll(node.Data, cause)
	sh.refuses(cause, "unfreeze")
	sh.refuses(cause, "restore", "move.backup", "--recover")

	node.Flags = []string{"--store", database}
	node.Restart(t)
	l.checkAllWork(t, node.Client)
	for _, name := range sh.names(node.Data) {
		if content, _ := os.ReadFile(filepath.Join(node.Data, name)); strings.Contains(string(content), "postgres:") {
			t.Errorf("%s holds a part of the store's URL", name)
		}
	}
}

func TestAMoveIsCalledOffAfterItsRestore(t *testing.T) {
	t.Parallel()
	node, _, l, sh := moved(t)
	sh.run("unfreeze")
	sh.run("backup", "new.backup")
	node.Restart(t)
	l.checkAllWork(t, node.Client)
}

func TestAFolderThatBeganOnPostgresCanMoveToSQLite(t *testing.T) {
	t.Parallel()
	source, database := harness.Start(t), testenv.Postgres(t)
	l := makeLogins(t, source.Client)
	source.Stop(t)
	node := harness.Start(t, "--store", database)
	node.Stop(t)
	sh := shellWith(t, "LOCKSTEP_DATA="+node.Data)
	sh.refuses("on PostgreSQL", "backup", "new.backup")

	// A final backup of SQLite is the same kind of file, and needs no wait.
	sh.run("backup", "--final", "move.backup", "--data", source.Data)
	sh.run("restore", "move.backup", "--move", "--from-keyring", filepath.Join(source.Data, "keyring.json"))
	node.Flags = nil
	node.Restart(t)
	l.checkAllWork(t, node.As(source.Key))
}

func TestARestoreDrillLeavesTheLiveFolderAlone(t *testing.T) {
	t.Parallel()
	database, node := testenv.Postgres(t), harness.Start(t)
	sh := shellWith(t, "LOCKSTEP_DATA="+node.Data)
	sh.run("backup", "monday.backup")
	sh.run("restore", "monday.backup", "--store", database)
	sh.run("backup", "tuesday.backup")
}

// A folder that release 1 left, or whose backup was restored elsewhere, doesn't say where its data went.
func TestAForgottenStoreIsRefusedByWhatTheFolderLacks(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	l, sh := makeLogins(t, node.Client), shellWith(t, "LOCKSTEP_DATA="+node.Data)
	node.Stop(t)
	sh.run("backup", "--final", "move.backup")
	sh.remove(node.Data, "store.kind")
	sh.refusesAll(node.Data, "was frozen")
	sh.refuses("was frozen", "backup", "new.backup", "--store", "sqlite")
	sh.run("keyring", "export", "keyring.copy")

	sh.remove(node.Data, "lockstep.db*")
	sh.refusesAll(node.Data, "a keyring but no SQLite data")
	// Release 1's backup made an empty database where it found none.
	require.NoError(sh, os.WriteFile(filepath.Join(node.Data, "lockstep.db"), nil, 0o600))
	sh.refusesAll(node.Data, "--store")

	sh.remove(node.Data, "lockstep.db*")
	sh.run("restore", "move.backup", "--move")
	node.Restart(t)
	l.checkAllWork(t, node.Client)
}

func TestNamingSQLiteStartsAnEmptyDeploymentWithAPreparedKeyring(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	l := makeLogins(t, node.Client)
	node.Stop(t)
	shellWith(t).remove(node.Data, "lockstep.db*")
	for _, node.Flags = range [][]string{{"--store", "sqlite"}, nil} {
		node.Restart(t)
		verifyToken(node.Client, "code", l.code).Want(t, problem.NotIssued)
	}
}
