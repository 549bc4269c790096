package password

import (
	"cmp"
	"context"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Status returns a user's version, targets, latest task and history.
func (s *Service) Status(ctx context.Context, caller apikey.Caller, request wire.UserRequest) (wire.PasswordStatus, error) {
	if err := field.Check(&request); err != nil {
		return wire.PasswordStatus{}, err
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request, Guard: accountstate.UntilErased(request.UserID)}, func(tx *txn.Tx) (wire.PasswordStatus, error) {
		user, err := record.LoadExisting(tx, request.UserID)
		if err != nil {
			return wire.PasswordStatus{}, err
		}
		status := wire.PasswordStatus{Version: user.Version, Targets: user.TargetConfigs().Names()}
		for _, e := range user.Entries() {
			status.History = append(status.History, wire.HistoryEntry{
				Version: e.Version, DeltaID: e.DeltaID, At: e.At, Action: e.Action, Operator: e.Operator, TaskID: e.TaskID, Key: e.Key, Source: e.Source,
			})
		}
		latest, err := s.Delivery.Find(tx, user.TaskID)
		if latest != nil {
			status.Task = new(latest.View())
		}
		return status, err
	})
}

// Import creates a user from a hash made elsewhere. It starts no task.
func (s *Service) Import(ctx context.Context, caller apikey.Caller, request wire.ImportPasswordRequest) (wire.PasswordImported, error) {
	var none wire.PasswordImported
	if err := checkImport(&request); err != nil {
		return none, err
	}
	fields := request
	var fast Secrets
	if hash.Fast(request.Hash) {
		// The fingerprint of a fast hash would itself be a fast hash of the password.
		fast, fields.Hash = Secrets{s.Plaintext(request.Hash)}, ""
	}
	repeatable := idempotency.Request{Fields: fields, Secrets: fast, Guard: accountstate.UntilErased(request.UserID)}
	var unnamed bool
	answer, err := idempotency.Run(ctx, s.DB, caller.Idempotency, repeatable, func(tx *txn.Tx) (answer wire.PasswordImported, err error) {
		answer.Version, unnamed, err = s.importUser(tx, caller, request)
		return answer, err
	})
	if problem.CodeOf(err) == problem.Exists && unnamed {
		return none, cmp.Or(s.DB.Update(ctx, func(tx *txn.Tx) error { return name(tx, request.UserID) }), err)
	}
	return answer, err
}

func checkImport(request *wire.ImportPasswordRequest) error {
	return cmp.Or(field.Check(request), hash.CheckField("hash", request.Hash, hash.ValidateImport))
}

// importUser is the step that creates a user, and writes nothing if it refuses. unnamed marks one who exists
// and is due a call of name: release 1 kept only a digest of an imported ID, so importing the file again names its users.
func (s *Service) importUser(tx *txn.Tx, caller apikey.Caller, request wire.ImportPasswordRequest) (version int64, unnamed bool, err error) {
	account, err := accountstate.GetWith(tx, request.UserID, lockoutKey(request.UserID))
	if err := cmp.Or(err, account.CheckActive()); err != nil {
		return 0, false, err
	}
	user, err := record.Load(tx, request.UserID)
	if err != nil {
		return 0, false, err
	}
	if err := s.checkLocal(tx, user); err != nil {
		return 0, false, err
	}
	if user.HadBy(account.Erased.DeltaID, "", request.Hash) {
		return 0, false, accountstate.ErrErased("hash")
	}
	if user.Exists() {
		return 0, account.Password.Through != user.Version, problem.New(problem.Exists, "a user with this userId exists")
	}
	if err := user.ChooseTargets(request.Targets); err != nil {
		return 0, false, err
	}
	user.NotFromDirectory = request.NotFromDirectory
	err = user.Import(tx, request.Hash, record.Origin{Action: wire.ActionImport, Operator: wire.DefaultOperator, Key: caller.Name})
	return user.Version, false, cmp.Or(err, clearLockout(tx, user.ID), delivery.Relist(tx, user))
}

// name lists under their ID a user whom release 1 stored.
func name(tx *txn.Tx, userID string) error {
	if _, err := accountstate.Get(tx, userID); err != nil {
		return err
	}
	current, err := record.Get(tx, userID)
	if err != nil {
		return err
	}
	return record.Track(tx, userID, current)
}

// Delete erases a user's hashes on this node.
func (s *Service) Delete(ctx context.Context, caller apikey.Caller, request wire.UserRequest) (wire.Empty, error) {
	if err := field.Check(&request); err != nil {
		return wire.Empty{}, err
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request, Guard: accountstate.UntilErased(request.UserID)}, func(tx *txn.Tx) (wire.Empty, error) {
		user, err := record.LoadExisting(tx, request.UserID)
		if err != nil {
			return wire.Empty{}, err
		}
		if err := CheckNotFollowed(user); err != nil {
			return wire.Empty{}, err
		}
		latest, err := s.Delivery.Find(tx, user.TaskID)
		if err != nil {
			return wire.Empty{}, err
		}
		if latest != nil && latest.Open {
			return wire.Empty{}, problem.New(problem.InvalidState, "task %s is open; let it finish, or cancel it", latest.ID)
		}
		return wire.Empty{}, cmp.Or(record.Delete(tx, user.ID, user.Record), restartLogins(tx, user.ID))
	})
}

// Erase is the step that deletes a user, if there is one, with the tasks in their history and
// their count of wrong guesses. It returns the version and the ID of their last change.
func Erase(tx *txn.Tx, userID string) (version int64, deltaID string, err error) {
	current, err := record.Get(tx, userID)
	if err != nil {
		return 0, "", err
	}
	for _, id := range current.Tasks() {
		tx.Delete(task.Key(id))
	}
	if current.Version > 0 { // Even a deleted user: a node of release 1 leaves them listed.
		deltaID, err = current.Chain[0].ID, record.Delete(tx, userID, current)
	}
	return current.Version, deltaID, cmp.Or(err, clearLockout(tx, userID))
}
