package crash

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestFiftyKillsOfANode(t *testing.T) {
	t.Parallel()
	// Each restart in mid-delivery spends a retry.
	node := harness.Start(t, harness.QuickRetries, "--max-retries=50")
	l, random := startLoad(t, node.Client), rand.New(rand.NewPCG(1, 2))
	for range 50 {
		l.advance(5 + random.Int64N(30))
		node.Restart(t) // With SIGKILL.
	}
	l.advance(30)
	l.finish()
}

func TestPostgresRestartsUnderTwoNodes(t *testing.T) {
	t.Parallel()
	// Lockstep's sessions must overrule a server whose default would lose the last commits.
	server := testenv.StartPostgres(t, "fsync=on", "synchronous_commit=off")
	config := harness.Config{
		Data:  filepath.Join(testenv.Dir(t), "data"),
		Flags: []string{"--store", server.Database(t), harness.QuickRetries, "--inflight-timeout=5s"},
	}
	first := harness.Launch(t, config).Await(t)
	second := harness.Launch(t, config).Await(t)
	l := startLoad(t, harness.NewClient(first.Key, first.URL, second.URL))
	for range 5 {
		l.advance(100)
		server.Restart(t) // An immediate shutdown, and so a recovery from the log.
	}
	l.advance(100)
	l.finish()
}

// smallDisk names the folder on which the test's second process finds a file system of its own.
const smallDisk = "LOCKSTEP_TEST_SMALL_DISK"

func TestAFullDiskUnderSQLite(t *testing.T) {
	t.Parallel()
	disk := os.Getenv(smallDisk)
	if disk == "" {
		runAgainOnASmallDisk(t)
		return
	}
	node := harness.Launch(t, harness.Config{Data: filepath.Join(disk, "data"), Flags: []string{harness.QuickRetries, "--inflight-timeout=5s"}}).Await(t)
	token := harness.OK[wire.Token](t, node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "reader", Kind: new(wire.KindRotating)}))
	code := harness.OK[wire.Token](t, node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "guesser"}))
	l := startLoad(t, node.Client)
	l.advance(30)

	filler := fill(t, disk)
	// A small commit may still fit where a larger one did not.
	harness.Eventually(t, "no write fits", func() bool {
		return l.repeated.Load() > 50 && node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: harness.Name("filler")}).Outcome() == problem.Unavailable
	})
	node.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "reader", Value: token.Value}).Want(t, harness.Success)
	guess := node.With("Idempotency-Key", "the guess")
	if reply := guess.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "guesser", Value: code.Value}); reply.Outcome() != problem.Unavailable {
		t.Errorf("a spend that cannot be stored got %s", reply)
	}
	if !strings.Contains(node.Log(), "disk is full") {
		t.Error("the log does not name the cause")
	}

	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	l.advance(100) // Without a restart.
	guess.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "guesser", Value: code.Value}).Want(t, harness.Success)
	node.Restart(t)
	l.finish()
}

// runAgainOnASmallDisk uses namespaces, so it needs no privilege and leaves no mount behind.
func runAgainOnASmallDisk(t *testing.T) {
	testenv.Require(t, "Linux user namespaces")
	harness.Binary(t)
	const script = `mount -t tmpfs -o size=32m lockstep "$` + smallDisk + `" && exec "$@"`
	cmd := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), smallDisk+"="+t.TempDir())
	output, err := cmd.CombinedOutput()
	if t.Logf("%s", output); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("the run on the small disk failed: %v", err)
	}
}

// fill takes all the room that is left, and returns the file that holds it.
func fill(t *testing.T, disk string) string {
	filler := filepath.Join(disk, "ballast")
	if err := os.WriteFile(filler, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	return filler
}
