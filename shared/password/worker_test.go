package password_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/target"
)

func TestATransientErrorGetsFourAttemptsAndARefusalOne(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		healthy, down, refusing := n.addCache("healthy"), n.addCache("down"), n.addCache("refusing")
		down.fault, refusing.fault = errDown, target.Rejected("no such account")
		began := time.Now()
		task := n.expect(n.runWorker(n.reset("password 1")), "rejected")
		if healthy.attempts != 1 || down.attempts != 4 || refusing.attempts != 1 || time.Since(began) != 105*time.Second {
			t.Errorf("attempts: %d, %d and %d, in %s", healthy.attempts, down.attempts, refusing.attempts, time.Since(began))
		}
		if d := task.Deliveries[0]; d.Reason != wire.ReasonRetriesExhausted || d.Error != errDown.Error() || n.alarms.raised.Load() != 1 {
			t.Errorf("got %+v and %d alarms", d, n.alarms.raised.Load())
		}
	})
}

func TestARepeatedOrEarlyMessageMakesNoAttempt(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		task := n.reset("password 1")
		a.beforeRead, a.lostReply = func() { n.attempt(task) }, errDown
		n.attempt(task)
		time.Sleep(time.Second)
		if wait := n.attempt(task); wait != 4*time.Second || a.attempts != 1 {
			t.Errorf("%d attempts, and a wait of %s", a.attempts, wait)
		}
		n.attempt(n.expect(n.runWorker(task), "COMMITTED"))
		if a.attempts != 2 {
			t.Errorf("%d attempts", a.attempts)
		}
	})
}

func TestWaitingForTheLeaseSpendsNoRetry(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		var next wire.Task
		a.beforeWrite = func() {
			next = n.reset("password 2")
			if wait := n.attempt(next); wait == 0 || a.attempts != 1 {
				t.Errorf("beside the lease's holder: %d attempts, and a wait of %s", a.attempts, wait)
			}
		}
		n.attempt(n.reset("password 1"))
		if task := n.expect(n.runWorker(next), "COMMITTED"); task.Retries != 0 {
			t.Errorf("%d retries", task.Retries)
		}
	})
}

func TestADeadLetterRetriesItsOwnFailureOnce(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		a.fault = target.Rejected("not yet")
		task := n.runWorker(n.reset("password 1"))
		redrive := func(index, wantAttempts int) {
			t.Helper()
			if _, err := n.worker.Handle(t.Context(), n.deadLetters.messages[index]); err != nil || a.attempts != wantAttempts {
				t.Fatalf("after dead letter %d: %d attempts, %v", index, a.attempts, err)
			}
		}
		n.attempt(task) // A plain message never reopens a task.
		redrive(0, 2)
		a.fault = nil
		redrive(0, 2)
		redrive(1, 3)
		n.expect(task, "COMMITTED")
	})
}

func TestWhoeverReadsAnOverdueTaskFailsIt(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		task := n.reset("password 1")
		a.beforeWrite = func() {
			time.Sleep(30*time.Second - time.Millisecond)
			n.expect(task, "IN_FLIGHT")
			time.Sleep(time.Millisecond)
			n.expect(task, "timeout")
		}
		a.lostReply = errDown
		n.attempt(task)
		n.expect(task, "timeout")
		n.expect(n.runWorker(n.retry(task, false)), "COMMITTED")
	})
}

func TestTheSweeperFailsStaleTasksAndItsAlarmClearsByItself(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		a.beforeWrite = func() {
			time.Sleep(30 * time.Second)
			require.NoError(t, n.Delivery.Sweep(t.Context(), nil))
		}
		a.lostReply = errDown
		task := n.reset("password 1")
		n.attempt(task)
		if n.alarms.raised.Load() != 1 || n.alarms.open.Load() != 1 {
			t.Errorf("%d alarms raised, %d open", n.alarms.raised.Load(), n.alarms.open.Load())
		}
		_, err := n.Delivery.Cancel(t.Context(), fixture.Caller, task.TaskID)
		require.NoError(t, err)
		require.NoError(t, n.Delivery.Sweep(t.Context(), nil))
		if n.alarms.open.Load() != 0 {
			t.Error("the alarm stays after a cancel")
		}
	})
}

func TestTheSweeperSendsALostMessageAgainAndGivesUpAfterADay(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addCache("system")
		n.queue.fault = errDown
		task := n.reset("password 1")
		n.queue.fault = nil
		for range 60 {
			time.Sleep(time.Second)
			require.NoError(t, n.Delivery.Sweep(t.Context(), nil))
		}
		if want := slices.Repeat([]queue.Message{{TaskID: task.TaskID}}, 2); !slices.Equal(n.queue.messages, want) {
			t.Errorf("in the first minute: %v", n.queue.messages)
		}
		time.Sleep(24*time.Hour - time.Minute)
		require.NoError(t, n.Delivery.Sweep(t.Context(), nil))
		n.expect(task, "undelivered")
	})
}

func TestARestartResumesWhatWasInFlight(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		task := n.reset("password 1")
		a.beforeWrite = func() {
			require.NoError(t, n.Delivery.Resume(t.Context()))
			if wait := n.attempt(task); wait != 0 || len(n.queue.messages) != 2 {
				t.Errorf("a wait of %s, and the messages %v", wait, n.queue.messages)
			}
		}
		n.attempt(task)
		if task = n.expect(task, "COMMITTED"); task.Retries != 1 || task.Events[2].Event != "resumed" {
			t.Errorf("got %+v", task)
		}
	})
}

func TestADeletedTargetRejectsItsDeliveriesAndLeavesItsUsers(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addCache("system")
		task := n.reset("password 1")
		require.NoError(t, target.Registry{DB: n.DB}.Delete(t.Context(), "system"))
		namesake := n.addCache("system")
		n.expect(n.runWorker(task), "rejected")
		if status := n.status(); len(status.Targets) != 0 || namesake.attempts != 0 {
			t.Errorf("targets %v, %d attempts", status.Targets, namesake.attempts)
		}
	})
}

func TestOperatorsMoveOnlyTasksThatCanMove(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		task := n.reset("password 1")
		_, err := n.Delivery.Retry(t.Context(), fixture.Caller, task.TaskID, wire.RetryRequest{})
		wantCode(t, err, problem.InvalidState)
		_, err = n.Delete(t.Context(), fixture.Caller, wire.UserRequest{UserID: user})
		wantCode(t, err, problem.InvalidState)
		for _, want := range []problem.Code{"", problem.InvalidState} {
			_, err = n.Delivery.Cancel(t.Context(), fixture.Caller, task.TaskID)
			wantCode(t, err, want)
		}
		if task = n.expect(n.runWorker(task), "cancelled"); task.Open || a.attempts != 0 {
			t.Errorf("%d attempts at %+v", a.attempts, task)
		}
		_, err = n.Delivery.Cancel(t.Context(), fixture.Caller, "no such task")
		wantCode(t, err, problem.NotFound)
	})
}

func TestAWaitEndsSoonAfterTheTaskFinishesOrAtItsLimit(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addCache("system")
		task, began := n.reset("password 1"), time.Now()
		time.AfterFunc(3*time.Second, func() { n.attempt(task) })
		if got, err := n.Delivery.Task(t.Context(), task.TaskID, time.Second); err != nil || got.Status != wire.Pending || time.Since(began) != time.Second {
			t.Errorf("got %s, %v after %s", got.Status, err, time.Since(began))
		}
		if got, err := n.Delivery.Task(t.Context(), task.TaskID, 20*time.Second); err != nil || got.Status != wire.Committed || time.Since(began) > 3250*time.Millisecond {
			t.Errorf("got %s, %v after %s", got.Status, err, time.Since(began))
		}
	})
}

func TestPagesListEachMatchingTaskOnce(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addCache("good")
		n.addCache("bad").fault = target.Rejected("no")
		for i := range 30 { // In rotation: committed, failed, left pending.
			changed, err := n.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: fmt.Sprint(i), NewPassword: "password 1", Targets: []string{[]string{"good", "bad", "good"}[i%3]}})
			if require.NoError(t, err); i%3 < 2 {
				n.runWorker(changed.Task)
			}
		}
		for _, c := range []struct {
			filter wire.TaskFilter
			want   int
		}{
			{wire.TaskFilter{}, 30},
			{wire.TaskFilter{Open: new(true)}, 20},
			{wire.TaskFilter{Open: new(false)}, 10},
			{wire.TaskFilter{Status: wire.Failed, Open: new(true)}, 10},
			{wire.TaskFilter{Status: wire.Pending}, 10},
			{wire.TaskFilter{Target: "good", Open: new(true)}, 10},
			{wire.TaskFilter{Target: "bad", Status: wire.Committed}, 0},
		} {
			var ids []string
			for filter, more := c.filter, true; more; more = filter.Cursor != "" {
				filter.Limit = new(4)
				page, err := n.Delivery.Tasks(t.Context(), filter)
				require.NoError(t, err)
				for _, task := range page.Tasks {
					ids = append(ids, task.TaskID)
				}
				filter.Cursor = page.Cursor
			}
			if distinct := slices.Compact(slices.Sorted(slices.Values(ids))); len(ids) != c.want || len(distinct) != c.want {
				t.Errorf("%+v: %d tasks, %d distinct, want %d", c.filter, len(ids), len(distinct), c.want)
			}
		}
		_, err := n.Delivery.Tasks(t.Context(), wire.TaskFilter{Cursor: "created.!"})
		wantCode(t, err, problem.InvalidRequest)
	})
}
