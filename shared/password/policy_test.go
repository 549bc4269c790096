package password_test

import (
	"testing"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestThePolicyRefusesWhatAnyoneWouldGuessFirst(t *testing.T) {
	const id, old = "Zoë@example.org", "the old one"
	for _, text := range []string{"password", "PassWord", "paſſword", "12345678", "iloveyou", "Jennifer", "87654321", "qwertyuiop", "zzzZZZzzz", "éééééééé", "ZOE\u0308@example.org", "The Old One"} {
		simulate(t, func(t *testing.T, n *node) {
			_, err := n.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: id, NewPassword: old})
			wantCode(t, err, "")
			change := wire.ChangeRequest{UserID: id, OldPassword: old, NewPassword: text}
			_, err = n.Change(t.Context(), fixture.Caller, change)
			wantCode(t, err, problem.PasswordPolicy)
			if text != "The Old One" { // Only a change knows the old password.
				_, err = n.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: id, NewPassword: text})
				wantCode(t, err, problem.PasswordPolicy)
			}
			n.Policy.AllowCommon = true
			_, err = n.Change(t.Context(), fixture.Caller, change)
			wantCode(t, err, "")
		})
	}
}

func TestThePolicyDoesNotJudgeAnImportOrALogin(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		_, err := n.Import(t.Context(), fixture.Caller, wire.ImportPasswordRequest{UserID: user, Hash: sha("password")})
		wantCode(t, err, "")
		wantCode(t, n.login("password"), "")
	})
}
