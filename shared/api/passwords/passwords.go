// Package passwords binds the routes that set and check passwords.
package passwords

import (
	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/account/reset"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/password"
)

// Routes are those of the password function.
func Routes(s *password.Service) []api.Binding {
	resets := reset.Service{Passwords: s}
	return api.Function(route.PasswordFunction,
		api.Bind(route.ResetPassword, s.Reset),
		api.Bind(route.ChangePassword, s.Change),
		api.Bind(route.RecoverPassword, resets.Recover),
		api.Bind(route.DisablePassword, resets.Disable),
		api.Bind(route.VerifyPassword, s.Verify),
		api.Bind(route.PasswordStatus, s.Status),
		api.Bind(route.ImportPassword, s.Import),
		api.Bind(route.DeletePassword, s.Delete),
	)
}

// SyncRoutes are those of the password-sync function.
func SyncRoutes(s *password.Service) []api.Binding {
	return api.Function(route.PasswordSyncFunction,
		api.BindSigned(route.SendDelta, source.Registry{DB: s.DB}.Authenticate, s.Receive),
	)
}
