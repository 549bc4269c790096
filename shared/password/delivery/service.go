// Package delivery carries each password change to the user's targets.
//
// Service.Start makes the task, in the change's own transaction. A Worker claims
// it, calls the targets and records the results. Service.Sweep finds the tasks that
// are overdue, and the rest of Service is for operators.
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
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// Service starts, lists, retries, cancels and sweeps tasks.
type Service struct {
	DB       *txn.DB
	Queue    queue.Sender
	Log      *slog.Logger
	Metrics  metrics.Recorder
	Settings Settings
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

// Start is the step that makes a change the user's current one. It writes the
// record, the delta and a task for the targets, and wakes a worker after the commit.
// The verifiers, by target ID, are those that were derived from the plaintext.
func (s *Service) Start(tx *txn.Tx, user *record.User, change record.Change, to target.Configs, verifiers map[string]verifier.Verifier) (*task.Task, error) {
	return s.start(tx, user, change, &task.Task{Deliveries: deliveriesTo(to, false)}, verifiers, task.Action{})
}

func deliveriesTo(targets target.Configs, former bool) []task.Delivery {
	deliveries := make([]task.Delivery, len(targets))
	for i, config := range targets {
		deliveries[i] = task.Delivery{TargetID: config.ID, Target: config.Name, Former: former}
	}
	return deliveries
}

// start fills in a task that has its deliveries and purpose, and supersedes the user's open
// one. So a user has at most one, and whoever commits to an open task knows that its
// change is still current. The action is empty unless the change is a force.
func (s *Service) start(tx *txn.Tx, user *record.User, change record.Change, t *task.Task, verifiers map[string]verifier.Verifier, action task.Action) (*task.Task, error) {
	previous, err := s.Find(tx, user.TaskID)
	if err != nil {
		return nil, err
	}
	now := tx.Now()
	if previous != nil && previous.Open {
		verifiers = inheritFormer(t, previous, user, verifiers)
		if err := previous.Supersede(now); err != nil {
			return nil, err
		}
		previous.Attribute(action)
		s.save(tx, previous)
	}
	change.TaskID = record.NewID()
	if user.Delta, err = user.Advance(tx, change); err != nil {
		return nil, err
	}
	user.Delta.Verifiers = verifiers
	t.ID, t.DeltaID, t.UserID, t.Version, t.MaxRetries = change.TaskID, change.DeltaID, user.ID, user.Version, s.Settings.MaxRetries
	if err := t.Start(now); err != nil {
		return nil, err
	}
	t.Attribute(action)
	user.Save(tx)
	user.SaveDelta(tx)
	tx.Create(task.Key(t.ID), t, t.Schedule()) // The ID is new, so there is nothing to read.
	s.reportAfterCommit(tx, t)
	s.wakeAfterCommit(tx, t)
	return t, nil
}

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
}

// reportAfterCommit reports only the last state of a task that a transaction saves twice.
func (s *Service) reportAfterCommit(tx *txn.Tx, t *task.Task) {
	saved := t.View()
	tx.AfterCommit("report "+t.ID, func(ctx context.Context) { s.report(ctx, saved) })
}

// wakeAfterCommit sends the task's message, if the task is waiting for a worker.
func (s *Service) wakeAfterCommit(tx *txn.Tx, t *task.Task) {
	if t.Status != wire.Pending {
		return
	}
	tx.AfterCommit("wake "+t.ID, func(ctx context.Context) {
		if err := send(ctx, s.Queue, queue.Message{TaskID: t.ID}); err != nil {
			s.Log.WarnContext(ctx, "a task's message was not sent; the sweeper will send it", "taskId", t.ID, "error", err)
		}
	})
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
