// Package passwords holds the routes that set and check passwords.
package passwords

import (
	"net/http"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
)

// Routes returns the routes of the password function.
func Routes(passwords *password.Service) []api.Route {
	route := func(name string, status int, summary string, scopes ...wire.Scope) api.Route {
		return api.Route{Pattern: "POST /v1/passwords/" + name, Status: status, Summary: summary, Scopes: scopes}
	}
	return []api.Route{
		api.Op(route("reset", http.StatusAccepted, "Set a password without the old one", wire.ScopeReset), passwords.Reset),
		api.Op(api.Verifying(route("change", http.StatusAccepted, "Change a password, given the old one", wire.ScopePasswords)), passwords.Change),
		api.Op(route("disable", http.StatusAccepted, "Set a password that nobody knows", wire.ScopeReset), passwords.Disable),
		api.Op(api.Verifying(route("verify", http.StatusOK, "Check a password", wire.ScopePasswords)), passwords.Verify),
		api.Op(route("status", http.StatusOK, "Show a user's version, targets, task and history", wire.ScopePasswords, wire.ScopeReset), passwords.Status),
		api.Op(route("import", http.StatusCreated, "Create a user from a hash made elsewhere"), passwords.Import),
		api.Op(route("delete", http.StatusOK, "Erase a user's hashes on this node"), passwords.Delete),
	}
}
