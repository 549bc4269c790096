package password

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// ImportBatch is Import for several users in one commit. A refusal is the result of its
// user alone, and a fault fails them all.
func (s *Service) ImportBatch(ctx context.Context, caller apikey.Caller, request wire.ImportPasswordsRequest) (wire.PasswordsImported, error) {
	var none wire.PasswordsImported
	if err := field.Check(&request); err != nil {
		return none, err
	}
	users := request.Users
	invalid := make([]error, len(users))
	var ids []string
	for i := range users {
		if invalid[i] = checkImport(&users[i]); invalid[i] == nil && !slices.Contains(ids, users[i].UserID) {
			ids = append(ids, users[i].UserID)
		}
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, s.repeatableBatch(users, ids), func(tx *txn.Tx) (wire.PasswordsImported, error) {
		if err := fetchAccounts(tx, ids); err != nil {
			return none, err
		}
		results := make([]wire.ImportResult, len(users))
		for i, user := range users {
			err := invalid[i]
			if err == nil {
				results[i].Version, err = s.importOrName(tx, caller, user)
			}
			if refusal, ok := errors.AsType[*problem.Error](err); ok && refusal.Code != problem.Unavailable {
				results[i] = wire.ImportResult{Code: refusal.Code, Detail: refusal.Detail}
			} else if err != nil {
				return none, err
			}
		}
		return wire.PasswordsImported{Results: results}, nil
	})
}

// repeatableBatch keeps the hashes out of the fingerprint, as Import does. One slow hash stands for them all.
func (s *Service) repeatableBatch(users []wire.ImportPasswordRequest, ids []string) idempotency.Request {
	fields, hashes := slices.Clone(users), make([]string, len(users))
	for i := range fields {
		hashes[i], fields[i].Hash = fields[i].Hash, ""
	}
	return idempotency.Request{Fields: fields, Secrets: Secrets{s.Plaintext(store.Digest(hashes...))}, Guard: accountstate.UntilAnyErased(ids)}
}

// fetchAccounts makes one round trip of the read with which each importUser begins.
func fetchAccounts(tx *txn.Tx, ids []string) error {
	keys := make([]store.Key, 0, 2*len(ids))
	for _, id := range ids {
		keys = append(keys, lockoutKey(id), accountstate.Key(id))
	}
	return tx.Fetch(keys...)
}

func (s *Service) importOrName(tx *txn.Tx, caller apikey.Caller, user wire.ImportPasswordRequest) (version int64, err error) {
	version, unnamed, err := s.importUser(tx, caller, user)
	if unnamed {
		tx.Fail(name(tx, user.UserID))
	}
	return version, err
}
