// Command admin is the function that serves the operator's routes and the console.
package main

import (
	"context"
	"net/http"

	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/functions/internal/lambdaenv/syncenv"
	"github.com/lockstep/lockstep/shared/api/admin"
	"github.com/lockstep/lockstep/shared/api/console"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/pool"
)

func main() { lambdaenv.ServeAdmin(setup) }

func setup(ctx context.Context, env *lambdaenv.Env) (http.Handler, error) {
	deliveries, err := syncenv.Delivery(env)
	if err != nil {
		return nil, err
	}
	// No other function may change a target, so from here on release 1 changes none.
	if err := (target.Registry{DB: env.DB}).Stamp(ctx); err != nil {
		env.Log.WarnContext(ctx, "the list of targets was not stamped, so each password change may read it", "error", err.Error())
	}
	targets := pool.New(pool.Options{RefuseLocal: lambdaenv.RefuseLocal()})
	services := admin.Services{DB: env.DB, Delivery: deliveries, Hasher: hash.New(), Keys: env.Keys, Connector: targets, RefuseLocal: lambdaenv.RefuseLocal()}
	handler := env.Server().Handler(admin.Routes(services)...)
	console.Mount(handler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer targets.Disconnect() // Lambda freezes the process next, and its idle timers with it.
		handler.ServeHTTP(w, r)
	}), nil
}
