// Command sync-sweeper is the function that runs every minute to fail overdue
// tasks, send lost messages again and count the open failures.
package main

import (
	"context"

	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/functions/internal/lambdaenv/syncenv"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func main() {
	lambdaenv.Serve(func(env *lambdaenv.Env) (lambdaenv.Handler[wire.Empty, wire.Empty], error) {
		deliveries, err := syncenv.Delivery(env)
		return func(ctx context.Context, _ wire.Empty) (wire.Empty, error) {
			return wire.Empty{}, deliveries.Sweep(ctx)
		}, err
	})
}
