package authenticator

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// call is what a rule is about to work on.
type call struct {
	tx      *txn.Tx
	subject string
	account accountstate.State
	record  *record
}

// A permit refuses a call that the state of the subject's account does not allow.
type permit func(call) error

func always(call) error { return nil }

// adding permits a new credential. The commit depends on the account's state, or a slow
// call could land after an erase, and leave its secret to the next owner of the ID.
func adding(c call) error {
	c.tx.Depend(accountstate.Key(c.subject))
	return c.account.CheckActive()
}

// importing is adding for a secret that came from elsewhere.
func importing(d device) permit {
	return func(c call) error {
		err := adding(c)
		if err == nil && slices.Contains(c.account.Erased.Authenticators, d.fingerprint()) {
			return accountstate.ErrErased("secret")
		}
		return err
	}
}

// guessing permits a check of a code.
func guessing(c call) error {
	switch {
	case c.account.Disabled():
		return problem.New(problem.Revoked, "the account is disabled")
	case c.account.Suspended && c.record.holdsAny(c.tx.Now()):
		return problem.New(problem.Revoked, "the password was disabled, so authenticators are refused until there is a new one")
	}
	return nil
}

func (r *record) holdsAny(now time.Time) bool {
	return len(r.devices(now)) > 0 || r.Recovery.left() > 0
}

// Locks returns the subject's running lock, if any, and reports whether it has an authenticator or a recovery code.
func Locks(tx *txn.Tx, subject string) (locks []wire.Lock, held bool, err error) {
	var r record
	_, err = tx.Get(keyOf(subject), &r)
	return r.Lockout.Running(wire.AuthenticatorLock, "", tx.Now()), r.holdsAny(tx.Now()), err
}

// Unlock is the step that lifts a lock and clears the count of wrong guesses, and reports whether there was either.
func Unlock(tx *txn.Tx, subject string) (bool, error) {
	var r record
	if _, err := tx.Get(keyOf(subject), &r); err != nil || !r.Lockout.Counting(tx.Now()) {
		return false, err
	}
	r.Lockout = lockout.State{}
	tx.Put(keyOf(subject), r, r.schedule(tx.Now()))
	return true, nil
}

// Erase is the step that deletes all that a subject has. Its account must be disabled. It returns
// the fingerprints of the active secrets, so that an old file can't give them to the ID's next owner.
func Erase(tx *txn.Tx, subject string) (fingerprints []string, err error) {
	var r record
	_, err = tx.Get(keyOf(subject), &r)
	tx.Delete(keyOf(subject))
	for _, d := range r.Active {
		fingerprints = append(fingerprints, d.fingerprint())
	}
	return fingerprints, err
}
