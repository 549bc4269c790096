package token

import (
	"cmp"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// ties are what a token's last refresh read from its account. They let one write to the
// account's state end the token. A rotation keeps them.
type ties struct {
	// Stamped is false if release 1 wrote the record last, since it drops what it doesn't know.
	Stamped bool  `json:"stamped,omitzero"`
	Epoch   int64 `json:"epoch,omitzero"`
	// Password is the first version of the password that values were issued for, or zero.
	Password int64 `json:"password,omitzero"`
	// PasswordThrough is the last such value, if a refresh without a password has followed.
	PasswordThrough int64 `json:"passwordThrough,omitzero"`
}

// loaded is a token as its account leaves it.
type loaded struct {
	record
	key     store.Key
	account accountstate.State
	found   bool
}

// load reads a token and its account in one round trip.
func load(tx *txn.Tx, n name) (*loaded, error) {
	key := n.key()
	account, err := accountstate.GetWith(tx, n.Subject, key)
	if err != nil {
		return nil, err
	}
	t, err := loadUnder(tx, key, account)
	t.Purpose = n.Purpose
	return t, err
}

// loadUnder reads a token whose account's state is known.
func loadUnder(tx *txn.Tx, key store.Key, account accountstate.State) (t *loaded, err error) {
	t = &loaded{key: key, account: account}
	t.record, t.found, err = read(tx, key, account)
	if t.Ties.Epoch < account.Erased.Epoch {
		t.record, t.found = record{}, false // A refresh that overlapped the erase has left it.
	}
	t.obey(key, account, tx.Now())
	return t, err
}

// read returns a token's record, with a stamp even if release 1 has dropped it.
func read(tx *txn.Tx, key store.Key, account accountstate.State) (r record, found bool, err error) {
	found, err = tx.Get(key, &r)
	if !r.Ties.Stamped {
		r.Ties = ties{Stamped: true, Epoch: account.SweptEpoch}
	}
	return r, found, err
}

// obey revokes the values that the account's state has ended, and reports whether that changed the record.
func (r *record) obey(key store.Key, account accountstate.State, now time.Time) bool {
	switch {
	case r.Ties.Epoch < account.OldestLive(key.Sort):
		return r.revoke(now)
	case r.Ties.Password != 0 && r.Ties.Password < account.Password.From:
		return r.revokeThrough(cmp.Or(r.Ties.PasswordThrough, r.Version), now)
	}
	return false
}

func (t *loaded) save(tx *txn.Tx) { tx.Put(t.key, t.record, t.schedule()) }

// errStaleAccount makes a refresh start again, since its stamp would end values that are live.
var errStaleAccount = fmt.Errorf("the token is newer than its account's state as that was read: %w", store.ErrConflict)

// admit refuses a refresh that the account does not allow.
func (t *loaded) admit(o options) error {
	allowed := t.account.CheckEnabled // After an erase, a code or a link can start a new account.
	if o.Kind == wire.KindRotating {
		allowed = t.account.CheckActive
	}
	switch err := allowed(); {
	case err != nil:
		return err
	case t.Ties.Epoch > t.account.Epoch:
		return errStaleAccount
	case o.PasswordVersion != 0 && !t.account.Password.Has(o.PasswordVersion):
		return problem.New(problem.VersionConflict, "passwordVersion %d is not that of the current password; log in again", o.PasswordVersion)
	}
	return nil
}

// tie stamps the value that a refresh has just made.
func (t *loaded) tie() {
	t.Ties.Stamped, t.Ties.Epoch = true, t.account.Epoch
	switch {
	case t.Options.PasswordVersion != 0:
		t.Ties.Password, t.Ties.PasswordThrough = t.account.Password.From, 0
	case t.Ties.Password != 0 && t.Ties.PasswordThrough == 0:
		t.Ties.PasswordThrough = t.Version - 1
	}
}
