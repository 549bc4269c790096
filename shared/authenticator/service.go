// Package authenticator keeps the state that stops TOTP, HOTP and recovery
// codes from being replayed or guessed.
//
// One record holds a subject's authenticators, recovery codes and lockout, so a
// guess is checked, counted and spent in one commit. The rules are methods of
// that record which take the time as an argument and touch nothing else.
package authenticator

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Service is the Authenticators part of the API.
type Service struct{ DB *txn.DB }

// Enroll makes an authenticator that stays inactive until Confirm.
func (s Service) Enroll(ctx context.Context, caller apikey.Caller, request wire.EnrollRequest) (wire.Enrollment, error) {
	d, err := parseEnroll(&request)
	if err != nil {
		return wire.Enrollment{}, err
	}
	d.ID, d.Secret = newID(), randomBytes(newSecretBytes)
	uri := d.uri()
	qr, err := qrPNG(uri)
	if err != nil {
		return wire.Enrollment{}, err
	}
	return change(ctx, s.DB, caller, request.Subject, request, adding, func(r *record, now time.Time) (wire.Enrollment, error) {
		lapses, err := r.enroll(d, now)
		return wire.Enrollment{ID: d.ID, Secret: d.secretText(), URI: uri, QRPNG: qr, ExpiresAt: lapses}, err
	})
}

// Confirm activates an enrolment, and spends the code that proves it.
func (s Service) Confirm(ctx context.Context, caller apikey.Caller, request wire.ConfirmRequest) (wire.Empty, error) {
	if err := field.Check(&request); err != nil {
		return wire.Empty{}, err
	}
	return change(ctx, s.DB, caller, request.Subject, request, guessing, func(r *record, now time.Time) (wire.Empty, error) {
		return wire.Empty{}, r.confirm(request.ID, field.Code(request.Value), now)
	})
}

// Import adds an authenticator from another product, active at once.
func (s Service) Import(ctx context.Context, caller apikey.Caller, request wire.ImportAuthenticatorRequest) (wire.AuthenticatorImported, error) {
	d, err := parseImport(&request)
	if err != nil {
		return wire.AuthenticatorImported{}, err
	}
	d.ID = newID()
	return change(ctx, s.DB, caller, request.Subject, request, importing(d), func(r *record, now time.Time) (wire.AuthenticatorImported, error) {
		return wire.AuthenticatorImported{ID: d.ID}, r.add(d, now)
	})
}

// CheckImport returns the invalid_request that Import would, without a store.
// It cannot tell whether the subject has the secret already, or has room for it.
func CheckImport(request wire.ImportAuthenticatorRequest) error {
	_, err := parseImport(&request)
	return err
}

// Verify checks a code against the active authenticators and the recovery
// codes, and spends it.
func (s Service) Verify(ctx context.Context, caller apikey.Caller, request wire.VerifyAuthenticatorRequest) (wire.AuthenticatorVerified, error) {
	if err := field.Check(&request); err != nil {
		return wire.AuthenticatorVerified{}, err
	}
	repeatable := idempotency.Request{Fields: request, Lifetime: idempotency.VerifyLifetime, Guard: accountstate.UntilDisabled(request.Subject, problem.Revoked)}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, repeatable, func(tx *txn.Tx) (wire.AuthenticatorVerified, error) {
		return Spend(tx, request.Subject, request.Value)
	})
}

// Spend is Verify as a step, for a subject that has been validated. If it refuses,
// the transaction must end with that error, and then commits nothing but the count
// of a wrong guess.
func Spend(tx *txn.Tx, subject, value string) (wire.AuthenticatorVerified, error) {
	return apply(tx, subject, guessing, func(r *record, now time.Time) (wire.AuthenticatorVerified, error) {
		return r.verify(field.Code(value), now)
	})
}

// Resync finds an authenticator's clock or counter from two codes in a row.
func (s Service) Resync(ctx context.Context, caller apikey.Caller, request wire.ResyncRequest) (wire.Empty, error) {
	if err := field.Check(&request); err != nil {
		return wire.Empty{}, err
	}
	return change(ctx, s.DB, caller, request.Subject, request, guessing, func(r *record, now time.Time) (wire.Empty, error) {
		return wire.Empty{}, r.resync(request.ID, field.Code(request.Values[0]), field.Code(request.Values[1]), now)
	})
}

// RecoveryCodes replaces the subject's recovery codes with a new set.
func (s Service) RecoveryCodes(ctx context.Context, caller apikey.Caller, request wire.SubjectRequest) (wire.RecoveryCodes, error) {
	if err := field.Check(&request); err != nil {
		return wire.RecoveryCodes{}, err
	}
	set, codes := newRecoverySet()
	return change(ctx, s.DB, caller, request.Subject, request, adding, func(r *record, _ time.Time) (wire.RecoveryCodes, error) {
		r.Recovery = set
		return wire.RecoveryCodes{Codes: codes}, nil
	})
}

// List describes the subject's authenticators, without secrets.
func (s Service) List(ctx context.Context, caller apikey.Caller, request wire.SubjectRequest) (wire.AuthenticatorList, error) {
	if err := field.Check(&request); err != nil {
		return wire.AuthenticatorList{}, err
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request}, func(tx *txn.Tx) (wire.AuthenticatorList, error) {
		var r record
		_, err := tx.Get(keyOf(request.Subject), &r)
		return r.list(tx.Now()), err
	})
}

// Remove removes an authenticator, and with the last one the recovery codes.
func (s Service) Remove(ctx context.Context, caller apikey.Caller, request wire.RemoveAuthenticatorRequest) (wire.Empty, error) {
	if err := field.Check(&request); err != nil {
		return wire.Empty{}, err
	}
	return change(ctx, s.DB, caller, request.Subject, request, always, func(r *record, _ time.Time) (wire.Empty, error) {
		return wire.Empty{}, r.remove(request.ID)
	})
}

// change is a transaction whose only step is apply.
func change[A any](ctx context.Context, db *txn.DB, caller apikey.Caller, subject string, request any, allowed permit, rule func(*record, time.Time) (A, error)) (A, error) {
	repeatable := idempotency.Request{Fields: request, Guard: accountstate.UntilErased(subject)}
	return idempotency.Run(ctx, db, caller.Idempotency, repeatable, func(tx *txn.Tx) (A, error) { return apply(tx, subject, allowed, rule) })
}

// apply runs a rule on a subject's record, if the account allows it. It writes the record
// if the rule succeeds or counts a wrong guess.
func apply[A any](tx *txn.Tx, subject string, allowed permit, rule func(*record, time.Time) (A, error)) (A, error) {
	var (
		r    record
		none A
	)
	key := keyOf(subject)
	account, err := accountstate.GetWith(tx, subject, key)
	if err != nil {
		return none, err
	}
	if _, err := tx.Get(key, &r); err != nil {
		return none, err
	}
	if err := allowed(call{tx: tx, subject: subject, account: account, record: &r}); err != nil {
		return none, err
	}
	now := tx.Now()
	answer, err := rule(&r, now)
	if err == nil {
		tx.Put(key, r, r.schedule(now))
		return answer, nil
	}
	if wrong, counted := countedGuess(err); counted {
		tx.Put(key, r, r.schedule(now))
		return none, tx.Refuse(wrong, key)
	}
	return none, err
}

func newID() string { return "auth_" + rand.Text() }

func randomBytes(size int) []byte {
	random := make([]byte, size)
	rand.Read(random)
	return random
}
