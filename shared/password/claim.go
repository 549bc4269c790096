package passwordsync

import (
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const shortestLeaseWait = 20 * time.Millisecond

// claim is the right to one attempt at a task. Without a task, there is nothing
// to do until wait has passed, or ever if that is zero.
type claim struct {
	task    *synctask.Task
	record  *password.Record
	parcels []parcel
	// refused are the deliveries that cannot be attempted, by target ID.
	refused map[string]*target.Refusal
	wait    time.Duration
}

// parcel is what a claim sends to one target.
type parcel struct {
	config   target.Config
	delivery target.Delivery
	force    bool
}

func (p parcel) hashToRemember() string {
	if p.config.Settings.Type != wire.TargetWebhook {
		return ""
	}
	return p.delivery.Verifier.Value
}

// grantOf is the lease of a task's current or next claim.
func grantOf(task *synctask.Task) lease.Grant {
	return lease.Grant{Name: "sync " + task.UserID, Owner: fmt.Sprintf("%s %d %d", task.ID, task.Failures, task.Retries), Fence: task.Claim}
}

// claim takes the user's lease, sets the deadline and records what is about to
// be sent, in one commit. A worker that repeats it gets its own claim again.
func (s *Service) claim(u *unit, worker string, message queue.Message) (claim, error) {
	if !taskIDPattern.MatchString(message.TaskID) {
		return claim{}, errors.New("the message does not name a task")
	}
	task, err := u.findTask(message.TaskID)
	if task == nil {
		return claim{}, err
	}
	now := u.Now()
	// A redrive takes every letter at once, so it is no decision about a held task.
	if task.NeedsPerson() && message.Failure == task.Failures && !task.Held() {
		if err := task.Retry(now, synctask.Order{}, s.Settings.MaxRetries); err != nil {
			return claim{}, err
		}
		u.save(task)
	}
	if task.Status == wire.InFlight && task.Worker == worker {
		return pack(u, task)
	}
	// A claim that ran out before its worker learnt of it has sent nothing.
	if task.Worker == worker && task.FinishLate(now, task.Claim, uncalled(task)) {
		u.save(task)
	}
	if task.Status != wire.Pending {
		return claim{}, nil
	}
	if now.Before(task.DueAt) {
		return claim{wait: task.DueAt.Sub(now)}, nil
	}
	wanted, deadline := grantOf(task), now.Add(s.Settings.InFlightTimeout)
	grant, err := lease.Take(u.Tx, wanted.Name, wanted.Owner, deadline)
	if held, ok := errors.AsType[*lease.HeldError](err); ok {
		// Waiting as long as the lease is old doubles the gaps: quick behind a
		// quick holder, and few receives behind a dead one.
		return claim{wait: max(min(now.Sub(held.Since), held.Until.Sub(now)), shortestLeaseWait)}, nil
	}
	if err != nil {
		return claim{}, err
	}
	if err := task.Begin(now, worker, grant.Fence, deadline); err != nil {
		return claim{}, err
	}
	return pack(u, task)
}

func uncalled(task *synctask.Task) map[string]synctask.Result {
	results := map[string]synctask.Result{}
	for _, d := range task.Deliveries {
		results[d.TargetID] = synctask.Result{Busy: true}
	}
	return results
}

// pack prepares a claimed task's deliveries, and saves what they will send.
func pack(u *unit, task *synctask.Task) (claim, error) {
	usr, err := u.user(task.UserID)
	if err != nil {
		return claim{}, err
	}
	if usr.TaskID != task.ID || usr.delta.ID != task.DeltaID {
		return claim{}, errStaleRead
	}
	c := claim{task: task, record: &usr.Record, refused: map[string]*target.Refusal{}}
	for _, d := range task.Deliveries {
		if d.Status != wire.InFlight {
			continue
		}
		config, value, refusal := usr.verifierFor(d.TargetID)
		if refusal != nil {
			c.refused[d.TargetID] = refusal
			continue
		}
		usr.WillSend(config.ID, value.Mark())
		delivery := target.Delivery{MessageID: d.MessageID, Delta: usr.delta.Message(usr.LastHash(config.ID), value.Value), Verifier: value}
		c.parcels = append(c.parcels, parcel{config: config, delivery: delivery, force: d.Force})
	}
	u.save(task)
	u.saveRecord(usr)
	return c, nil
}

func (usr *user) verifierFor(targetID string) (target.Config, verifier.Verifier, *target.Refusal) {
	config, ok := usr.configs.WithID(targetID)
	value := usr.delta.Verifiers[targetID]
	switch {
	case !ok:
		return config, value, target.Rejected("the target was deleted")
	case !config.Accepts(usr.id):
		return config, value, target.Rejected("the target's accounts no longer include this user")
	case value.Format == config.Format():
		return config, value, nil
	}
	value, ok = verifier.FromHash(config.Format(), usr.Hash)
	switch {
	case !ok:
		return config, value, needsPlaintext(fmt.Sprintf("the target holds %s, which cannot be made from this change's hash", config.Format()))
	case config.FencedByValue() && (!value.Salted() || usr.HashRecurs()):
		return config, value, needsPlaintext("the target keeps no version, and this hash is not unique to its change")
	}
	return config, value, nil
}

func needsPlaintext(why string) *target.Refusal {
	return &target.Refusal{Reason: wire.ReasonNeedsPlaintext, Detail: why + "; reset or change the password on this node"}
}
