package token

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Revoke ends the values of one purpose, or of all of a subject's.
func (s Service) Revoke(ctx context.Context, caller apikey.Caller, request wire.RevokeRequest) (wire.Revocation, error) {
	switch err := field.Check(&request); {
	case err != nil:
		return wire.Revocation{}, err
	case request.All && request.Purpose != nil:
		return wire.Revocation{}, problem.Invalid("purpose", "must be left out when all is true")
	case !request.All && request.Purpose == nil:
		return wire.Revocation{}, problem.Invalid("purpose", "is required unless all is true")
	case !request.All && request.Except != nil:
		return wire.Revocation{}, problem.Invalid("except", "applies only when all is true")
	}
	var listed listing
	repeatable := idempotency.Request{Fields: request, Guard: accountstate.UntilErased(request.Subject)}
	answer, err := idempotency.Run(ctx, s.DB, caller.Idempotency, repeatable, func(tx *txn.Tx) (answer storedRevocation, err error) {
		tx.Touch() // A late repeat must not end a value issued since.
		if !request.All {
			answer.Revoked, err = revokeOne(tx, request)
			return answer, err
		}
		if answer.Revoked, err = revokeAll(tx, request); err == nil {
			listed, err = list(tx, request.Subject)
		}
		return answer, err
	})
	switch {
	case err != nil || !request.All:
	case caller.Idempotency.WasReplayed():
		s.Sweep(ctx, request.Subject) // The listing has a state that was not committed.
	default:
		s.sweep(ctx, func(context.Context) (listing, error) { return listed, nil })
	}
	return wire.Revocation(answer), err
}

// storedRevocation is a revoke's answer under an idempotency key.
type storedRevocation wire.Revocation

// UnmarshalJSON also opens the empty list that release 1 stored for a revoke of all.
func (r *storedRevocation) UnmarshalJSON(stored []byte) error {
	if string(stored) == "[]" {
		return nil
	}
	return json.Unmarshal(stored, (*wire.Revocation)(r))
}

func revokeOne(tx *txn.Tx, request wire.RevokeRequest) (live int, err error) {
	t, err := load(tx, nameOf(request.Subject, request.Purpose))
	if err != nil {
		return 0, err
	}
	if t.hasLiveValue(tx.Now()) {
		live++
	}
	if t.revoke(tx.Now()) {
		t.save(tx)
	}
	return live, nil
}

// revokeAll writes only the account's state. It reads the tokens to count them.
func revokeAll(tx *txn.Tx, request wire.RevokeRequest) (live int, err error) {
	all, err := loadAll(tx, request.Subject)
	if err != nil || len(all) == 0 { // An ID that holds nothing gets no lasting record.
		return 0, err
	}
	var except []string
	for _, purpose := range request.Except {
		except = append(except, digest(purpose))
	}
	for _, t := range all {
		if t.hasLiveValue(tx.Now()) && !slices.Contains(except, t.key.Sort) {
			live++
		}
	}
	_, err = accountstate.Edit(tx, request.Subject, func(s *accountstate.State) { s.EndTokens(except...) })
	return live, err
}
