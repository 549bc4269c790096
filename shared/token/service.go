// Package token issues and verifies one-time codes and rotating tokens.
//
// One record holds all that is known about a subject and purpose. The rules are
// methods of that record which take the time as an argument and touch nothing
// else. Spend and Unlock apply a rule as a step in any transaction, and each
// method of Service is a transaction of its own.
package token

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Service is the Tokens part of the API.
type Service struct{ DB *txn.DB }

// Refresh issues a token's first value, or its next.
func (s Service) Refresh(ctx context.Context, caller apikey.Caller, request wire.RefreshRequest) (wire.Token, error) {
	asked, err := parseRefresh(request)
	if err != nil {
		return wire.Token{}, err
	}
	key := asked.Name.key()
	// A version above the one that this call first saw was made during the call.
	var firstSeen *int64
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: asked}, func(tx *txn.Tx) (wire.Token, error) {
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
func (s Service) Verify(ctx context.Context, caller apikey.Caller, request wire.VerifyTokenRequest) (wire.TokenVerified, error) {
	presented, err := Present(request)
	if err != nil {
		return wire.TokenVerified{}, err
	}
	key := presented.Name.key()
	repeatable := idempotency.Request{Fields: presented}
	if !presented.Rotate {
		repeatable.Lifetime = idempotency.VerifyLifetime
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, repeatable, func(tx *txn.Tx) (wire.TokenVerified, error) {
		r, err := loadIssued(tx, key)
		if err != nil {
			return wire.TokenVerified{}, err
		}
		return verify(tx, key, r, presented)
	})
}

// Spend is the step that accepts a one-time code, and no other kind of value. If it
// refuses, the transaction must end with that error, and then commits nothing but
// the count of a wrong guess.
func Spend(tx *txn.Tx, presented Presented) (wire.TokenVerified, error) {
	key := presented.Name.key()
	r, err := loadIssued(tx, key)
	if err != nil {
		return wire.TokenVerified{}, err
	}
	if !r.isCode() {
		return wire.TokenVerified{}, problem.New(problem.Mismatch, "this purpose has a rotating token, and not a code")
	}
	return verify(tx, key, r, presented)
}

func loadIssued(tx *txn.Tx, key store.Key) (r record, err error) {
	found, err := tx.Get(key, &r)
	if err == nil && !found {
		err = problem.New(problem.NotIssued, "nothing was issued for this subject and purpose")
	}
	return r, err
}

func verify(tx *txn.Tx, key store.Key, r record, presented Presented) (wire.TokenVerified, error) {
	v := r.verify(presented, tx.Now())
	if v.changed {
		tx.Put(key, r, r.schedule())
	}
	if v.refusal != nil {
		return wire.TokenVerified{}, tx.Refuse(v.refusal, key)
	}
	if presented.Rotate {
		// Even a shared successor is remembered: a retry that came after the
		// grace would otherwise look like theft.
		tx.Touch()
	}
	return wire.TokenVerified{Valid: true, Version: v.version, Next: v.next}, nil
}

// Unlock is the step that lifts a lock and clears the count of wrong guesses. The
// codes that the lock revoked stay revoked.
func Unlock(tx *txn.Tx, subject, purpose string) error {
	key := name{Subject: subject, Purpose: purpose}.key()
	var r record
	if _, err := tx.Get(key, &r); err != nil {
		return err
	}
	if r.Lockout.Failures > 0 {
		r.Lockout = lockout.State{}
		tx.Put(key, r, r.schedule())
	}
	return nil
}
