package passwordsync

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// A task may be settled by any node, so a waiter can only poll.
const (
	firstPoll   = 4 * time.Millisecond
	longestPoll = 250 * time.Millisecond
)

var taskIDPattern = regexp.MustCompile(`^[a-z2-7]{26}$`)

// Task returns a task. It waits up to wait for it to be COMMITTED or FAILED, and
// if ctx ends first it returns the task as it last saw it.
func (s *Service) Task(ctx context.Context, id string, wait time.Duration) (wire.Task, error) {
	read := func(u *unit) (*synctask.Task, error) { return u.task(id) }
	task, err := step(ctx, s, read)
	if err != nil {
		return wire.Task{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for pause := firstPoll; task.Status == wire.Pending || task.Status == wire.InFlight; pause = min(pause*5/4, longestPoll) {
		select {
		case <-ctx.Done():
			return task.View(), nil
		case <-time.After(pause):
		}
		if fresh, err := step(ctx, s, read); err == nil {
			task = fresh
		} else if ctx.Err() == nil {
			return wire.Task{}, err
		}
	}
	return task.View(), nil
}

// Retry reopens a failed task, and returns the task that carries on: after a
// force over another Lockstep node, a new one.
func (s *Service) Retry(ctx context.Context, by, id string, request wire.RetryRequest) (wire.Task, error) {
	if err := checkRetry(request); err != nil {
		return wire.Task{}, err
	}
	return run(ctx, s, idempotency.Request{Fields: request}, func(u *unit) (wire.Task, error) {
		task, err := u.task(id)
		if err != nil {
			return wire.Task{}, err
		}
		if request.IfUpdatedAt != nil && !request.IfUpdatedAt.Equal(task.UpdatedAt) {
			return wire.Task{}, problem.New(problem.VersionConflict, "the task has changed since it was shown, and is %s; look at it again", describe(task))
		}
		if !task.NeedsPerson() {
			return wire.Task{}, problem.New(problem.InvalidState, "only an open FAILED task can be retried; this one is %s", describe(task))
		}
		order := synctask.Order{Key: by}
		if order.Forced, err = targetsToForce(task, request); err != nil {
			return wire.Task{}, err
		}
		if slices.ContainsFunc(task.Deliveries, func(d synctask.Delivery) bool { return len(d.Chain) > 0 && slices.Contains(order.Forced, d.Target) }) {
			return s.merge(u, task, order)
		}
		if err := task.Retry(u.Now(), order, s.Settings.MaxRetries); err != nil {
			return wire.Task{}, err
		}
		u.saveAndWake(task)
		return task.View(), nil
	})
}

func checkRetry(request wire.RetryRequest) error {
	switch {
	case request.Targets == nil:
		return nil
	case !request.Force:
		return problem.Invalid("targets", "applies only with force")
	case len(request.Targets) == 0 || len(request.Targets) > target.MaxPerUser:
		return problem.Invalid("targets", "must list 1 to %d targets", target.MaxPerUser)
	}
	return nil
}

// targetsToForce returns the targets that a request names, or else all that can
// be forced. It refuses to pass over one that was named.
func targetsToForce(task *synctask.Task, request wire.RetryRequest) ([]string, error) {
	var forced []string
	for _, d := range task.Deliveries {
		named := slices.Contains(request.Targets, d.Target)
		switch {
		case d.Forcible() && (named || request.Force && request.Targets == nil):
			forced = append(forced, d.Target)
		case named && d.Unforcible:
			return nil, problem.New(problem.InvalidState, "target %s cannot be forced: %s", d.Target, d.Error)
		}
	}
	for _, name := range request.Targets {
		if !slices.Contains(forced, name) {
			return nil, problem.New(problem.InvalidState, "this task has no conflict on a target named %.64q", name)
		}
	}
	return forced, nil
}

// merge forces a change on nodes that have diverged, by making a new one with
// the same hash that is a fast-forward for all of them.
func (s *Service) merge(u *unit, failed *synctask.Task, order synctask.Order) (wire.Task, error) {
	usr, err := u.user(failed.UserID)
	if err != nil {
		return wire.Task{}, err
	}
	// The commit names the user's current task, so it would not notice that failed has been superseded.
	if usr.TaskID != failed.ID {
		return wire.Task{}, errStaleRead
	}
	var chains [][]string
	var deliveries []synctask.Delivery
	for _, config := range usr.targets() {
		next := synctask.Delivery{TargetID: config.ID, Target: config.Name}
		// A receiver that orders by version may have kept the other node's change.
		_, kept := usr.delta.Verifiers[config.ID]
		resend := config.Format() == verifier.Native || kept
		i := slices.IndexFunc(failed.Deliveries, func(d synctask.Delivery) bool { return d.TargetID == config.ID })
		switch {
		case i < 0 && !resend:
			continue
		case i < 0: // The source of the change, which has to learn the new ID too.
		case failed.Deliveries[i].Status == wire.Committed && !resend:
			next.Status = wire.Committed // It has this password, and keeps no chain.
		case !slices.Contains(order.Forced, config.Name):
		default:
			next.Force = len(failed.Deliveries[i].Chain) == 0
			chains = append(chains, failed.Deliveries[i].Chain)
		}
		deliveries = append(deliveries, next)
	}
	change := usr.Merge(u.Now(), chains, password.Origin{Operator: adminOperator, Key: order.Key})
	task, err := s.trigger(u, usr, change, deliveries, usr.delta.Verifiers, order)
	if err != nil {
		return wire.Task{}, err
	}
	for _, d := range deliveries {
		if d.Status == wire.Committed {
			usr.Carry(d.TargetID)
		}
	}
	return task.View(), nil
}

// Cancel closes an open task. A delivery that is already under way may still land.
func (s *Service) Cancel(ctx context.Context, by, id string) (wire.Task, error) {
	return run(ctx, s, idempotency.Request{}, func(u *unit) (wire.Task, error) {
		task, err := u.task(id)
		if err != nil {
			return wire.Task{}, err
		}
		if task.Cancel(u.Now(), by) != nil {
			return wire.Task{}, problem.New(problem.InvalidState, "only an open task can be cancelled; this one is %s", describe(task))
		}
		u.save(task)
		usr, err := u.user(task.UserID)
		if err != nil {
			return wire.Task{}, err
		}
		usr.delta.Verifiers = nil
		u.saveDelta(usr)
		return task.View(), nil
	})
}

func describe(task *synctask.Task) string {
	if task.Status == wire.Failed {
		return string(task.Reason)
	}
	return string(task.Status)
}
