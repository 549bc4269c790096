package admin

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/api/authenticators"
	"github.com/lockstep/lockstep/shared/api/deltas"
	"github.com/lockstep/lockstep/shared/api/openapi"
	"github.com/lockstep/lockstep/shared/api/passwords"
	"github.com/lockstep/lockstep/shared/api/tokenrefresh"
	"github.com/lockstep/lockstep/shared/api/tokenverify"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/token"
)

const openAPIPattern = "GET /openapi.json"

// Catalogue returns every route of every function, to be read and not served.
func Catalogue() []api.Route { return append(otherRoutes(), ownRoutes(Services{})...) }

func otherRoutes() []api.Route {
	return slices.Concat(
		tokenrefresh.Routes(token.Service{}), tokenverify.Routes(token.Service{}), authenticators.Routes(authenticator.Service{}),
		passwords.Routes(nil), deltas.Routes(source.Registry{}, nil),
	)
}

func openAPIRoute() api.Route {
	document := sync.OnceValues(func() ([]byte, error) {
		return openapi.Describe(slices.DeleteFunc(Catalogue(), func(r api.Route) bool { return r.Pattern == openAPIPattern }))
	})
	return api.Op(api.Route{Pattern: openAPIPattern, Summary: "Describe the API", Public: true},
		func(context.Context, apikey.Caller, wire.Empty) (jsontext.Value, error) { return document() })
}
