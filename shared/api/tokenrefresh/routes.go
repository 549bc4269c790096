// Package tokenrefresh holds the routes that issue and revoke tokens.
package tokenrefresh

import (
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/token"
)

// Routes returns the routes of the token-refresh function.
func Routes(tokens token.Service) []api.Route {
	scopes := []wire.Scope{wire.ScopeTokens}
	return []api.Route{
		api.Op(api.Route{Pattern: "POST /v1/tokens/refresh", Summary: "Issue a token's first value, or its next", Scopes: scopes}, tokens.Refresh),
		api.Op(api.Route{Pattern: "POST /v1/tokens/revoke", Summary: "End the values of one purpose, or of all", Scopes: scopes}, tokens.Revoke),
	}
}
