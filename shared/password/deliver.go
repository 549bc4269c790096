package passwordsync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/target"
)

const maxErrorBytes = 500

var errClaimEnded = errors.New("the claim ended before the target was written")

// attempt is what came of a claim.
type attempt struct {
	// results are by target ID.
	results map[string]synctask.Result
	// peerVersion is the highest version that another Lockstep node reported.
	peerVersion int64
}

// deliverAll sends every parcel at once.
// It leaves a fifth of the claim's time, or of the caller's, to record them in.
func (w Worker) deliverAll(ctx context.Context, c claim) attempt {
	left := c.task.Deadline.Sub(w.Service.DB.Now())
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	ctx, cancel := context.WithTimeout(ctx, left-left/5)
	defer cancel()

	outcomes, versions := make([]error, len(c.parcels)), make([]int64, len(c.parcels))
	var group sync.WaitGroup
	for i, p := range c.parcels {
		p.delivery.Report = func(version int64) { versions[i] = version }
		group.Go(func() { outcomes[i] = w.deliver(ctx, c, p) })
	}
	group.Wait()

	a := attempt{results: map[string]synctask.Result{}}
	for i, p := range c.parcels {
		a.results[p.config.ID], a.peerVersion = resultOf(outcomes[i]), max(a.peerVersion, versions[i])
	}
	for targetID, refusal := range c.refused {
		a.results[targetID] = resultOf(refusal)
	}
	return a
}

func (w Worker) deliver(ctx context.Context, c claim, p parcel) error {
	connection, err := w.Targets.Connect(p.config)
	if err != nil {
		return err
	}
	p.delivery.Fence = &fence{
		service: w.Service, task: c.task, targetID: p.config.ID, record: c.record,
		observe: p.force || !c.record.Contacted(p.config.ID),
	}
	began := time.Now()
	err = connection.Deliver(ctx, p.delivery)
	if !errors.Is(err, target.ErrBusy) {
		w.Service.Metrics.Stage(metrics.WriteBack, time.Since(began))
	}
	return err
}

func resultOf(err error) synctask.Result {
	if err == nil {
		return synctask.Result{Confirmed: true}
	}
	text := err.Error()
	result := synctask.Result{Busy: errors.Is(err, target.ErrBusy), Error: strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "")}
	if refusal, ok := errors.AsType[*target.Refusal](err); ok {
		result.Reason, result.Chain, result.Unforcible = refusal.Reason, refusal.Chain, refusal.Unforcible
	}
	return result
}

// fence judges by the record as the claim saw it. A worker that pauses past its
// lease therefore knows nothing of later versions, and refuses to replace them.
type fence struct {
	service  *Service
	task     *synctask.Task
	targetID string
	record   *password.Record
	observe  bool
}

func (f *fence) Admit(ctx context.Context, held target.Holding) (int64, error) {
	if f.observe {
		record, err := step(ctx, f.service, func(u *unit) (*password.Record, error) { return f.recordObservation(u, held) })
		if err != nil {
			return 0, fmt.Errorf("record what the target holds: %w", err)
		}
		f.record, f.observe = record, false
	}
	return f.record.Admit(f.targetID, held)
}

// recordObservation spends the one look that first contact or a force allows.
func (f *fence) recordObservation(u *unit, held target.Holding) (*password.Record, error) {
	task, err := u.findTask(f.task.ID)
	if err != nil {
		return nil, err
	}
	if task == nil || !task.HeldBy(f.task.Claim, u.Now()) {
		return nil, errClaimEnded
	}
	usr, err := u.user(task.UserID)
	if err != nil {
		return nil, err
	}
	usr.Observe(f.targetID, held)
	task.Deliveries[slices.IndexFunc(task.Deliveries, func(d synctask.Delivery) bool { return d.TargetID == f.targetID })].Force = false
	u.save(task)
	u.saveRecord(usr)
	return &usr.Record, nil
}
