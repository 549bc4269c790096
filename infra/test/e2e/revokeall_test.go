package e2e

import (
	"fmt"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

func TestRevokeAllSpansSeveralCommits(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		subject := harness.Name("user")
		issued := make([]wire.VerifyTokenRequest, 2*store.MaxWrites+1)
		for i := range issued {
			purpose := new(fmt.Sprint("device ", i))
			token := harness.OK[wire.Token](t, d.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: subject, Purpose: purpose, Kind: new(wire.KindRotating)}))
			issued[i] = wire.VerifyTokenRequest{Subject: subject, Purpose: purpose, Value: token.Value}
		}
		d.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: subject, All: true}).Want(t, harness.Success)
		for _, request := range issued {
			d.Post("/v1/tokens/verify", request).Want(t, problem.Revoked)
		}
	})
}
