// Command authenticator is the function that serves TOTP, HOTP and recovery codes.
package main

import (
	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/api/authenticators"
	"github.com/lockstep/lockstep/shared/authenticator"
)

func main() {
	lambdaenv.ServeRoutes(func(env *lambdaenv.Env) []api.Binding {
		return authenticators.Routes(authenticator.Service{DB: env.DB})
	})
}
