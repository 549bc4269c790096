package delivery

import (
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const shortestLeaseWait = 20 * time.Millisecond

// claim is the right to one attempt at a task. If task is nil, the worker should
// try again after wait, or drop the message if wait is zero.
type claim struct {
	task *task.Task
	// record is the user's, as the claim committed it.
	record   *record.Record
	outgoing []outgoing
	// unsent has the results of the deliveries that are not attempted, by target ID.
	unsent map[string]task.Result
	wait   time.Duration
}

// grantOf is the lease of a task's current or next claim.
func grantOf(t *task.Task) lease.Grant {
	return lease.Grant{Name: "sync " + t.UserID, Owner: fmt.Sprintf("%s %d %d", t.ID, t.Failures, t.Retries), FencingToken: t.Claim}
}

// claim takes the user's lease, sets the deadline and records what is about to
// be sent, in one commit. A worker that repeats it gets its own claim again.
func (s *Service) claim(tx *txn.Tx, worker string, message queue.Message) (claim, error) {
	if !field.IsTaskID(message.TaskID) {
		return claim{}, errors.New("the message does not name a task")
	}
	t, err := s.Find(tx, message.TaskID)
	if t == nil {
		return claim{}, err
	}
	now := tx.Now()
	// A redrive resends all dead letters at once. That is not an operator's choice to retry a held task.
	if t.NeedsOperator() && message.Failure == t.Failures && !t.Held() {
		if err := t.Retry(now, task.Action{}, s.Settings.MaxRetries); err != nil {
			return claim{}, err
		}
		s.save(tx, t)
	}
	if t.Status == wire.InFlight && t.Worker == worker {
		return s.prepare(tx, t, "")
	}
	// A claim that ran out before its worker saw the commit succeed has sent nothing.
	if t.Worker == worker && t.FinishLate(now, t.Claim, notAttempted(t)) {
		s.save(tx, t)
	}
	if !t.AwaitsWorker() {
		return claim{}, nil
	}
	if now.Before(t.DueAt) {
		return claim{wait: t.DueAt.Sub(now)}, nil
	}
	grant, err := s.takeLease(tx, t)
	if held, ok := errors.AsType[*lease.HeldError](err); ok {
		// Wait for as long as the lease has been held, which is an exponential backoff:
		// a short wait if the holder is quick, and few receives if it has crashed.
		return claim{wait: max(min(now.Sub(held.Since), held.Until.Sub(now)), shortestLeaseWait)}, nil
	}
	if err != nil {
		return claim{}, err
	}
	if err := t.Begin(now, worker, grant.FencingToken, grant.Until); err != nil {
		return claim{}, err
	}
	return s.prepare(tx, t, "")
}

func (s *Service) takeLease(tx *txn.Tx, t *task.Task) (lease.Grant, error) {
	wanted := grantOf(t)
	return lease.Take(tx, wanted.Name, wanted.Owner, tx.Now().Add(s.Settings.InFlightTimeout))
}

// notAttempted returns the results of a claim that called no target. They spend no retry.
func notAttempted(t *task.Task) map[string]task.Result {
	results := map[string]task.Result{}
	for _, d := range t.Deliveries {
		results[d.TargetID] = task.Result{Busy: true}
	}
	return results
}

// prepare builds a claimed task's deliveries, and saves what they will send. Only a hand-over has a password.
func (s *Service) prepare(tx *txn.Tx, t *task.Task, password string) (claim, error) {
	user, err := s.LoadUser(tx, t.UserID)
	if err != nil {
		return claim{}, err
	}
	if user.TaskID != t.ID || user.Delta.ID != t.DeltaID {
		return claim{}, errStaleRead
	}
	c := claim{task: t, unsent: map[string]task.Result{}}
	for _, d := range t.Deliveries {
		if d.Status != wire.InFlight {
			continue
		}
		o, result := outgoingFor(user, t, d, password)
		if result != nil {
			c.unsent[d.TargetID] = *result
			continue
		}
		user.WillSend(d.TargetID, o.delivery.Delta.Version, o.delivery.Verifier.Fingerprint())
		c.outgoing = append(c.outgoing, o)
	}
	s.save(tx, t)
	user.Save(tx)
	c.record = &user.Record
	return c, nil
}
