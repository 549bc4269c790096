// Command token-refresh is the function that issues, lists and revokes tokens.
package main

import (
	"github.com/lockstep/lockstep/functions/internal/lambdaenv"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/api/tokens"
	"github.com/lockstep/lockstep/shared/token"
)

func main() {
	lambdaenv.ServeRoutes(func(env *lambdaenv.Env) []api.Binding {
		return tokens.RefreshRoutes(token.Service{DB: env.DB})
	})
}
