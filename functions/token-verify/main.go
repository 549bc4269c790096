// Command token-verify is the function that verifies tokens.
package main

import (
	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/api/tokenverify"
	"github.com/lockstep/lockstep/shared/token"
)

func main() {
	lambdaenv.ServeRoutes(func(env *lambdaenv.Env) []api.Route {
		return tokenverify.Routes(token.Service{DB: env.DB})
	})
}
