package password_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/queue/memory"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/target"
)

func TestABusyTargetSpendsNoRetryAndHoldsUpNoOther(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		busy, down, healthy := n.addCache("busy"), n.addCache("down"), n.addCache("healthy")
		busy.fault, down.fault = target.ErrBusy, errDown
		task := n.reset("password 1")
		for range 20 {
			time.Sleep(n.attempt(task))
		}
		if task = n.expect(task, "PENDING"); task.Retries != 3 || down.attempts != 4 || healthy.writes != 1 {
			t.Errorf("%d attempts at the target that is down, in %+v", down.attempts, task)
		}
		busy.fault = nil
		if task = n.expect(n.runWorker(task), "retries_exhausted"); task.Deliveries[0].Status != wire.Committed {
			t.Errorf("got %+v", task.Deliveries)
		}
	})
}

func TestATargetThatIsAlwaysBusyFailsWithinADayOrSo(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addCache("busy").fault = target.ErrBusy
		began := time.Now()
		n.expect(n.runWorker(n.reset("password 1")), "retries_exhausted")
		if took := time.Since(began); took < 9*time.Hour || took > 36*time.Hour {
			t.Errorf("failed after %s", took)
		}
	})
}

// freezing is a store that can stop answering. A commit that was sent to it
// applies when it thaws, whether or not its caller is still waiting.
type freezing struct {
	store.Store
	thaw atomic.Pointer[time.Time]
	// atCommit freezes the store for this long at the next commit.
	atCommit atomic.Int64
}

func (f *freezing) freeze(d time.Duration) { f.thaw.Store(new(time.Now().Add(d))) }

func (f *freezing) frozenFor() time.Duration {
	if thaw := f.thaw.Load(); thaw != nil {
		return time.Until(*thaw)
	}
	return 0
}

func (f *freezing) wait(ctx context.Context) error {
	if f.frozenFor() <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(f.frozenFor()):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *freezing) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if err := f.wait(ctx); err != nil {
		return store.Record{}, err
	}
	return f.Store.Get(ctx, key)
}

func (f *freezing) Commit(ctx context.Context, writes ...store.Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if d := f.atCommit.Swap(0); d > 0 {
		f.freeze(time.Duration(d))
	}
	done := make(chan error, 1)
	time.AfterFunc(f.frozenFor()-time.Millisecond, func() { done <- f.Store.Commit(context.Background(), writes...) })
	if err := f.wait(ctx); err != nil {
		return err
	}
	return <-done
}

func (n *node) freezable() *freezing {
	f := &freezing{Store: n.DB.Store}
	n.DB.Store = f
	return f
}

func TestADeliveryIsRecordedAfterTheStoreFreezes(t *testing.T) {
	for _, freeze := range []time.Duration{27 * time.Second, 3 * time.Minute} {
		simulate(t, func(t *testing.T, n *node) {
			a, db := n.addCache("system"), n.freezable()
			a.beforeWrite = func() { db.freeze(freeze) }
			task := n.reset("password 1")
			n.attempt(task)
			if n.expect(task, "COMMITTED"); a.attempts != 1 || n.alarms.raised.Load() != 0 {
				t.Errorf("after %s: %d attempts, %d alarms", freeze, a.attempts, n.alarms.raised.Load())
			}
			n.expectAudit(wire.InSync)
		})
	}
}

func TestAClaimThatTheStoreFrozeInIsStillDelivered(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a, db := n.addCache("system"), n.freezable()
		task := n.reset("password 1")
		db.atCommit.Store(int64(27 * time.Second))
		n.attempt(task)
		if task = n.expect(task, "COMMITTED"); a.attempts != 1 || len(task.Events) != 3 {
			t.Errorf("%d attempts in %+v", a.attempts, task)
		}
	})
}

func TestAClaimThatRanOutUnusedIsQueuedAgain(t *testing.T) {
	for _, freeze := range []time.Duration{31 * time.Second, 3 * time.Minute} {
		simulate(t, func(t *testing.T, n *node) {
			a, db := n.addCache("system"), n.freezable()
			task := n.reset("password 1")
			db.atCommit.Store(int64(freeze))
			if task = n.expect(n.runWorker(task), "COMMITTED"); a.attempts != 1 || task.Retries != 0 || n.alarms.raised.Load() != 0 {
				t.Errorf("after %s: %d attempts and %d alarms for %+v", freeze, a.attempts, n.alarms.raised.Load(), task)
			}
		})
	}
}

func TestALateReportReopensATaskOnlyIfItsTargetWasNotCalled(t *testing.T) {
	for want, fault := range map[string]error{"PENDING": target.ErrBusy, "timeout": errDown} {
		simulate(t, func(t *testing.T, n *node) {
			a, db := n.addCache("system"), n.freezable()
			n.addCache("other").fault = fault
			a.beforeWrite = func() { db.freeze(31 * time.Second) }
			task := n.reset("password 1")
			n.attempt(task)
			n.expect(task, want)
		})
	}
}

func TestALateConfirmationClosesATimeoutUnlessTheTaskHasMovedOn(t *testing.T) {
	for want, meanwhile := range map[string]func(*node, wire.Task){
		"COMMITTED":  func(*node, wire.Task) {},
		"PENDING":    func(n *node, task wire.Task) { n.retry(task, false) },
		"superseded": func(n *node, _ wire.Task) { n.reset("password 2") },
	} {
		simulate(t, func(t *testing.T, n *node) {
			a, task := n.addCache("system"), n.reset("password 1")
			a.beforeWrite = func() {
				time.Sleep(time.Minute)
				meanwhile(n, n.expect(task, "timeout"))
			}
			n.attempt(task)
			n.expect(task, want)
		})
	}
}

// slowLease is a store that runs stall before its next read of a lease.
type slowLease struct {
	store.Store
	stall func()
}

func (s *slowLease) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if strings.HasPrefix(key.Partition, "lease#") {
		once(&s.stall)
	}
	return s.Store.Get(ctx, key)
}

func TestAResultCountsIfTheDeadlinePassesWhileItIsRecorded(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a, task, db := n.addCache("system"), n.reset("password 1"), &slowLease{Store: n.DB.Store}
		n.DB.Store = db
		a.beforeWrite = func() {
			time.Sleep(n.Delivery.Settings.InFlightTimeout - time.Second)
			db.stall = func() { time.Sleep(2 * time.Second) }
		}
		n.attempt(task)
		n.expect(task, "COMMITTED")
	})
}

func TestAStoppingWorkerGivesUpOnAFrozenStore(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		work := memory.New()
		n.Delivery.Queue = work
		a, db := n.addCache("system"), n.freezable()
		running, stop := context.WithCancel(t.Context())
		var stopped time.Time
		a.beforeWrite = func() {
			db.freeze(time.Hour)
			stopped = time.Now()
			stop()
		}
		n.reset("password 1")
		n.worker.Consume(running, work)
		if took := time.Since(stopped); took != n.Delivery.Settings.InFlightTimeout {
			t.Errorf("stopped after %s", took)
		}
	})
}
