package accountstate

import (
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// ErrReplay is the refusal of a repeated request whose account has been erased since.
func ErrReplay() error {
	return problem.New(problem.InvalidState, "the account was erased after this Idempotency-Key was first used")
}

// UntilErased guards the answer to a request about an account.
func UntilErased(id string) idempotency.Guard {
	return guard{id: id, oldest: func(State) int64 { return 0 }}
}

// UntilDisabled guards an answer that accepts a credential, whose replay is as good as a
// login. After a disable, the replay is refused with code.
func UntilDisabled(id string, code problem.Code) idempotency.Guard {
	return guard{id: id, code: code, oldest: func(s State) int64 { return s.DisabledEpoch }}
}

// UntilEnded is UntilDisabled for a token, which a revoke of all and a recover end too.
func UntilEnded(id, token string) idempotency.Guard {
	return guard{id: id, code: problem.Revoked, oldest: func(s State) int64 { return s.OldestLive(token) }}
}

// guard refuses with code an answer from before the oldest epoch.
type guard struct {
	id     string
	code   problem.Code
	oldest func(State) int64
}

func (g guard) Stamp(tx *txn.Tx) (int64, error) {
	s, err := Get(tx, g.id)
	return s.Epoch, err
}

func (g guard) Check(tx *txn.Tx, stamp int64) error {
	switch s, err := Get(tx, g.id); {
	case err != nil:
		return err
	case stamp < s.Erased.Epoch:
		return ErrReplay()
	case stamp < g.oldest(s):
		return problem.New(g.code, "the credential was ended after this Idempotency-Key was first used")
	}
	return nil
}

// UntilAnyErased is UntilErased for a request about several accounts.
func UntilAnyErased(ids []string) idempotency.Guard { return anyErased(ids) }

type anyErased []string

// Stamp adds up the epochs of the last erasures. Each only rises, so any erase raises the sum.
func (ids anyErased) Stamp(tx *txn.Tx) (sum int64, err error) {
	for _, id := range ids {
		s, err := Get(tx, id)
		if err != nil {
			return 0, err
		}
		sum += s.Erased.Epoch
	}
	return sum, nil
}

func (ids anyErased) Check(tx *txn.Tx, stamp int64) error {
	now, err := ids.Stamp(tx)
	if err == nil && stamp < now {
		return ErrReplay()
	}
	return err
}
