package upkeep_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/keyring"
)

func TestRecoveryOnANewMachine(t *testing.T) {
	t.Parallel()
	lost := harness.Start(t)
	l, sh := makeLogins(t, lost.Client), shellWith(t)
	sh.run("backup", "monday.backup", "--data", lost.Data)
	sh.run("keyring", "export", "keyring.copy", "--data", lost.Data)
	verifyToken(lost.Client, "code", l.code).Want(t, harness.Success)
	lost.Kill()

	if said := sh.run("restore", "monday.backup", "--from-keyring", "keyring.copy"); !strings.Contains(said, "reset-admin-key") || !strings.Contains(said, "revoked") {
		t.Errorf("the restore said:\n%s", said)
	}
	sh.run("keyring", "reset-admin-key")

	node := harness.Launch(t, harness.Config{Data: filepath.Join(sh.dir, ".lockstep")}).Await(t)
	logIn(node.Client).Want(t, harness.Success)
	verifyToken(node.Client, "code", l.code).Want(t, problem.Revoked)
	logIn(node.As(lost.Key)).Want(t, problem.Unauthorized)
	for _, file := range []string{"monday.backup", "keyring.copy", ".lockstep/keyring.json", ".lockstep/admin.key"} {
		if info, err := os.Stat(filepath.Join(sh.dir, file)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not for its owner alone: %v", file, err)
		}
	}
}

func TestRotateAndMoveToPostgres(t *testing.T) {
	t.Parallel()
	database, node := testenv.Postgres(t), harness.Start(t)
	l, sh := makeLogins(t, node.Client), shellWith(t, "LOCKSTEP_DATA="+node.Data)
	node.Stop(t)
	sh.run("backup", "before.backup")
	said := sh.run("keyring", "add") + sh.run("keyring", "reseal") + sh.run("keyring", "retire", "k1") + sh.run("backup", "--final", "move.backup")
	if strings.Contains(said, "Waiting") {
		t.Errorf("a command waited although no server runs:\n%s", said)
	}
	sh.refuses(`needs the key "k1"`, "restore", "before.backup", "--store", database)
	sh.refuses("--move", "restore", "move.backup", "--store", database)
	sh.run("restore", "move.backup", "--move", "--store", database)
	sh.refuses("not empty", "restore", "move.backup", "--move", "--store", database)

	node.Flags = []string{"--store", database}
	node.Restart(t)
	l.checkAllWork(t, node.Client)
}

func TestCallingOffAMove(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	l, sh := makeLogins(t, node.Client), shellWith(t, "LOCKSTEP_DATA="+node.Data)
	node.Stop(t)
	sh.run("backup", "--final", "move.backup")
	node.Flags = []string{"--store", "sqlite"} // Without it, the start is refused.
	node.Restart(t)
	if reply := verifyToken(node.Client, "code", l.code).Want(t, problem.Unavailable); !strings.Contains(reply.Problem.Detail, "frozen") {
		t.Errorf("%s does not name the cause", reply)
	}
	sh.run("unfreeze")
	l.checkAllWork(t, node.Client)
}

func TestRefusalsChangeNothing(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	l, sh := makeLogins(t, node.Client), shellWith(t)
	own := filepath.Join(node.Data, "keyring.json")
	sh.run("backup", "good.backup", "--data", node.Data)
	whole, err := os.ReadFile(filepath.Join(sh.dir, "good.backup"))
	require.NoError(sh, err)
	require.NoError(sh, os.WriteFile(filepath.Join(sh.dir, "cut.backup"), whole[:len(whole)-1], 0o600))
	require.NoError(sh, os.WriteFile(filepath.Join(sh.dir, "other.json"), keyring.Generate(), 0o600))

	sh.run("restore", "good.backup", "--from-keyring", own, "--dry-run")
	sh.refuses("truncated", "restore", "cut.backup", "--from-keyring", own)
	sh.refuses("does not open this backup", "restore", "good.backup", "--from-keyring", "other.json")
	sh.refuses("not a Lockstep backup", "restore", "other.json", "--from-keyring", own)
	sh.refuses("cut.backup: the keyring is not", "restore", "good.backup", "--from-keyring", "cut.backup")
	sh.refuses("--from-keyring", "restore", "good.backup")
	sh.refuses("--final", "restore", "good.backup", "--from-keyring", own, "--move")
	sh.refuses("no keyring", "backup", "new.backup")
	sh.refuses("exists", "backup", "--final", own, "--data", node.Data)
	sh.refuses("another lockstep process", "restore", "good.backup", "--data", node.Data)
	if files, _ := os.ReadDir(sh.dir); len(files) != 3 {
		t.Errorf("the folder now holds %v", files)
	}

	node.Stop(t)
	sh.refuses("not empty", "restore", "good.backup", "--data", node.Data)
	node.Restart(t)
	l.checkAllWork(t, node.Client)
}

func TestALostAdminKeyIsReplacedBesideTheServer(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	file := filepath.Join(node.Data, "admin.key")
	sh := shellWith(t, "LOCKSTEP_DATA="+node.Data)
	require.NoError(sh, os.Remove(file))
	sh.run("keyring", "reset-admin-key")
	key, err := os.ReadFile(file)
	require.NoError(sh, err)
	node.As(strings.TrimSpace(string(key))).Get("/v1/keys").Want(t, harness.Success)
	node.Get("/v1/keys").Want(t, problem.Unauthorized)
}
