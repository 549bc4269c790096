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
// that seem lost, and publishes the number of open failures. It reads only
// overdue tasks, and sweeps may overlap. If ctx has a deadline, it starts
// no task in the last quarter of its time, and leaves the rest to the next sweep.
func (s *Service) Sweep(ctx context.Context) error {
	inTime := always
	if deadline, ok := ctx.Deadline(); ok {
		reserve := time.Until(deadline) / 4
		inTime = func() bool { return time.Until(deadline) > reserve }
	}
	var failure error
	err := s.pages(ctx, store.Query{Index: store.Due, Until: s.DB.Now(), Limit: sweepPageSize}, func(entries []store.Entry) bool {
		failure = cmp.Or(failure, s.requeue(ctx, entries, inTime, s.sweepTask))
		return inTime()
	})
	return errors.Join(failure, err, s.countFailures(ctx))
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

// requeue sends, as one batch, a message for each task that decide picks.
func (s *Service) requeue(ctx context.Context, entries []store.Entry, inTime func() bool, decide func(*txn.Tx, *task.Task) (bool, error)) error {
	messages, err := forEachTask(ctx, s, entries, inTime, func(tx *txn.Tx, t *task.Task) (queue.Message, error) {
		if picked, err := decide(tx, t); err != nil || !picked {
			return queue.Message{}, err
		}
		t.Requeue(tx.Now())
		s.save(tx, t)
		return queue.Message{TaskID: t.ID}, nil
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
		err = cmp.Or(err, s.requeue(ctx, entries, always, resumeTask))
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
