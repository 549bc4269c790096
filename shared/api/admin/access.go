package admin

import (
	"context"
	"net/http"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func sourceRoutes(s Services) []api.Route {
	sources := source.Registry{DB: s.DB}
	return []api.Route{
		listRoute("GET /v1/sources", "List the senders of deltas", sources.List),
		named(api.Route{Pattern: "PUT /v1/sources/{name}", Summary: "Create or replace a sender of deltas"}, "name", anyCaller(sources.Put)),
		deleteRoute("DELETE /v1/sources/{name}", "Delete a sender of deltas", sources.Delete),
	}
}

func keyRoutes(s Services) []api.Route {
	keys := apikey.Registry{DB: s.DB}
	return []api.Route{
		api.WhoAmI(),
		listRoute("GET /v1/keys", "List the API keys", keys.List),
		api.Op(api.Route{Pattern: "POST /v1/keys", Summary: "Make an API key", Status: http.StatusCreated}, keys.Create),
		deleteRoute("DELETE /v1/keys/{name}", "Delete an API key", func(ctx context.Context, name string) error {
			defer s.Keys.Forget()
			return keys.Delete(ctx, name)
		}),
	}
}

func unlockRoute(s Services) api.Route {
	route := api.Route{Pattern: "POST /v1/unlock", Summary: "Lift a lock and clear its count", Scopes: []wire.Scope{wire.ScopeReset}}
	return api.Op(route, account.Service{DB: s.DB}.Unlock)
}
