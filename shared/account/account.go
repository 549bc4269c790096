// Package account holds what spans one user's tokens, authenticators and password.
// Each of its routes is one transaction, made of those packages' steps.
package account

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/token"
)

// Service is the part of the API that is about more than one kind of credential.
type Service struct{ DB *txn.DB }

// Unlock lifts a lock and clears its count of wrong guesses.
func (s Service) Unlock(ctx context.Context, caller apikey.Caller, request wire.UnlockRequest) (wire.Empty, error) {
	if err := field.Check(&request); err != nil {
		return wire.Empty{}, err
	}
	if request.Kind == "token" {
		request.Purpose = new(field.Or(request.Purpose, wire.DefaultPurpose))
	} else if request.Purpose != nil {
		return wire.Empty{}, problem.Invalid("purpose", "is for tokens only")
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request}, func(tx *txn.Tx) (wire.Empty, error) {
		tx.Touch() // A late repeat must not clear the guesses made since.
		switch request.Kind {
		case "token":
			return wire.Empty{}, token.Unlock(tx, request.Subject, *request.Purpose)
		case "authenticator":
			return wire.Empty{}, authenticator.Unlock(tx, request.Subject)
		default:
			return wire.Empty{}, password.Unlock(tx, request.Subject)
		}
	})
}
