// Package passwords binds the routes that set and check passwords.
package passwords

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/account/reset"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/terminal"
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
		api.Bind(route.EditUserTargets, s.EditTargets),
		api.Bind(route.ImportPassword, s.Import),
		api.BindImports(route.ImportPasswords, s.ImportBatch),
		api.Bind(route.DeletePassword, s.Delete),
	)
}

// SyncRoutes are those of the password-sync function.
func SyncRoutes(s *password.Service) []api.Binding {
	terminals := terminal.Server{Passwords: s}
	return api.Function(route.PasswordSyncFunction,
		api.BindSigned(route.SendDelta, decodeDelta, source.Registry{DB: s.DB}.Authenticate, s.Receive),
		api.BindSigned(route.JoinTerminal, decodeFromTerminal[wire.JoinRequest], terminals.AuthenticateCode, terminals.Join),
		api.BindSigned(route.PollTerminal, decodeFromTerminal[wire.Poll], terminals.Authenticate, terminals.Poll),
	)
}

// decodeFromTerminal lets unknown fields pass, as decodeDelta does.
func decodeFromTerminal[In any](_ terminal.Caller, body []byte) (in In, err error) {
	err = api.Decode(body, &in)
	return in, err
}

// decodeDelta lets unknown fields pass, so that a newer node can send to an older one. From a source
// that is no peer, the fields of peers are unknown ones, whatever they hold.
func decodeDelta(from wire.Source, body []byte) (wire.Delta, error) {
	var plain struct {
		wire.Delta
		Verifiers jsontext.Value `json:"verifiers"`
		Disabled  jsontext.Value `json:"disabled"`
		Disables  jsontext.Value `json:"disables"`
	}
	var err error
	if from.Peer {
		err = api.Decode(body, &plain.Delta)
	} else {
		err = api.Decode(body, &plain)
	}
	return plain.Delta, err
}
