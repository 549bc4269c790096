package password

import (
	"cmp"
	"context"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Status returns a user's version, targets, latest task and history.
func (s *Service) Status(ctx context.Context, caller apikey.Caller, request wire.UserRequest) (wire.PasswordStatus, error) {
	if err := field.Check(&request); err != nil {
		return wire.PasswordStatus{}, err
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request}, func(tx *txn.Tx) (wire.PasswordStatus, error) {
		user, err := record.LoadExisting(tx, request.UserID)
		if err != nil {
			return wire.PasswordStatus{}, err
		}
		status := wire.PasswordStatus{Version: user.Version}
		for _, config := range user.TargetConfigs() {
			status.Targets = append(status.Targets, config.Name)
		}
		for _, e := range user.History {
			status.History = append(status.History, wire.HistoryEntry{
				Version: e.Version, DeltaID: e.DeltaID, At: e.At, Operator: e.Operator, TaskID: e.TaskID, Key: e.Key, Source: e.Source,
			})
		}
		task, err := s.Delivery.Find(tx, user.TaskID)
		if task != nil {
			status.Task = new(task.View())
		}
		return status, err
	})
}

// Import creates a user from a hash made elsewhere. It starts no task.
func (s *Service) Import(ctx context.Context, caller apikey.Caller, request wire.ImportPasswordRequest) (wire.PasswordImported, error) {
	var none wire.PasswordImported
	if err := cmp.Or(field.Check(&request), hash.CheckField("hash", request.Hash, hash.ValidateImport)); err != nil {
		return none, err
	}
	imported := request.Hash
	var fast Secrets
	if hash.Fast(imported) {
		// The fingerprint of a fast hash would itself be a fast hash of the password.
		fast, request.Hash = Secrets{s.Plaintext(imported)}, ""
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request, Secrets: fast}, func(tx *txn.Tx) (wire.PasswordImported, error) {
		user, err := record.Load(tx, request.UserID)
		if err != nil {
			return none, err
		}
		if user.Exists() {
			return none, problem.New(problem.Exists, "a user with this userId exists")
		}
		if err := user.ChooseTargets(request.Targets); err != nil {
			return none, err
		}
		user.Import(tx, imported, record.Origin{Operator: wire.DefaultOperator, Key: caller.Name})
		return wire.PasswordImported{Version: user.Version}, Unlock(tx, user.ID)
	})
}

// Delete erases a user's hashes on this node.
func (s *Service) Delete(ctx context.Context, caller apikey.Caller, request wire.UserRequest) (wire.Empty, error) {
	if err := field.Check(&request); err != nil {
		return wire.Empty{}, err
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request}, func(tx *txn.Tx) (wire.Empty, error) {
		user, err := record.LoadExisting(tx, request.UserID)
		if err != nil {
			return wire.Empty{}, err
		}
		task, err := s.Delivery.Find(tx, user.TaskID)
		if err != nil {
			return wire.Empty{}, err
		}
		if task != nil && task.Open {
			return wire.Empty{}, problem.New(problem.InvalidState, "task %s is open; let it finish, or cancel it", task.ID)
		}
		user.Delete(tx)
		return wire.Empty{}, restartLogins(tx, user.ID)
	})
}
