// Package deltas holds the route that takes a signed change from another system.
package deltas

import (
	"net/http"
	"time"

	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/platform/metrics"
)

// Routes returns the routes of the password-sync function.
func Routes(sources source.Registry, passwords *password.Service) []api.Route {
	route := api.Route{
		Pattern: "POST /v1/deltas/{source}", Summary: "Take a password change from a terminal or a peer", Public: true,
		Params: []api.Param{
			{Name: "webhook-id", In: "header", Type: "string", Form: "deltaId", Required: true, Doc: "The message's ID, the same in every retry."},
			{Name: "webhook-timestamp", In: "header", Type: "integer", Required: true, Doc: "When it was sent, in Unix seconds."},
			{Name: "webhook-signature", In: "header", Type: "string", Required: true, Doc: "A Standard Webhooks signature by the source's secret."},
		},
	}
	return []api.Route{api.Raw[wire.Delta](route, func(r *http.Request, body []byte) (wire.DeltaApplied, error) {
		ctx, name, began := r.Context(), r.PathValue("source"), time.Now()
		api.FromSource(ctx, name)
		from, messageID, err := sources.Authenticate(ctx, name, r.Header, body)
		if err != nil {
			return wire.DeltaApplied{}, err
		}
		passwords.Delivery.Metrics.Stage(metrics.Verify, time.Since(began))

		// Unknown fields pass, so that a newer node can send to an older one.
		var delta wire.Delta
		if err := api.Decode(body, &delta); err != nil {
			return wire.DeltaApplied{}, err
		}
		api.Audit(ctx, delta)
		return passwords.Receive(ctx, from, messageID, delta)
	})}
}
