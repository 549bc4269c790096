// Package delivery carries each password change to the user's targets.
//
// Service.Start makes the task, in the change's own transaction. A Worker claims
// it, calls the targets and records the results. Service.Sweep finds the tasks that
// are overdue, and Service.CatchUp delivers a password that a target has missed. The rest
// of Service is for operators.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

// Service starts, lists, retries, cancels and sweeps tasks.
type Service struct {
	DB       *txn.DB
	Queue    queue.Sender
	Log      *slog.Logger
	Metrics  metrics.Recorder
	Settings Settings
	// Courier may be left out in a process that sees no password.
	Courier Courier
	// Targets, if set, keeps changes and their deliveries from all reading one record.
	Targets *target.Mirror
}

// LoadUser is record.Load for a change or its delivery.
func (s *Service) LoadUser(tx *txn.Tx, userID string) (*record.User, error) {
	return record.LoadWith(tx, userID, s.Targets)
}

// Settings are the operator's choices.
type Settings struct {
	// MaxRetries is how many more attempts follow the first.
	MaxRetries int
	// RetryDelay is the wait before the first retry.
	RetryDelay time.Duration
	// InFlightTimeout is how long a worker has to report on a task.
	InFlightTimeout time.Duration
}

// DefaultSettings returns the documented defaults.
func DefaultSettings() Settings {
	return Settings{MaxRetries: 3, RetryDelay: 5 * time.Second, InFlightTimeout: 30 * time.Second}
}

// Validate returns an error if a setting is out of range.
func (s Settings) Validate() error {
	switch {
	case s.MaxRetries < 0:
		return errors.New("max-retries must not be negative")
	case s.RetryDelay <= 0:
		return errors.New("retry-delay must be positive")
	case s.InFlightTimeout <= 0:
		return errors.New("inflight-timeout must be positive")
	}
	return nil
}

// sendTimeout keeps a slow queue from holding up the answer to a change.
const sendTimeout = 3 * time.Second

// errStaleRead makes a transaction start again when a change came between two of its reads.
var errStaleRead = fmt.Errorf("a newer change arrived between two reads: %w", store.ErrConflict)

// Find reads a task, and returns nil if there is none. It fails a task that is in
// flight past its deadline, so that the deadline holds between sweeps.
func (s *Service) Find(tx *txn.Tx, id string) (*task.Task, error) {
	if id == "" {
		return nil, nil
	}
	t := &task.Task{}
	if found, err := tx.Get(task.Key(id), t); err != nil || !found {
		return nil, err
	}
	if t.TimeOut(tx.Now()) {
		s.save(tx, t)
	}
	return t, nil
}

// findExisting is Find for an ID from a caller.
func (s *Service) findExisting(tx *txn.Tx, id string) (*task.Task, error) {
	if field.IsTaskID(id) {
		t, err := s.Find(tx, id)
		if t != nil {
			t, err = unlessErased(tx, t)
		}
		if err != nil || t != nil {
			return t, err
		}
	}
	return nil, problem.New(problem.NotFound, "no task has this ID")
}

func (s *Service) save(tx *txn.Tx, t *task.Task) {
	tx.Put(task.Key(t.ID), t, t.Schedule())
	s.reportAfterCommit(tx, t)
	if t.Open && t.Troubled() {
		tx.Fail(relistTask(tx, t))
	}
}

// reportAfterCommit reports only the last state of a task that a transaction saves twice.
func (s *Service) reportAfterCommit(tx *txn.Tx, t *task.Task) {
	saved, known := t.View(), t.NeedsOperator() && !t.FailsAnew()
	tx.AfterCommit("report "+t.ID, func(ctx context.Context) {
		if !known {
			s.report(ctx, saved)
		}
	})
}

// wakeAfterCommit sends the task's message, if the task is waiting for a worker.
func (s *Service) wakeAfterCommit(tx *txn.Tx, t *task.Task) {
	if t.AwaitsWorker() {
		tx.AfterCommit(wakeHook(t.ID), func(ctx context.Context) { s.wake(ctx, t.ID) })
	}
}

func wakeHook(taskID string) string { return "wake " + taskID }

func (s *Service) wake(ctx context.Context, taskID string) {
	if err := send(ctx, s.Queue, queue.Message{TaskID: taskID}); err != nil {
		s.Log.WarnContext(ctx, "a task's message was not sent; the sweeper will send it", "taskId", taskID, "error", err)
	}
}

// ConfirmServer is the step that tells a terminal's task that the server has its change.
func (s *Service) ConfirmServer(tx *txn.Tx, taskID string) error {
	t, err := s.Find(tx, taskID)
	if t != nil && t.ConfirmServer(tx.Now()) {
		s.save(tx, t)
	}
	return err
}

// send sends messages even if the caller has hung up, since the commit has happened.
func send(ctx context.Context, to queue.Sender, messages ...queue.Message) error {
	if len(messages) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	return to.Send(ctx, messages...)
}

// report logs a task that has just committed or failed, and updates the metrics.
func (s *Service) report(ctx context.Context, t wire.Task) {
	attrs := []slog.Attr{slog.String("taskId", t.TaskID), slog.String("userId", t.UserID), slog.Int64("version", t.Version)}
	switch {
	case t.Status == wire.Failed && t.Open:
		attrs = append(attrs, slog.String("reason", string(t.Reason)), slog.Any("deliveries", t.Deliveries))
		s.Log.LogAttrs(ctx, slog.LevelError, "sync failed and needs an operator", attrs...)
	case t.Status == wire.Committed:
		s.Log.LogAttrs(ctx, slog.LevelInfo, "sync committed", attrs...)
	default:
		return
	}
	s.Metrics.TaskFinished(t)
}
