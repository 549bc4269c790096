package delivery

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// StartDisable is Start for a change that must stop the old password everywhere. It is forced
// onto the user's targets, and also goes to the former ones. eraseEpoch is as in task.Purpose.
func (s *Service) StartDisable(tx *txn.Tx, user *record.User, change record.Change, verifiers map[string]verifier.Verifier, eraseEpoch int64) (*task.Task, error) {
	t := &task.Task{
		Purpose:    task.Purpose{Disables: true, EraseEpoch: eraseEpoch},
		Deliveries: append(deliveriesTo(user.TargetConfigs(), false), deliveriesTo(user.FormerTargets(), true)...),
	}
	return s.start(tx, user, change, t, verifiers, task.Action{})
}

// inheritFormer gives a new task the deliveries to former targets that the task before it has not
// finished, or a reset would leave the old password there in silence. They keep the disable's random
// password, and it returns the verifiers with those.
func inheritFormer(t, previous *task.Task, user *record.User, verifiers map[string]verifier.Verifier) map[string]verifier.Verifier {
	all := map[string]verifier.Verifier{}
	for _, d := range previous.Deliveries {
		_, exists := user.AllTargets.WithID(d.TargetID)
		covered := slices.ContainsFunc(t.Deliveries, func(own task.Delivery) bool { return own.TargetID == d.TargetID })
		if d.Former && d.Status != wire.Committed && exists && !covered {
			t.Deliveries = append(t.Deliveries, task.Delivery{TargetID: d.TargetID, Target: d.Target, Former: true})
			all[d.TargetID] = cmp.Or(user.Delta.Verifiers[d.TargetID], verifier.Verifier{Format: verifier.Native, Value: user.Hash})
		}
	}
	maps.Copy(all, verifiers)
	return all
}

// StartErasure is the step that leaves the sweeper a task for an account that has no password,
// so that a crash can't leave it half erased. The task has no version, and no answer shows it.
func StartErasure(tx *txn.Tx, userID string, eraseEpoch int64) (*task.Task, error) {
	t := &task.Task{ID: record.NewID(), UserID: userID, Purpose: task.Purpose{EraseEpoch: eraseEpoch}}
	err := t.Start(tx.Now())
	tx.Create(task.Key(t.ID), t, t.Schedule())
	return t, err
}

// stopErasure leaves the account of a cancelled task disabled.
func stopErasure(tx *txn.Tx, t *task.Task) error {
	if t.EraseEpoch == 0 {
		return nil
	}
	_, err := accountstate.Edit(tx, t.UserID, func(s *accountstate.State) {
		if s.Erasing(t.EraseEpoch) {
			s.Status = wire.AccountDisabled
		}
	})
	return err
}

// unlessErased returns nil for a task of an erased account. An erase can find only the
// tasks in the user's history, so older ones are hidden until they are purged.
func unlessErased(tx *txn.Tx, t *task.Task) (*task.Task, error) {
	if t.Open {
		return t, nil
	}
	account, err := accountstate.Get(tx, t.UserID)
	if err != nil || t.Version <= account.Erased.Version {
		return nil, err
	}
	return t, nil
}

// runOnTask is idempotency.Run for a request that names a task. Only the stored answer says
// whose task it was, so a replay is guarded afterwards.
func (s *Service) runOnTask(ctx context.Context, key *idempotency.Key, request idempotency.Request, decide func(*txn.Tx) (wire.Task, error)) (wire.Task, error) {
	answer, err := idempotency.Run(ctx, s.DB, key, request, decide)
	if err != nil || !key.WasReplayed() {
		return answer, err
	}
	return txn.Run(ctx, s.DB, func(tx *txn.Tx) (wire.Task, error) {
		account, err := accountstate.Get(tx, answer.UserID)
		if err == nil && answer.Version <= account.Erased.Version {
			key.Replayed, err = false, accountstate.ErrReplay()
		}
		return answer, err
	})
}
