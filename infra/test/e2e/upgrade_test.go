package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/e2e/load"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

func TestUpgradeOfTwoLoadedNodesOnPostgreSQL(t *testing.T) {
	t.Parallel()
	current := harness.Binary(t) // Built now, so that no node is down for as long as that takes.
	d := harness.DeployBinary(t, harness.Release1(t), harness.Postgres, harness.QuickRetries)
	// Only release 1 ever writes this user's records.
	idle, first := newUser(t, d.Client)
	session := idle.issue(t, aSession).Value

	// The client calls the nodes in turn, so each record passes to and fro between the releases.
	const rounds = 3
	l := load.Start(t, d.Client, append(load.OfRelease1(), load.DeliverEachPassword)...)
	l.AdvanceEach(rounds)
	for _, node := range d.Nodes {
		l.Advance(50) // So that no caller is at rest.
		before := l.Repeated()
		node.Stop(t)
		harness.Eventually(t, "calls meet the stopped node", func() bool { return l.Repeated() > before })
		l.Advance(50)
		node.Binary = current
		node.Restart(t)
		node.Get("/v1/whoami").Want(t, harness.Success) // Release 1 has no such route.
		l.AdvanceEach(rounds)
	}
	l.Finish()
	l.CheckOrder()
	for line := range strings.Lines(d.Log()) { // No caller sees a job that fails on the other release's records.
		if strings.Contains(line, `"level":"ERROR"`) && !strings.Contains(line, `"msg":"audit"`) {
			t.Errorf("a node logged %s", line)
		}
	}

	harness.Eventually(t, "the idle user is listed", func() bool {
		listed, _ := listAccounts(t, d.Client, "")
		return slices.Contains(listed, idle.subject)
	})
	wantTask(t, d.Client, first, "COMMITTED")
	passwordLogin(d.Client, idle.subject, firstPassword).Want(t, harness.Success)
	idle.verify(session).Want(t, harness.Success)
	changeAccount(t, d.Client, "disable", idle.subject)
	idle.verify(session).Want(t, problem.Revoked)
}
