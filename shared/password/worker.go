package passwordsync

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

const (
	// lateReportLimit is how long after its claim's deadline a worker still tries
	// to record what the targets did.
	lateReportLimit = 5 * time.Minute
	storeRetryPause = time.Second
)

// Worker delivers tasks. Any number may run at once, on any number of nodes.
type Worker struct {
	Service *Service
	Targets target.Connector
	// DeadLetters, if set, gets a letter for each task that the worker fails.
	DeadLetters queue.Sender
}

// Consume handles a queue's messages until ctx ends. The attempts that have begun
// by then get the time of one claim to finish.
func (w Worker) Consume(ctx context.Context, from queue.Queue) {
	cutoff, cut := context.WithCancel(context.Background())
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(w.Service.Settings.InFlightTimeout, cut) })()
	from.Consume(ctx, func(ctx context.Context, message queue.Message) (time.Duration, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(cutoff, cancel)()
		return w.Handle(ctx, message)
	})
}

// Handle is a queue.Handler: it makes one attempt at the message's task.
func (w Worker) Handle(ctx context.Context, message queue.Message) (retryAfter time.Duration, err error) {
	s, worker := w.Service, rand.Text()
	limit := s.Settings.InFlightTimeout + lateReportLimit
	take := func(u *unit) (claim, error) { return s.claim(u, worker, message) }
	c, err := step(ctx, s, take)
	if errors.Is(err, txn.ErrUnknownOutcome) {
		// The claim may be ours, and then nobody else will deliver.
		c, err = keepTrying(ctx, s, limit, take)
	}
	if err != nil || c.task == nil {
		return c.wait, err
	}
	s.Metrics.Stage(metrics.Transfer, c.task.UpdatedAt.Sub(c.task.DueAt))

	made := w.deliverAll(ctx, c)

	task, err := keepTrying(ctx, s, limit, func(u *unit) (*synctask.Task, error) { return s.finish(u, c, made) })
	switch {
	case task == nil:
		return 0, err
	case task.Status == wire.Pending:
		return max(task.DueAt.Sub(s.DB.Now()), time.Millisecond), nil
	case task.NeedsPerson() && w.DeadLetters != nil:
		if err := send(ctx, w.DeadLetters, queue.Message{TaskID: task.ID, Failure: task.Failures}); err != nil {
			s.Log.ErrorContext(ctx, "a dead letter was not sent; retry the task through the API", "taskId", task.ID, "error", err)
		}
	}
	return 0, nil
}

// keepTrying is step for a decision that only this worker can make. It outlasts
// an outage of the store, up to limit.
func keepTrying[A any](ctx context.Context, s *Service, limit time.Duration, decide func(*unit) (A, error)) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		answer, err := step(ctx, s, decide)
		if err == nil {
			return answer, nil
		}
		select {
		case <-ctx.Done():
			return answer, err
		case <-time.After(storeRetryPause):
		}
	}
}

// finish releases the lease and records the results. It returns the task, unless
// the claim has ended and the results no longer count for it.
func (s *Service) finish(u *unit, c claim, made attempt) (*synctask.Task, error) {
	task, err := u.findTask(c.task.ID)
	if err != nil {
		return nil, err
	}
	err = lease.Release(u.Tx, grantOf(c.task))
	if err != nil && !errors.Is(err, lease.ErrLost) {
		return nil, err
	}
	leased, now := err == nil, u.Now()
	if task != nil && task.TimeOut(now) { // The deadline passed while the lease was being read.
		u.save(task)
	}
	counts := task != nil && (task.FinishLate(now, c.task.Claim, made.results) ||
		leased && task.Finish(now, c.task.Claim, made.results, s.Settings.RetryDelay) == nil)
	// Either of these shows that no later claim exists. So a confirmation is the
	// latest news of its target, even if the task has been closed meanwhile.
	if !leased && !counts {
		return nil, nil
	}
	usr, err := u.user(c.task.UserID)
	if err != nil {
		return nil, err
	}
	changed := usr.NoteVersion(made.peerVersion, u.Now())
	for _, p := range c.parcels {
		if made.results[p.config.ID].Confirmed {
			usr.Confirm(p.config.ID, c.task.Version, p.delivery.Verifier.Mark(), p.hashToRemember())
			changed = true
		}
	}
	if changed {
		u.saveRecord(usr)
	}
	if !counts {
		return nil, nil
	}
	u.save(task)
	if usr.eraseVerifiers(task) {
		u.saveDelta(usr)
	}
	return task, nil
}

// eraseVerifiers drops those that the task needs no more, and reports whether
// there were any. A webhook's stays while a force may have to send it again.
func (usr *user) eraseVerifiers(task *synctask.Task) bool {
	before := len(usr.delta.Verifiers)
	for _, d := range task.Deliveries {
		config, exists := usr.configs.WithID(d.TargetID)
		if !exists || !task.Open || d.Status == wire.Committed && config.Settings.Type != wire.TargetWebhook {
			delete(usr.delta.Verifiers, d.TargetID)
		}
	}
	return len(usr.delta.Verifiers) < before
}
