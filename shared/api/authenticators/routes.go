// Package authenticators holds the routes for TOTP, HOTP and recovery codes.
package authenticators

import (
	"net/http"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// Routes returns the routes of the authenticator function.
func Routes(service authenticator.Service) []api.Route {
	return []api.Route{
		api.Op(route("enroll", http.StatusCreated, "Make an authenticator, inactive until it is confirmed"), service.Enroll),
		api.Op(api.Verifying(route("confirm", http.StatusOK, "Activate an enrolment with its first code")), service.Confirm),
		api.Op(route("import", http.StatusCreated, "Add an authenticator from another product"), service.Import),
		api.Op(api.Verifying(route("verify", http.StatusOK, "Check and spend an authenticator's code or a recovery code")), service.Verify),
		api.Op(api.Verifying(route("resync", http.StatusOK, "Find an authenticator's clock or counter from two codes in a row")), service.Resync),
		api.Op(route("recovery-codes", http.StatusCreated, "Replace a subject's recovery codes"), service.RecoveryCodes),
		api.Op(route("list", http.StatusOK, "List a subject's authenticators"), service.List),
		api.Op(route("remove", http.StatusOK, "Remove an authenticator, and with the last one the recovery codes"), service.Remove),
	}
}

func route(name string, status int, summary string) api.Route {
	return api.Route{
		Pattern: "POST /v1/authenticators/" + name, Status: status, Summary: summary,
		Scopes: []wire.Scope{wire.ScopeAuthenticators},
	}
}
