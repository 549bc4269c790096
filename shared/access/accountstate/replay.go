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
func UntilErased(id string) idempotency.Guard { return guard{id: id} }

// UntilDisabled guards an answer that accepts a credential, whose replay is as good as a
// login. After a disable, the replay is refused with code.
func UntilDisabled(id string, code problem.Code) idempotency.Guard {
	return guard{id: id, afterDisable: code}
}

type guard struct {
	id           string
	afterDisable problem.Code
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
	case stamp < s.DisabledEpoch && g.afterDisable != "":
		return problem.New(g.afterDisable, "the credential was disabled after this Idempotency-Key was first used")
	}
	return nil
}
