// Package admin holds the routes that operate a deployment.
package admin

import (
	"context"
	"net/http"
	"slices"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

// Services are what the routes work on.
type Services struct {
	DB       *txn.DB
	Delivery *delivery.Service
	// Keys is this process's checker, which forgets a key as it is deleted.
	Keys *apikey.Checker
	// Connector reaches targets for a check or an audit.
	Connector target.Connector
	// VetTarget is target.Registry's Vet, and may be nil.
	VetTarget func(ctx context.Context, settings wire.TargetSettings) error
}

// Routes returns the routes of the admin function. The console is not JSON, so
// console.Mount adds it to the handler.
func Routes(s Services) []api.Route {
	// API Gateway sends this function whatever it cannot route, so a wrong method
	// on another function's path is answered here.
	return append(ownRoutes(s), api.Elsewhere(otherRoutes())...)
}

func ownRoutes(s Services) []api.Route {
	return slices.Concat(taskRoutes(s), targetRoutes(s), sourceRoutes(s), keyRoutes(s), []api.Route{
		unlockRoute(s),
		openAPIRoute(),
		api.Op(api.Route{Pattern: "GET /healthz", Summary: "Say that this node serves", Public: true},
			func(context.Context, apikey.Caller, wire.Empty) (wire.Health, error) {
				return wire.Health{Status: "ok"}, nil
			}),
	})
}

// named is api.Op for a route about the one thing that its path names.
func named[In, Out any](route api.Route, wildcard string, handle func(ctx context.Context, caller apikey.Caller, name string, in In) (Out, error)) api.Route {
	return api.Call(route, func(r *http.Request, in In) (Out, error) {
		api.About(r.Context(), r.PathValue(wildcard))
		return handle(r.Context(), api.CallerOf(r), r.PathValue(wildcard), in)
	})
}

func deleteRoute(pattern, summary string, remove func(ctx context.Context, name string) error) api.Route {
	return named(api.Route{Pattern: pattern, Summary: summary}, "name", func(ctx context.Context, _ apikey.Caller, name string, _ wire.Empty) (wire.Empty, error) {
		return wire.Empty{}, remove(ctx, name)
	})
}

func listRoute[Out any](pattern, summary string, list func(context.Context) (Out, error)) api.Route {
	return api.Op(api.Route{Pattern: pattern, Summary: summary}, func(ctx context.Context, _ apikey.Caller, _ wire.Empty) (Out, error) { return list(ctx) })
}

func anyCaller[In, Out any](handle func(context.Context, string, In) (Out, error)) func(context.Context, apikey.Caller, string, In) (Out, error) {
	return func(ctx context.Context, _ apikey.Caller, name string, in In) (Out, error) {
		return handle(ctx, name, in)
	}
}
