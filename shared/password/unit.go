package passwordsync

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	taskPrefix     = "task#"
	closedTaskLife = 90 * 24 * time.Hour
	// sendTimeout keeps a slow queue from holding up the answer to a change.
	sendTimeout = 3 * time.Second
)

// unit is one decision, with what must be told to the world once it commits.
type unit struct {
	*txn.Tx
	saved    []*synctask.Task
	messages []queue.Message
	// costlyTurn says that the request may check a costly hash.
	costlyTurn bool
}

// run commits a decision, then reports the tasks that it settled and wakes a
// worker for those that it queued.
func run[A any](ctx context.Context, s *Service, request idempotency.Request, decide func(*unit) (A, error)) (A, error) {
	var last *unit
	answer, err := idempotency.Run(ctx, s.DB, request, func(tx *txn.Tx) (A, error) {
		last = &unit{Tx: tx}
		return decide(last)
	})
	if err != nil || !last.Commits(nil) {
		return answer, err
	}
	for _, task := range last.saved {
		s.report(ctx, task)
	}
	if err := send(ctx, s.Queue, last.messages...); err != nil {
		s.Log.WarnContext(ctx, "a task's message was not sent; the sweeper will send it", "taskId", last.messages[0].TaskID, "error", err)
	}
	return answer, nil
}

// step is run for a decision that no caller asked for.
func step[A any](ctx context.Context, s *Service, decide func(*unit) (A, error)) (A, error) {
	return run(ctx, s, idempotency.Request{}, decide)
}

// send goes ahead even if the caller has hung up: the commit has happened.
func send(ctx context.Context, to queue.Sender, messages ...queue.Message) error {
	if len(messages) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	return to.Send(ctx, messages...)
}

// report speaks of a settled task. It can be saved only by the move that settled it.
func (s *Service) report(ctx context.Context, task *synctask.Task) {
	attrs := []slog.Attr{slog.String("taskId", task.ID), slog.String("userId", task.UserID), slog.Int64("version", task.Version)}
	switch {
	case task.NeedsPerson():
		attrs = append(attrs, slog.String("reason", string(task.Reason)), slog.Any("deliveries", task.View().Deliveries))
		s.Log.LogAttrs(ctx, slog.LevelError, "sync failed and needs an operator", attrs...)
	case task.Status == wire.Committed:
		s.Log.LogAttrs(ctx, slog.LevelInfo, "sync committed", attrs...)
	default:
		return
	}
	s.Metrics.Settled(task.View())
}

func taskKey(id string) store.Key { return store.Key{Partition: taskPrefix + id, Sort: "task"} }

// findTask returns nil if there is no such task. Whoever finds a task in flight
// past its deadline fails it, so the deadline holds between sweeps.
func (u *unit) findTask(id string) (*synctask.Task, error) {
	if id == "" {
		return nil, nil
	}
	task := &synctask.Task{}
	if found, err := u.Get(taskKey(id), task); err != nil || !found {
		return nil, err
	}
	if task.TimeOut(u.Now()) {
		u.save(task)
	}
	return task, nil
}

// task is findTask for an ID from a caller.
func (u *unit) task(id string) (*synctask.Task, error) {
	if taskIDPattern.MatchString(id) {
		if task, err := u.findTask(id); err != nil || task != nil {
			return task, err
		}
	}
	return nil, problem.New(problem.NotFound, "no task has this ID")
}

func scheduleOf(task *synctask.Task) store.Schedule {
	schedule := store.Schedule{CreatedAt: task.CreatedAt, DueAt: task.WakeAt()}
	if task.NeedsPerson() {
		schedule.FailedAt = task.UpdatedAt
	}
	if !task.Open {
		schedule.PurgeAt = task.UpdatedAt.Add(closedTaskLife)
	}
	return schedule
}

func (u *unit) save(task *synctask.Task) {
	u.Put(taskKey(task.ID), task, scheduleOf(task))
	u.saved = append(slices.DeleteFunc(u.saved, func(t *synctask.Task) bool { return t.ID == task.ID }), task)
}

// saveAndWake is save for a task that may now be waiting for a worker.
func (u *unit) saveAndWake(task *synctask.Task) {
	u.save(task)
	if task.Status == wire.Pending {
		u.messages = append(u.messages, queue.Message{TaskID: task.ID})
	}
}
