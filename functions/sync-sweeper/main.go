// Command sync-sweeper is the function that runs every minute to fail overdue tasks, send lost
// messages again, count the open failures, finish erases and list the users of release 1.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/functions/internal/lambdaenv/syncenv"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
)

// backfillTime is the backfill's share of a run. It goes first, since a sweep uses what time is left.
const backfillTime = 10 * time.Second

func main() {
	lambdaenv.Serve(func(env *lambdaenv.Env) (lambdaenv.Handler[wire.Empty, wire.Empty], error) {
		deliveries, err := syncenv.Delivery(env)
		accounts := account.Service{DB: env.DB, Passwords: &password.Service{DB: env.DB, Delivery: deliveries}}
		return func(ctx context.Context, _ wire.Empty) (wire.Empty, error) {
			backfill, cancel := context.WithTimeout(ctx, 2*backfillTime)
			defer cancel()
			return wire.Empty{}, errors.Join(accounts.BackfillFor(backfill, env.Table, backfillTime), accounts.Sweep(ctx))
		}, err
	})
}
