package api

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// WhoAmI is the route that tells a key its own name and scopes. Without it, a caller
// could learn its rights only by being denied, and each denial is an audit line.
func WhoAmI() Route {
	route := Route{
		Pattern: "GET /v1/whoami", Summary: "Describe the API key that is calling",
		Scopes: []wire.Scope{wire.ScopeTokens, wire.ScopeAuthenticators, wire.ScopePasswords, wire.ScopeReset},
	}
	return Op(route, func(_ context.Context, key apikey.Caller, _ wire.Empty) (wire.APIKey, error) {
		return wire.APIKey{Name: key.Name, Scopes: key.Scopes, CreatedAt: key.CreatedAt}, nil
	})
}
