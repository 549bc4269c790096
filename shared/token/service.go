// Package token issues and verifies one-time codes and rotating tokens.
//
// One record holds all that is known about a subject and purpose. The rules are
// methods of that record which take the time as an argument and touch nothing
// else; Service reads the record, applies a rule and commits the result.
package token

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Service is the Tokens part of the API.
type Service struct{ DB *txn.DB }

// Refresh issues a token's first value, or its next.
func (s Service) Refresh(ctx context.Context, request wire.RefreshRequest) (wire.Token, error) {
	asked, err := parseRefresh(request)
	if err != nil {
		return wire.Token{}, err
	}
	key := asked.Name.key()
	// A version above the one that this call first saw was made during the call.
	var firstSeen *int64
	return idempotency.Run(ctx, s.DB, idempotency.Request{Fields: asked}, func(tx *txn.Tx) (wire.Token, error) {
		var r record
		found, err := tx.Get(key, &r)
		if err != nil {
			return wire.Token{}, err
		}
		if firstSeen == nil {
			firstSeen = new(r.Version)
		}
		if !found {
			r.Seed = newSeed()
		}
		now := tx.Now()
		if r.Version > *firstSeen && r.satisfies(asked, now) {
			tx.Touch()
			return r.current(), nil
		}
		if err := r.refresh(asked, now); err != nil {
			return wire.Token{}, err
		}
		tx.Put(key, r, r.schedule())
		return r.current(), nil
	})
}

// Verify checks a value. It spends a code, and with Rotate it replaces a
// rotating value.
func (s Service) Verify(ctx context.Context, request wire.VerifyTokenRequest) (wire.TokenVerified, error) {
	shown, err := parseVerify(request)
	if err != nil {
		return wire.TokenVerified{}, err
	}
	key := shown.Name.key()
	repeatable := idempotency.Request{Fields: shown}
	if !shown.Rotate {
		repeatable.Lifetime = idempotency.VerifyLifetime
	}
	return idempotency.Run(ctx, s.DB, repeatable, func(tx *txn.Tx) (wire.TokenVerified, error) {
		var r record
		found, err := tx.Get(key, &r)
		if err != nil {
			return wire.TokenVerified{}, err
		}
		if !found {
			return wire.TokenVerified{}, problem.New(problem.NotIssued, "nothing was issued for this subject and purpose")
		}
		v := r.verify(shown, tx.Now())
		if v.changed {
			tx.Put(key, r, r.schedule())
		}
		if v.refusal != nil {
			return wire.TokenVerified{}, tx.Refuse(v.refusal)
		}
		if shown.Rotate {
			// Even a shared successor is remembered: a retry that came after the
			// grace would otherwise look like theft.
			tx.Touch()
		}
		return wire.TokenVerified{Valid: true, Version: v.version, Next: v.next}, nil
	})
}

// Unlock lifts a lock and clears the count of wrong guesses. The codes that the
// lock revoked stay revoked.
func (s Service) Unlock(ctx context.Context, request wire.UnlockRequest) (wire.Empty, error) {
	n, err := parseName(request.Subject, request.Purpose)
	if err != nil {
		return wire.Empty{}, err
	}
	request.Subject, request.Purpose = n.Subject, &n.Purpose
	return idempotency.Run(ctx, s.DB, idempotency.Request{Fields: request}, func(tx *txn.Tx) (wire.Empty, error) {
		var r record
		if _, err := tx.Get(n.key(), &r); err != nil {
			return wire.Empty{}, err
		}
		tx.Touch() // A late repeat must not clear the guesses made since.
		if r.Lockout.Failures > 0 {
			r.Lockout = lockout.State{}
			tx.Put(n.key(), r, r.schedule())
		}
		return wire.Empty{}, nil
	})
}
