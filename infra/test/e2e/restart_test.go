package e2e

import (
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestWhatWasAnsweredSurvivesARestart(t *testing.T) {
	t.Parallel()
	harness.EachOwn(t, nil, func(t *testing.T, d *harness.Deployment) {
		first := d.Nodes[0]
		code := harness.OK[wire.Token](t, first.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice"}))
		verify := wire.VerifyTokenRequest{Subject: "alice", Value: code.Value}

		first.Stop(t)
		first.Restart(t)
		first.Post("/v1/tokens/verify", verify).Want(t, harness.Success)

		first.Kill()
		first.Restart(t)
		for _, node := range d.Nodes {
			node.Post("/v1/tokens/verify", verify).Want(t, problem.Used)
		}
	})
}
