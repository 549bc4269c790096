package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	sweepPageSize = 100
	// maxCountedFailures caps the figure for open failures; an alarm needs no more.
	maxCountedFailures = 1000
)

// Sweep fails the tasks that are past their deadline, sends again the messages
// that seem lost, and publishes the number of open failures. Then it calls erase for each
// task that is ready for that. It reads only overdue tasks, and sweeps may overlap. If ctx has a
// deadline, it starts no task in the last quarter of its time, and leaves the rest to the next sweep.
func (s *Service) Sweep(ctx context.Context, erase func(context.Context, *task.Task) error) error {
	inTime := always
	if deadline, ok := ctx.Deadline(); ok {
		reserve := time.Until(deadline) / 4
		inTime = func() bool { return time.Until(deadline) > reserve }
	}
	var (
		failure  error
		erasures []*task.Task
	)
	err := s.pages(ctx, store.Query{Index: store.Due, Until: s.DB.Now(), Limit: sweepPageSize}, func(entries []store.Entry) bool {
		ready, err := s.requeue(ctx, entries, inTime, s.sweepTask)
		erasures, failure = append(erasures, ready...), cmp.Or(failure, err)
		return inTime()
	})
	err = errors.Join(err, s.countFailures(ctx))
	for _, t := range erasures {
		if inTime() {
			failure = cmp.Or(failure, erase(ctx, t))
		}
	}
	return errors.Join(failure, err)
}

func (s *Service) sweepTask(tx *txn.Tx, t *task.Task) (requeue bool, err error) {
	if t.Status != wire.Pending || tx.Now().Before(t.WakeAt()) {
		return false, nil
	}
	if t.GiveUp(tx.Now()) {
		s.save(tx, t)
		return false, nil
	}
	return true, nil
}

// requeue sends, as one batch, a message for each task that decide picks. It returns the
// tasks that are ready to erase.
func (s *Service) requeue(ctx context.Context, entries []store.Entry, inTime func() bool, decide func(*txn.Tx, *task.Task) (bool, error)) (ready []*task.Task, err error) {
	tasks, err := forEachTask(ctx, s, entries, inTime, func(tx *txn.Tx, t *task.Task) (*task.Task, error) {
		if t.ReadyToErase() {
			return t, nil
		}
		if picked, err := decide(tx, t); err != nil || !picked {
			return nil, err
		}
		t.Requeue(tx.Now())
		s.save(tx, t)
		return t, nil
	})
	var messages []queue.Message
	for _, t := range tasks {
		switch {
		case t == nil:
		case t.ReadyToErase():
			ready = append(ready, t)
		default:
			messages = append(messages, queue.Message{TaskID: t.ID})
		}
	}
	return ready, errors.Join(err, send(ctx, s.Queue, messages...))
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

// Resume takes back the tasks of a process that has gone, and queues all that
// wait. Call it only at start-up, and only as the store's sole process: nobody
// else can then be at work on a task.
func (s *Service) Resume(ctx context.Context) error {
	// A requeue moves a task further along the index, so list first.
	var open []store.Entry
	err := s.pages(ctx, store.Query{Index: store.Due, Limit: sweepPageSize}, func(entries []store.Entry) bool {
		open = append(open, entries...)
		return true
	})
	for entries := range slices.Chunk(open, sweepPageSize) {
		_, failure := s.requeue(ctx, entries, always, resumeTask)
		err = cmp.Or(err, failure)
	}
	return err
}

func resumeTask(tx *txn.Tx, t *task.Task) (requeue bool, err error) {
	grant := grantOf(t)
	if t.Resume(tx.Now()) == nil {
		if err := lease.Release(tx, grant); err != nil && !errors.Is(err, lease.ErrLost) {
			return false, err
		}
	}
	return t.Status == wire.Pending, nil
}
