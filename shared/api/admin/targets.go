package admin

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
)

func targetRoutes(s Services) []api.Route {
	targets := target.Registry{DB: s.DB, Vet: s.VetTarget}
	return []api.Route{
		listRoute("GET /v1/targets", "List the targets", targets.List),
		named(api.Route{Pattern: "PUT /v1/targets/{name}", Summary: "Create or replace a target"}, "name", anyCaller(targets.Put)),
		named(api.Route{Pattern: "GET /v1/targets/{name}", Summary: "Show a target"}, "name",
			func(ctx context.Context, caller apikey.Caller, name string, _ wire.Empty) (wire.Target, error) {
				return targets.Get(ctx, name)
			}),
		deleteRoute("DELETE /v1/targets/{name}", "Delete a target", targets.Delete),
		named(api.Route{Pattern: "POST /v1/targets/{name}/check", Summary: "Test a target's connection, TLS, rights and format"}, "name",
			func(ctx context.Context, caller apikey.Caller, name string, _ wire.Empty) (wire.TargetCheck, error) {
				// A check changes nothing, so a key that has an answer has another route's.
				if err := s.DB.Update(ctx, caller.Idempotency.CheckUnused); err != nil {
					return wire.TargetCheck{}, err
				}
				return targets.Check(ctx, s.Connector, name)
			}),
		// It is here so that the function which sees plaintext links no target driver.
		api.Op(api.Route{Pattern: "POST /v1/passwords/audit", Summary: "Compare a user's targets with the current password"},
			func(ctx context.Context, caller apikey.Caller, request wire.UserRequest) (wire.Audit, error) {
				return s.Delivery.Audit(ctx, caller, s.Connector, request)
			}),
	}
}
