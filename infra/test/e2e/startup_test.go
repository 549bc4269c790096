package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/keyring"
)

// wantNoStart checks that a node ends with a failure and one line that names the causes.
func wantNoStart(t *testing.T, node *harness.Node, causes ...string) {
	t.Helper()
	status := node.Wait(t)
	line, more, _ := strings.Cut(node.Log(), "\n")
	if status <= 0 || more != "" || !strings.HasPrefix(line, "lockstep: ") {
		t.Errorf("want a failure and one line, got status %d and:\n%s", status, node.Log())
	}
	for _, cause := range causes {
		if !strings.Contains(line, cause) {
			t.Errorf("%q does not mention %q", line, cause)
		}
	}
	if strings.Contains(line, "SECRET") {
		t.Errorf("%q repeats a secret", line)
	}
}

func wantNoFile(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a start that failed left %s (%v)", path, err)
	}
}

func saveFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestATakenPortEndsStartUp(t *testing.T) {
	t.Parallel()
	taken := strings.TrimPrefix(harness.Shared(t, harness.SQLite).Nodes[0].URL, "http://")
	for _, flag := range []string{"--listen", "--metrics-listen"} {
		node := harness.Launch(t, harness.Config{Flags: []string{flag, taken}})
		wantNoStart(t, node, taken, "in use", flag)
		wantNoFile(t, node.Data)
	}
}

func TestAnUnwritableDataFolderEndsStartUp(t *testing.T) {
	t.Parallel()
	// Permissions would not stop a test that runs as root.
	data := filepath.Join(saveFile(t, filepath.Join(t.TempDir(), "file"), ""), "data")
	wantNoStart(t, harness.Launch(t, harness.Config{Data: data}), "cannot write to the data folder", data)
}

func TestASecondProcessOnASQLiteFolderEndsStartUp(t *testing.T) {
	t.Parallel()
	d := harness.Shared(t, harness.SQLite)
	wantNoStart(t, harness.Launch(t, harness.Config{Data: d.Data}), "another lockstep process", d.Data)
	d.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: harness.Name("user")}).Want(t, harness.Success)
}

func TestAWrongOrMissingKeyringEndsStartUpAndLosesNothing(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	code := harness.OK[wire.Token](t, node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice"}))
	node.Stop(t)
	file := filepath.Join(node.Data, "keyring.json")
	if err := os.Rename(file, file+".right"); err != nil {
		t.Fatal(err)
	}

	wantNoStart(t, harness.Launch(t, node.Config), file, "is missing")
	wantNoFile(t, file)
	saveFile(t, file, string(keyring.Generate()))
	wantNoStart(t, harness.Launch(t, node.Config), file, "not the one that sealed this store")
	for _, damaged := range []string{"", "SECRET", string(keyring.Generate()[:30])} {
		saveFile(t, file, damaged)
		wantNoStart(t, harness.Launch(t, node.Config), file)
	}

	if err := os.Rename(file+".right", file); err != nil {
		t.Fatal(err)
	}
	node.Restart(t)
	node.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "alice", Value: code.Value}).Want(t, harness.Success)
}

func TestADamagedDatabaseEndsStartUp(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	file := saveFile(t, filepath.Join(data, "lockstep.db"), strings.Repeat("not a database\n", 100))
	wantNoStart(t, harness.Launch(t, harness.Config{Data: data}), file, "not a database")
}

func TestABadSettingEndsStartUp(t *testing.T) {
	t.Parallel()
	secret := saveFile(t, filepath.Join(t.TempDir(), "secret"), "SECRET")
	for _, bad := range []struct{ flags, cause string }{
		{"--listen=8080", "--listen"},
		{"--store=mysql://user:SECRET@127.0.0.1/db", "--store"},
		{"--store=dynamodb://", "--store"},
		{"--store=dynamodb://table", "AWS_REGION"},
		{"--store=postgres://user:SECRET/@127.0.0.1/db", "PostgreSQL URL"},
		{"--dead-letter-queue=http://127.0.0.1/queue", "--queue"},
		{"--max-retries=-1", "max-retries"},
		{"--retry-delay=5", "--retry-delay"},
		{"--inflight-timeout=0s", "inflight-timeout"},
		{"--log-level=loud", "--log-level"},
		{"--tls-cert=" + secret, "--tls-key"},
		{"--tls-cert=" + secret + " --tls-key=" + secret, "not a PEM certificate"},
		{"--alert-url=http://127.0.0.1/hook", "--alert-secret-file"},
		{"--alert-url=ftp://127.0.0.1/SECRET --alert-secret-file=" + secret, "--alert-url"},
		{"--alert-url=http://127.0.0.1/hook --alert-secret-file=" + secret, "whsec_"},
	} {
		node := harness.Launch(t, harness.Config{Flags: strings.Fields(bad.flags)})
		wantNoStart(t, node, bad.cause)
		wantNoFile(t, node.Data)
	}
}

func TestAMissingTableOrQueueEndsStartUp(t *testing.T) {
	t.Parallel()
	aws := testenv.AWS(t)
	queue, _ := aws.Queues(t, 20)
	launch := func(flags ...string) *harness.Node {
		return harness.Launch(t, harness.Config{Flags: flags, Env: aws.Env()})
	}
	wantNoStart(t, launch("--store", "dynamodb://mistyped"), "the DynamoDB table mistyped does not exist")
	wantNoStart(t, launch("--queue", "only-a-name"), "--queue must be the URL")
	wantNoStart(t, launch("--queue", queue+"-mistyped"), "--queue", "does not exist")
	wantNoStart(t, launch("--queue", queue, "--dead-letter-queue", queue+"-mistyped"), "--dead-letter-queue", "does not exist")
}

func TestNodesStartTogetherOnAnEmptyStore(t *testing.T) {
	t.Parallel()
	config := harness.Config{Data: filepath.Join(t.TempDir(), "data"), Flags: []string{"--store", testenv.Postgres(t)}}
	var nodes []*harness.Node
	for range 4 {
		nodes = append(nodes, harness.Launch(t, config))
	}
	for _, node := range nodes {
		node.Await(t)
	}
	token := harness.OK[wire.Token](t, nodes[0].Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice", Kind: new(wire.KindRotating)}))
	for _, node := range nodes {
		node.As(nodes[0].Key).Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "alice", Value: token.Value}).Want(t, harness.Success)
	}
}

func TestNodesWithTheirOwnFoldersDoNotSplitAStore(t *testing.T) {
	t.Parallel()
	config := harness.Config{Flags: []string{"--store", testenv.Postgres(t)}}
	winner, loser := harness.Launch(t, config), harness.Launch(t, config)
	harness.Eventually(t, "one node has given up", func() bool { return !winner.Running() || !loser.Running() })
	if loser.Running() {
		winner, loser = loser, winner
	}
	keyringFile := filepath.Join(loser.Data, "keyring.json")
	wantNoStart(t, loser, keyringFile)
	wantNoFile(t, keyringFile)
	winner.Await(t).Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice"}).Want(t, harness.Success)
}

func TestSettingsComeFromTheEnvironmentUnlessAFlagIsGiven(t *testing.T) {
	t.Parallel()
	node := harness.Launch(t, harness.Config{
		Env:   []string{"LOCKSTEP_MAX_RETRIES=7", "LOCKSTEP_MIN_PASSWORD_LENGTH=30", "LOCKSTEP_LOG_LEVEL=error"},
		Flags: []string{"--min-password-length=12"},
	}).Await(t)
	node.Post("/v1/passwords/reset", wire.ResetRequest{UserID: "alice", NewPassword: "eleven long"}).Want(t, problem.PasswordPolicy)
	changed := harness.OK[wire.Changed](t, node.Post("/v1/passwords/reset", wire.ResetRequest{UserID: "alice", NewPassword: "twelve  long"}))
	if changed.Task.MaxRetries != 7 {
		t.Errorf("maxRetries is %d", changed.Task.MaxRetries)
	}
	node.Stop(t)
	if strings.Contains(node.Log(), `"INFO"`) {
		t.Error("the log has lines below its level")
	}
}

func TestThePrintedFirstCallWorksWhenPasted(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "curl")
	node := harness.Launch(t, harness.Config{Data: filepath.Join(t.TempDir(), "Ann's $data")}).Await(t)
	_, rest, _ := strings.Cut(node.Log(), "  curl ")
	arguments, _, _ := strings.Cut(rest, "\n")
	testenv.Run(t, testenv.Command{Path: "sh", Args: []string{"-c", testenv.Program(t, "curl") + " --fail " + arguments}})
	node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice", IfVersion: new(int64(1))}).Want(t, harness.Success)
}
