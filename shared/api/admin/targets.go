package admin

import (
	"context"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

func targetRoutes(s Services) []api.Route {
	targets := target.Registry{DB: s.DB, Vet: s.VetTarget}
	return []api.Route{
		listRoute("GET /v1/targets", "List the targets", targets.List),
		named(api.Route{Pattern: "PUT /v1/targets/{name}", Summary: "Create or replace a target"}, "name", targets.Put),
		named(api.Route{Pattern: "GET /v1/targets/{name}", Summary: "Show a target"}, "name",
			func(ctx context.Context, name string, _ wire.Empty) (wire.Target, error) {
				return targets.Get(ctx, name)
			}),
		deleteRoute("DELETE /v1/targets/{name}", "Delete a target", targets.Delete),
		named(api.Route{Pattern: "POST /v1/targets/{name}/check", Summary: "Test a target's connection, TLS, rights and format"}, "name",
			func(ctx context.Context, name string, _ wire.Empty) (wire.TargetCheck, error) {
				// A check changes nothing, so a key that has an answer has another route's.
				if err := s.DB.Update(ctx, func(tx *txn.Tx) error { return idempotency.CheckUnused(ctx, tx) }); err != nil {
					return wire.TargetCheck{}, err
				}
				return targets.Check(ctx, s.Connector, name)
			}),
		// It is here so that the function which sees plaintext links no target driver.
		api.Op(api.Route{Pattern: "POST /v1/passwords/audit", Summary: "Compare a user's targets with the current password"},
			func(ctx context.Context, request wire.UserRequest) (wire.Audit, error) {
				return s.Sync.Audit(ctx, s.Connector, request)
			}),
	}
}
