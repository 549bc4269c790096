package passwordsync

import (
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// trigger writes a change as one commit: the record, the delta and a new task,
// which supersedes the user's open one. So a user has at most one open task,
// and whoever commits to an open task knows that its change is still current.
// The order is empty unless the change is a force.
func (s *Service) trigger(u *unit, usr *user, change password.Change, deliveries []synctask.Delivery, verifiers map[string]verifier.Verifier, order synctask.Order) (*synctask.Task, error) {
	if change.Hash != usr.Hash {
		if err := u.clearGuesses(usr.id); err != nil {
			return nil, err
		}
	}
	previous, err := u.findTask(usr.TaskID)
	if err != nil {
		return nil, err
	}
	now := u.Now()
	if previous != nil && previous.Open {
		if err := previous.Supersede(now); err != nil {
			return nil, err
		}
		previous.Attribute(order)
		u.save(previous)
	}
	change.TaskID = password.NewID()
	usr.delta = usr.Apply(now, usr.id, change)
	usr.delta.Verifiers = verifiers
	task := &synctask.Task{
		ID: change.TaskID, DeltaID: change.DeltaID, UserID: usr.id, Version: usr.Version,
		MaxRetries: s.Settings.MaxRetries, Deliveries: deliveries,
	}
	if err := task.Start(now); err != nil {
		return nil, err
	}
	task.Attribute(order)
	u.saveRecord(usr)
	u.saveDelta(usr)
	u.saveAndWake(task)
	return task, nil
}

func deliveriesTo(configs target.Configs) []synctask.Delivery {
	deliveries := make([]synctask.Delivery, len(configs))
	for i, config := range configs {
		deliveries[i] = synctask.Delivery{TargetID: config.ID, Target: config.Name}
	}
	return deliveries
}
