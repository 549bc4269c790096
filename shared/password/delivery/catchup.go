package delivery

import (
	"errors"
	"slices"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

// Offer is what a catch-up has of the current password. The zero value has nothing.
type Offer struct {
	// Verifiers gives it in the forms that the targets take, or in some of them. A *problem.Error
	// means that one of them cannot hold this password.
	Verifiers func(...target.Config) (record.Verifiers, error)
	// HandOver means that the caller has the password itself, and goes on to HandOverAfterCommit.
	HandOver bool
}

// CatchUp is the step that delivers the current version to the targets that are owed it, as far as offer
// allows. Without an offer it serves those that are Ready. It reports whether it started a task, and
// has saved the user only then.
func (s *Service) CatchUp(tx *txn.Tx, user *record.User, offer Offer) (started bool, err error) {
	standings, err := Standings(tx, user)
	if err != nil {
		return false, err
	}
	var deliveries []task.Delivery
	for _, standing := range standings {
		config, due := standing.Target, standing.Ready
		d := task.Delivery{TargetID: config.ID, Target: config.Name}
		if standing.owed && offer.Verifiers != nil {
			var err error
			due, err = takeOffer(user, config, offer)
			if refusal, ok := errors.AsType[*problem.Error](err); ok {
				due, d.Status, d.Reason, d.Error = true, wire.Failed, wire.ReasonRejected, refusal.Detail
			} else if err != nil {
				return false, err
			}
		}
		if due {
			deliveries = append(deliveries, d)
		}
	}
	if len(deliveries) == 0 {
		return false, nil
	}
	// The deliveries that are carried over may be tried again, and must not then fail for want of the password.
	for _, standing := range standings {
		if offer.Verifiers != nil && standing.Delivering && !standing.owed && !standing.Former {
			if _, err := takeOffer(user, standing.Target, offer); err != nil && problem.CodeOf(err) != problem.PasswordPolicy {
				return false, err
			}
		}
	}
	return true, s.restart(tx, user, deliveries, nil)
}

// takeOffer keeps the verifiers that a target lacks, and reports whether there is something new to send it.
func takeOffer(user *record.User, config target.Config, offer Offer) (bool, error) {
	if config.TakesPassword() {
		return offer.HandOver || user.Random, nil
	}
	offered, err := offer.Verifiers(config)
	if err != nil {
		return false, err
	}
	news := slices.ContainsFunc(lacking(user, config), offered.Has)
	user.Delta.Verifiers = user.Delta.Verifiers.With(offered)
	return news || complete(user, config), nil
}

// lacking returns the needs of a target that have neither been met nor can be.
func lacking(user *record.User, config target.Config) []target.Need {
	return slices.DeleteFunc(config.Needs(), func(need target.Need) bool {
		return user.Delta.Verifiers.Has(need) || slices.Contains(user.TargetStates[config.ID].Formats, string(need.Format))
	})
}

// Lacking lists the formats in which a catch-up could use the current password. If one is due, that
// includes those of the deliveries that it would carry over.
func Lacking(tx *txn.Tx, user *record.User) (formats []string, err error) {
	standings, err := Standings(tx, user)
	due := slices.ContainsFunc(standings, func(s Standing) bool { return s.owed && len(lacking(user, s.Target)) > 0 })
	for _, standing := range standings {
		if !due || !standing.owed && (!standing.Delivering || standing.Former) {
			continue
		}
		for _, need := range lacking(user, standing.Target) {
			if !slices.Contains(formats, string(need.Format)) {
				formats = append(formats, string(need.Format))
			}
		}
	}
	return formats, err
}

// restart replaces the user's task with one for the same version. That has the given deliveries, and
// carries over the others that are unfinished, as edit leaves them. A refusal among those stays FAILED.
func (s *Service) restart(tx *txn.Tx, user *record.User, deliveries []task.Delivery, edit func(*task.Delivery) (keep bool)) error {
	t := &task.Task{Deliveries: deliveries}
	previous, err := s.supersede(tx, user, task.Action{})
	if err != nil {
		return err
	}
	if previous != nil {
		t.Purpose = previous.Purpose
		inheritForce(t, previous)
		// Each login repeats a hand-over while its target is down, and that must buy the other targets no attempts.
		onlyHandOver := edit == nil && !slices.ContainsFunc(deliveries, func(d task.Delivery) bool {
			before, _ := previous.Undone(d.TargetID)
			return !before.ByHandOver
		})
		if onlyHandOver {
			t.Retries, t.Waits, t.Repeats = previous.Retries, previous.Waits, previous.NeedsOperator()
		}
		for _, d := range previous.Deliveries {
			if _, covered := t.Undone(d.TargetID); covered || d.Status == wire.Committed || edit != nil && !edit(&d) {
				continue
			}
			if d.Outage() && !onlyHandOver {
				d.Status, d.Force = wire.Pending, false
			}
			t.Deliveries = append(t.Deliveries, d)
		}
	}
	verifiers := user.Delta.Verifiers
	user.CatchUp(record.NewID())
	user.Delta.Verifiers = verifiers
	return s.launch(tx, user, t, task.Action{})
}

// Retarget is the step that follows an edit of the user's list, and saves the user. An added target that is not
// in sync is owed the password. A removed one is sent no more, unless that is a disable.
func (s *Service) Retarget(tx *txn.Tx, user *record.User, added, removed target.Configs) error {
	t, err := s.Find(tx, user.TaskID)
	if err != nil {
		return err
	}
	delivering := func(config target.Config) (task.Delivery, bool) {
		if t == nil || !t.Open {
			return task.Delivery{}, false
		}
		return t.Undone(config.ID)
	}
	for _, config := range added {
		if d, undone := delivering(config); (!undone || d.Former) && user.SyncState(config) != wire.InSync {
			user.Want(config.ID)
		}
	}
	for _, config := range removed {
		user.SetMissed(config.ID, false)
	}
	dropped := slices.ContainsFunc(removed, func(config target.Config) bool {
		d, undone := delivering(config)
		return undone && !d.Former
	})
	if dropped && t.Held() {
		return problem.New(problem.InvalidState, "task %s is held by a restore, and has yet to reach that target; retry or cancel it first", t.ID)
	}
	if dropped {
		err := s.restart(tx, user, nil, func(d *task.Delivery) bool {
			if _, gone := removed.WithID(d.TargetID); !gone || d.Former {
				return true
			}
			d.Former, d.Removed, d.Status = true, true, wire.Pending
			return t.Disables
		})
		if err != nil {
			return err
		}
	}
	if _, err := s.CatchUp(tx, user, Offer{}); err != nil {
		return err
	}
	user.Save(tx)
	return Relist(tx, user)
}
