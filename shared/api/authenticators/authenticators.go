// Package authenticators binds the routes for TOTP, HOTP and recovery codes.
package authenticators

import (
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/route"
)

// Routes are those of the authenticator function.
func Routes(s authenticator.Service) []api.Binding {
	return api.Function(route.AuthenticatorFunction,
		api.Bind(route.EnrollAuthenticator, s.Enroll),
		api.Bind(route.ConfirmAuthenticator, s.Confirm),
		api.Bind(route.ImportAuthenticator, s.Import),
		api.Bind(route.VerifyAuthenticator, s.Verify),
		api.Bind(route.ResyncAuthenticator, s.Resync),
		api.Bind(route.NewRecoveryCodes, s.RecoveryCodes),
		api.Bind(route.ListAuthenticators, s.List),
		api.Bind(route.RemoveAuthenticator, s.Remove),
	)
}
