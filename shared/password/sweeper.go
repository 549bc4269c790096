package passwordsync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	sweepPageSize = 100
	// maxCountedFailures caps the figure for open failures; an alarm needs no more.
	maxCountedFailures = 1000
)

// Sweep fails the tasks that are past their deadline, sends again the messages
// that seem lost, and publishes the number of open failures. It costs by the
// overdue tasks alone, and sweeps may overlap. If ctx has a deadline, it starts
// no task in the last quarter of its time, and leaves the rest to the next sweep.
func (s *Service) Sweep(ctx context.Context) error {
	inTime := always
	if deadline, ok := ctx.Deadline(); ok {
		reserve := time.Until(deadline) / 4
		inTime = func() bool { return time.Until(deadline) > reserve }
	}
	var failure error
	err := s.pages(ctx, store.Query{Index: store.Due, Until: s.DB.Now(), Limit: sweepPageSize}, func(entries []store.Entry) bool {
		failure = cmp.Or(failure, s.nudge(ctx, entries, inTime, sweepTask))
		return inTime()
	})
	return errors.Join(failure, err, s.countFailures(ctx))
}

func sweepTask(u *unit, task *synctask.Task) (nudge bool, err error) {
	if task.Status != wire.Pending || u.Now().Before(task.WakeAt()) {
		return false, nil
	}
	if task.GiveUp(u.Now()) {
		u.save(task)
		return false, nil
	}
	return true, nil
}

// nudge sends, as one batch, a message for each task that decide picks.
func (s *Service) nudge(ctx context.Context, entries []store.Entry, inTime func() bool, decide func(*unit, *synctask.Task) (bool, error)) error {
	messages, err := forEachTask(ctx, s, entries, inTime, func(u *unit, task *synctask.Task) (queue.Message, error) {
		if picked, err := decide(u, task); err != nil || !picked {
			return queue.Message{}, err
		}
		task.Nudge(u.Now())
		u.save(task)
		return queue.Message{TaskID: task.ID}, nil
	})
	messages = slices.DeleteFunc(messages, func(m queue.Message) bool { return m.TaskID == "" })
	return errors.Join(err, send(ctx, s.Queue, messages...))
}

func (s *Service) countFailures(ctx context.Context) error {
	count := 0
	err := s.pages(ctx, store.Query{Index: store.Failed, Limit: maxCountedFailures}, func(entries []store.Entry) bool {
		count += len(entries)
		return count < maxCountedFailures
	})
	if err == nil {
		s.Metrics.OpenFailures(min(count, maxCountedFailures))
	}
	return err
}
