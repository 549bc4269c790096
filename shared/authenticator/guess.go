package authenticator

import (
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// The rules in this file check a guess. Each takes codes that field.Code has normalised.

func (r *record) verify(typed string, now time.Time) (wire.AuthenticatorVerified, error) {
	var none wire.AuthenticatorVerified
	// A recovery code is too long to guess, so a timed lock need not stop it.
	// Otherwise someone else's guesses could keep the owner out.
	recovery := r.Recovery.find(typed)
	if recovery != nil && !recovery.Spent && !r.Lockout.Endless() {
		recovery.Spent, r.Lockout = true, lockout.State{}
		return wire.AuthenticatorVerified{Valid: true, Type: wire.TypeRecovery}, nil
	}
	if err := r.Lockout.Check(now); err != nil {
		return none, err
	}
	if recovery != nil || slices.ContainsFunc(r.Active, func(d device) bool { return d.lastAccepted(typed) }) {
		return none, used()
	}
	if len(r.Active) == 0 {
		return none, problem.New(problem.NotIssued, "the subject has no active authenticator")
	}
	for i := range r.Active {
		if d := &r.Active[i]; d.accept(typed, now) {
			r.Lockout = lockout.State{}
			return wire.AuthenticatorVerified{Valid: true, Type: d.Type, ID: d.ID}, nil
		}
	}
	return none, r.countWrongGuess(now, "the code is wrong, or older than one that was accepted")
}

func (r *record) confirm(id, typed string, now time.Time) error {
	if err := r.Lockout.Check(now); err != nil {
		return err
	}
	d, err := r.find(id)
	switch {
	case err != nil:
		return err
	case d.lastAccepted(typed):
		return used()
	case d != r.Pending:
		return problem.New(problem.InvalidState, "the authenticator is already active")
	case d.lapsed(now):
		return problem.New(problem.Expired, "the enrolment was not confirmed within 15 minutes; enroll again")
	case !d.accept(typed, now):
		return r.countWrongGuess(now, "the code is wrong; check the clock of the device")
	}
	r.Active, r.Pending, r.Lockout = append(r.Active, *d), nil, lockout.State{}
	return nil
}

func (r *record) resync(id, first, second string, now time.Time) error {
	if err := r.Lockout.Check(now); err != nil {
		return err
	}
	d, err := r.find(id)
	switch {
	case err != nil:
		return err
	case d == r.Pending:
		return problem.New(problem.InvalidState, "the authenticator is not confirmed yet")
	case !d.resync(first, second, now):
		return r.countWrongGuess(now, "the values are not two unused codes in a row within reach")
	}
	r.Lockout = lockout.State{}
	return nil
}

func used() error { return problem.New(problem.Used, "the code has been used") }

func (r *record) countWrongGuess(now time.Time, detail string) error {
	wrong := problem.New(problem.Mismatch, "%s", detail)
	wrong.AttemptsLeft = new(r.Lockout.Fail(now, lockout.DefaultMaxAttempts))
	return wrong
}

// countedGuess recognises the one refusal that changes the record.
func countedGuess(err error) (*problem.Error, bool) {
	refusal, ok := errors.AsType[*problem.Error](err)
	return refusal, ok && refusal.Code == problem.Mismatch
}
