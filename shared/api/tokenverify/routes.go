// Package tokenverify holds the route that verifies tokens.
package tokenverify

import (
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/token"
)

// Routes returns the routes of the token-verify function.
func Routes(tokens token.Service) []api.Route {
	return []api.Route{
		api.Op(api.Route{
			Pattern:  "POST /v1/tokens/verify",
			Summary:  "Check a value: spend a code, or accept and optionally rotate a rotating token",
			Scopes:   []wire.Scope{wire.ScopeTokens},
			Verifies: true,
		}, tokens.Verify),
	}
}
