package server

import (
	"context"
	"net/http"
	"slices"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/api/admin"
	"github.com/lockstep/lockstep/shared/api/authenticators"
	"github.com/lockstep/lockstep/shared/api/console"
	"github.com/lockstep/lockstep/shared/api/deltas"
	"github.com/lockstep/lockstep/shared/api/passwords"
	"github.com/lockstep/lockstep/shared/api/tokenrefresh"
	"github.com/lockstep/lockstep/shared/api/tokenverify"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/token"
)

// handler serves the routes that Lambda spreads over its functions.
func handler(service *password.Service, targets target.Connector) http.Handler {
	db, deliveries := service.DB, service.Delivery
	server := api.Server{Keys: apikey.NewChecker(db), Log: deliveries.Log, Metrics: deliveries.Metrics}
	mux := server.Handler(slices.Concat(
		tokenrefresh.Routes(token.Service{DB: db}),
		tokenverify.Routes(token.Service{DB: db}),
		authenticators.Routes(authenticator.Service{DB: db}),
		passwords.Routes(service),
		deltas.Routes(source.Registry{DB: db}, service),
		withClockHealth(db, admin.Routes(admin.Services{DB: db, Delivery: deliveries, Keys: server.Keys, Connector: targets})),
	)...)
	console.Mount(mux)
	return mux
}

// withClockHealth makes the health check fail while the clock is wrong, so that a
// load balancer sends callers to the other nodes.
func withClockHealth(db *txn.DB, routes []api.Route) []api.Route {
	i := slices.IndexFunc(routes, func(r api.Route) bool { return r.Pattern == "GET /healthz" })
	routes[i] = api.Op(routes[i], func(context.Context, apikey.Caller, wire.Empty) (wire.Health, error) {
		return wire.Health{Status: "ok"}, db.CheckClock()
	})
	return routes
}
