package passwordsync

import (
	"cmp"
	"context"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
)

// Status returns a user's version, targets, latest task and history.
func (s *Service) Status(ctx context.Context, request wire.UserRequest) (wire.PasswordStatus, error) {
	if err := field.ID("userId", &request.UserID); err != nil {
		return wire.PasswordStatus{}, err
	}
	return run(ctx, s, idempotency.Request{Fields: request}, func(u *unit) (wire.PasswordStatus, error) {
		usr, err := u.existingUser(request.UserID)
		if err != nil {
			return wire.PasswordStatus{}, err
		}
		status := wire.PasswordStatus{Version: usr.Version}
		for _, config := range usr.targets() {
			status.Targets = append(status.Targets, config.Name)
		}
		for _, e := range usr.History {
			status.History = append(status.History, wire.HistoryEntry{
				Version: e.Version, DeltaID: e.DeltaID, At: e.At, Operator: e.Operator, TaskID: e.TaskID, Key: e.Key, Source: e.Source,
			})
		}
		task, err := u.findTask(usr.TaskID)
		if task != nil {
			status.Task = new(task.View())
		}
		return status, err
	})
}

// Import creates a user from a hash made elsewhere. It starts no task.
func (s *Service) Import(ctx context.Context, by string, request wire.ImportPasswordRequest) (wire.PasswordImported, error) {
	var none wire.PasswordImported
	if err := cmp.Or(field.ID("userId", &request.UserID), password.CheckHash("hash", request.Hash, hash.ValidateImport)); err != nil {
		return none, err
	}
	imported := request.Hash
	var fast secrets
	if hash.Fast(imported) {
		// The fingerprint of a fast hash would itself be a fast hash of the password.
		fast, request.Hash = secrets{s.plaintext(imported)}, ""
	}
	return run(ctx, s, idempotency.Request{Fields: request, Secrets: fast}, func(u *unit) (wire.PasswordImported, error) {
		usr, err := u.user(request.UserID)
		if err != nil {
			return none, err
		}
		if usr.Exists() {
			return none, problem.New(problem.Exists, "a user with this userId exists")
		}
		if err := usr.chooseTargets(request.Targets); err != nil {
			return none, err
		}
		now := u.Now()
		usr.Apply(now, usr.id, usr.Next(now, imported, password.Origin{Operator: adminOperator, Key: by}))
		usr.FirstHash = imported
		usr.expectImportedHash()
		u.saveRecord(usr)
		return wire.PasswordImported{Version: usr.Version}, u.clearGuesses(usr.id)
	})
}

// Delete erases a user's hashes on this node.
func (s *Service) Delete(ctx context.Context, request wire.UserRequest) (wire.Empty, error) {
	if err := field.ID("userId", &request.UserID); err != nil {
		return wire.Empty{}, err
	}
	return run(ctx, s, idempotency.Request{Fields: request}, func(u *unit) (wire.Empty, error) {
		usr, err := u.existingUser(request.UserID)
		if err != nil {
			return wire.Empty{}, err
		}
		task, err := u.findTask(usr.TaskID)
		if err != nil {
			return wire.Empty{}, err
		}
		if task != nil && task.Open {
			return wire.Empty{}, problem.New(problem.InvalidState, "task %s is open; let it finish, or cancel it", task.ID)
		}
		usr.Erase()
		u.saveRecord(usr)
		u.Delete(deltaKey(usr.id))
		return wire.Empty{}, u.rewriteGuesses(usr.id)
	})
}
