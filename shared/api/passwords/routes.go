// Package passwords holds the routes that set and check passwords.
package passwords

import (
	"context"
	"net/http"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
)

// Routes returns the routes of the password function.
func Routes(sync *passwordsync.Service) []api.Route {
	route := func(name string, status int, summary string, scopes ...wire.Scope) api.Route {
		return api.Route{Pattern: "POST /v1/passwords/" + name, Status: status, Summary: summary, Scopes: scopes}
	}
	return []api.Route{
		api.Op(route("reset", http.StatusAccepted, "Set a password without the old one", wire.ScopeReset), byKey(sync.Reset)),
		api.Op(api.Verifying(route("change", http.StatusAccepted, "Change a password, given the old one", wire.ScopePasswords)), byKey(sync.Change)),
		api.Op(route("disable", http.StatusAccepted, "Set a password that nobody knows", wire.ScopeReset), byKey(sync.Disable)),
		api.Op(api.Verifying(route("verify", http.StatusOK, "Check a password", wire.ScopePasswords)), sync.Verify),
		api.Op(route("status", http.StatusOK, "Show a user's version, targets, task and history", wire.ScopePasswords, wire.ScopeReset), sync.Status),
		api.Op(route("import", http.StatusCreated, "Create a user from a hash made elsewhere"), byKey(sync.Import)),
		api.Op(route("delete", http.StatusOK, "Erase a user's hashes on this node"), sync.Delete),
	}
}

// byKey tells a change which API key made it, for the user's history.
func byKey[In, Out any](change func(ctx context.Context, by string, request In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, request In) (Out, error) { return change(ctx, api.KeyName(ctx), request) }
}
