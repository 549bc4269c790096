// Command password is the function that changes and verifies passwords. It is
// the only one that sees them in plaintext.
package main

import (
	"context"
	"net/http"

	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/functions/internal/lambdaenv/syncenv"
	"github.com/lockstep/lockstep/shared/api/passwords"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/hash"
)

func main() {
	lambdaenv.ServeHTTP(func(_ context.Context, env *lambdaenv.Env) (http.Handler, error) {
		deliveries, err := syncenv.Delivery(env)
		if err != nil {
			return nil, err
		}
		policy, err := syncenv.Policy()
		if err != nil {
			return nil, err
		}
		service := &password.Service{DB: env.DB, Delivery: deliveries, Hasher: hash.New(), Policy: policy}
		return env.Server().Handler(passwords.Routes(service)...), nil
	})
}
