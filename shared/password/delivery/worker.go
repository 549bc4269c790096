package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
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
	// DeadLetters, if set, gets a message for each task that the worker fails.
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
	take := func(tx *txn.Tx) (claim, error) { return s.claim(tx, worker, message) }
	c, err := txn.Run(ctx, s.DB, take)
	if errors.Is(err, txn.ErrUnknownOutcome) {
		// The claim may be ours, and then nobody else will deliver.
		c, err = keepTrying(ctx, s, take)
	}
	if err != nil || c.task == nil {
		return c.wait, err
	}
	s.Metrics.Stage(metrics.Transfer, c.task.UpdatedAt.Sub(c.task.DueAt))
	return w.attempt(ctx, c)
}

// attempt calls a claim's targets, and records the results.
func (w Worker) attempt(ctx context.Context, c claim) (retryAfter time.Duration, err error) {
	s, tried := w.Service, w.deliverAll(ctx, c)
	t, err := keepTrying(ctx, s, func(tx *txn.Tx) (*task.Task, error) { return s.finish(tx, c, tried) })
	switch {
	case t == nil:
		return 0, err
	case t.AwaitsWorker():
		return max(t.DueAt.Sub(s.DB.Now()), time.Millisecond), nil
	case t.FailsAnew() && w.DeadLetters != nil:
		if err := send(ctx, w.DeadLetters, queue.Message{TaskID: t.ID, Failure: t.Failures}); err != nil {
			s.Log.ErrorContext(ctx, "a dead letter was not sent; retry the task through the API", "taskId", t.ID, "error", err)
		}
	}
	return 0, nil
}

// keepTrying retries a transaction through an outage of the store, until a claim is long over.
// It is for work that no other worker could redo.
func keepTrying[A any](ctx context.Context, s *Service, decide func(*txn.Tx) (A, error)) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Settings.InFlightTimeout+lateReportLimit)
	defer cancel()
	for {
		answer, err := txn.Run(ctx, s.DB, decide)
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
func (s *Service) finish(tx *txn.Tx, c claim, tried attempt) (*task.Task, error) {
	t, err := s.Find(tx, c.task.ID)
	if err != nil {
		return nil, err
	}
	err = lease.Release(tx, grantOf(c.task))
	if err != nil && !errors.Is(err, lease.ErrLost) {
		return nil, err
	}
	leased, now := err == nil, tx.Now()
	if t != nil && t.TimeOut(now) { // The deadline passed while the lease was being read.
		s.save(tx, t)
	}
	counts := t != nil && (t.FinishLate(now, c.task.Claim, tried.results) ||
		leased && t.Finish(now, c.task.Claim, tried.results, s.Settings.RetryDelay) == nil)
	// Either of these shows that no later claim exists. So a confirmation is the
	// latest that is known of its target, even if the task has been closed meanwhile.
	if !leased && !counts {
		return nil, nil
	}
	user, err := s.LoadUser(tx, c.task.UserID)
	if err != nil {
		return nil, err
	}
	noteResults(user, c, tried, tx.Now())
	user.Save(tx)
	if !counts {
		return nil, Relist(tx, user)
	}
	s.save(tx, t)
	if eraseVerifiers(user, t) {
		user.SaveDelta(tx)
	}
	return t, Relist(tx, user)
}

// noteResults records what a claim has shown of the targets. Its version may by now be an old one.
func noteResults(user *record.User, c claim, tried attempt, now time.Time) {
	user.NoteVersion(tried.peerVersion, now)
	for _, o := range c.outgoing {
		id, sent := o.config.ID, o.delivery.Delta
		switch result := tried.results[id]; {
		case result.Confirmed:
			user.Confirm(id, sent.Version, o.delivery.Verifier.Fingerprint(), o.hashToRemember())
			if sent.Version == user.Version {
				user.ConfirmDelta(id, slices.Collect(maps.Keys(sent.Verifiers)), o.untold)
			}
		case result.Needless && o.former:
			user.SetMissed(id, false)
		case result.Needless && sent.Version == user.Version:
			user.ConfirmNeedless(id)
		}
	}
	for id, result := range c.unsent {
		// One that the user has no longer is owed the password if it returns.
		lacks := result.Reason == wire.ReasonNeedsPlaintext || result.Needless
		if lacks && user.TaskID == c.task.ID && user.TargetStates[id].Cancelled != user.Version {
			user.Want(id)
		}
	}
}
