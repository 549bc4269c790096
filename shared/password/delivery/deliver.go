package delivery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/panics"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

const maxErrorBytes = 500

var errClaimEnded = errors.New("the claim ended before the target was written")

// attempt holds the results of a claim.
type attempt struct {
	// results are by target ID.
	results map[string]task.Result
	// peerVersion is the highest version that another Lockstep node reported.
	peerVersion int64
}

// deliverAll calls all of a claim's targets at once. It leaves a fifth of the
// claim's time, or of the caller's, for recording the results.
func (w Worker) deliverAll(ctx context.Context, c claim) attempt {
	left := c.task.Deadline.Sub(w.Service.DB.Now())
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	ctx, cancel := context.WithTimeout(ctx, left-left/5)
	defer cancel()

	outcomes, versions := make([]error, len(c.outgoing)), make([]int64, len(c.outgoing))
	var group sync.WaitGroup
	for i, o := range c.outgoing {
		o.delivery.Report = func(version int64) { versions[i] = version }
		group.Go(func() { outcomes[i] = w.deliver(ctx, c, o) })
	}
	group.Wait()

	a := attempt{results: map[string]task.Result{}}
	for i, o := range c.outgoing {
		a.results[o.config.ID], a.peerVersion = o.resultOf(outcomes[i]), max(a.peerVersion, versions[i])
	}
	maps.Copy(a.results, c.unsent)
	return a
}

func (w Worker) deliver(ctx context.Context, c claim, o outgoing) (err error) {
	// This is a goroutine of its own, where a driver's panic would end the process and be printed whole.
	defer panics.Recover(ctx, &err)
	connection, err := w.Targets.Connect(o.config)
	if err != nil {
		return err
	}
	o.delivery.Fence = &fence{service: w.Service, task: c.task, targetID: o.config.ID, record: c.record, observe: o.observe}
	began := time.Now()
	err = connection.Deliver(ctx, o.delivery)
	if !errors.Is(err, target.ErrBusy) {
		w.Service.Metrics.Stage(metrics.WriteBack, time.Since(began))
	}
	return err
}

func (o outgoing) resultOf(err error) task.Result {
	refusal, refused := errors.AsType[*target.Refusal](err)
	result := resultOf(err)
	switch {
	case !refused && err != nil && o.handedOver:
		return task.Result{Reason: wire.ReasonNeedsPlaintext, Error: result.Error + "; " + mendedByLogin}
	case !refused:
	case o.config.Settings.Peer && !o.former: // A peer that stays disabled has not followed an enable.
	case o.disables && refusal.Closed:
		return task.Result{Needless: true, Error: "left alone, since no password works there: " + result.Error}
	case o.disables && o.scrambled && refusal.NoAccount: // It can't be misnamed, since an earlier disable found it.
		return task.Result{Needless: true, Error: "left alone, since the account was disabled there and is now gone"}
	case o.former && (refusal.Reason == wire.ReasonConflict || refusal.NoAccount || refusal.Closed):
		return task.Result{Needless: true, Error: "left alone, since it is no longer one of the user's targets and " + result.Error}
	}
	return result
}

func resultOf(err error) task.Result {
	if err == nil {
		return task.Result{Confirmed: true}
	}
	text := err.Error()
	result := task.Result{Busy: errors.Is(err, target.ErrBusy), Error: field.Clip(text, maxErrorBytes)}
	if refusal, ok := errors.AsType[*target.Refusal](err); ok {
		result.Reason, result.Chain, result.Unforcible = refusal.Reason, refusal.Chain, refusal.Unforcible
	}
	return result
}

// fence is a target.Fence that checks against the record as the claim read it. A worker
// that pauses past its lease does not recognise later versions, so it won't overwrite them.
type fence struct {
	service  *Service
	task     *task.Task
	targetID string
	record   *record.Record
	observe  bool
}

func (f *fence) Admit(ctx context.Context, stored target.Stored) (int64, error) {
	if f.observe {
		observed, err := txn.Run(ctx, f.service.DB, func(tx *txn.Tx) (*record.Record, error) { return f.recordObservation(tx, stored) })
		if err != nil {
			return 0, fmt.Errorf("record what the target holds: %w", err)
		}
		f.record, f.observe = observed, false
	}
	return f.record.Admit(f.targetID, stored)
}

// recordObservation records that the target's present value may be overwritten. First
// contact and a force each allow that once.
func (f *fence) recordObservation(tx *txn.Tx, stored target.Stored) (*record.Record, error) {
	t, err := f.service.Find(tx, f.task.ID)
	if err != nil {
		return nil, err
	}
	if t == nil || !t.ClaimedBy(f.task.Claim, tx.Now()) {
		return nil, errClaimEnded
	}
	user, err := f.service.LoadUser(tx, t.UserID)
	if err != nil {
		return nil, err
	}
	user.Observe(f.targetID, stored)
	t.Deliveries[slices.IndexFunc(t.Deliveries, func(d task.Delivery) bool { return d.TargetID == f.targetID })].Force = false
	f.service.save(tx, t)
	user.Save(tx)
	return &user.Record, nil
}
