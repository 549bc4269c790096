package crash

import (
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/e2e/load"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

var kills = flag.Int("kills", 50, "how often TestKillsOfANode kills its node")

func startLoad(t *testing.T, client harness.Client, sends load.Caller) *load.Load {
	return load.Start(t, client, load.RaceForCodes, load.RaceForCodes, load.CountVersions, load.CountVersions,
		load.ChangePasswords, load.Recover, load.DisableAndEnable, sends)
}

// finish also makes sure that there were faults.
func finish(t *testing.T, l *load.Load) {
	t.Helper()
	if l.Finish(); l.Repeated() == 0 {
		t.Error("no call met a fault")
	}
}

// Kills take turns: one at a random time, and one at a moment of a recover, a disable, an enable or a send.
// No moment has a second kill before all have had one. To the other callers, those times are random too.
func TestKillsOfANode(t *testing.T) {
	t.Parallel()
	// Each restart in mid-delivery spends a retry.
	node := harness.Start(t, harness.QuickRetries, "--max-retries=50")
	l, random := startLoad(t, node.Client, load.SendCodesAndReplay), rand.New(rand.NewPCG(1, 2))
	var due []load.Moment
	for kill := range *kills {
		if kill%2 == 0 {
			l.Advance(5 + random.Int64N(30))
		} else {
			if len(due) == 0 {
				due = load.Moments()
			}
			struck := l.Strike(due, node.Kill)
			due = slices.DeleteFunc(due, func(m load.Moment) bool { return m == struck })
		}
		node.Restart(t) // With SIGKILL.
	}
	l.Advance(30)
	finish(t, l)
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
	l := startLoad(t, harness.NewClient(first.Key, first.URL, second.URL), load.SendCodes)
	for range 5 {
		l.Advance(100)
		server.Restart(t) // An immediate shutdown, and so a recovery from the log.
	}
	l.Advance(100)
	finish(t, l)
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
	l := startLoad(t, node.Client, load.SendCodes)
	l.Advance(30)

	filler := fill(t, disk)
	// A small commit may still fit where a larger one did not.
	harness.Eventually(t, "no write fits", func() bool {
		return l.Repeated() > 50 && node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: harness.Name("filler")}).Outcome() == problem.Unavailable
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
	l.Advance(100) // Without a restart.
	guess.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "guesser", Value: code.Value}).Want(t, harness.Success)
	node.Restart(t)
	finish(t, l)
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
