package crash

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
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
