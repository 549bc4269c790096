package console_test

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestTheTimelineShowsAWaitAtABusyTarget(t *testing.T) {
	t.Parallel()
	// A delivery needs all of its claim's time, so it cannot wait long for a turn.
	d := newConsole(t, "--inflight-timeout=25s")
	billing := harness.NewReceiver(t)
	release := stall(billing, http.StatusOK)
	defer release()
	target := billing.Target()
	target.TimeoutSeconds = new(20)
	addUser := d.addDefaultTarget(target)
	var waiting wire.Task
	harness.Eventually(t, "a task finds the target busy", func() bool {
		addUser()
		return slices.ContainsFunc(harness.OK[wire.TaskList](t, d.api.Get("/v1/tasks?status=PENDING")).Tasks, func(task wire.Task) bool {
			waiting = task
			return slices.ContainsFunc(task.Events, func(e wire.TaskEvent) bool { return e.Event == "queued" })
		})
	})
	release()

	d.signInAt(d.api.URL+"/console#tasks/"+waiting.TaskID, d.api.Key)
	d.WaitText("Waited its turn at a busy target, with no retry spent", "Confirmed by every target", "0 of 3")
	d.Screenshot("busy")
}

func TestTheTimelineShowsALateConfirmation(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Second
	d := newConsole(t, "--inflight-timeout="+timeout.String())
	db, err := sql.Open("sqlite", filepath.Join(d.api.Data, "lockstep.db")+"?_pragma=busy_timeout(60000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	alter := func(statement string) {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Error(err)
		}
	}

	// The store fails between the delivery and the worker's report, until the claim has ended.
	billing := harness.NewReceiver(t)
	delivered := make(chan time.Time, 1)
	billing.Answer(func(harness.Message) int {
		alter("ALTER TABLE lockstep_records RENAME TO away")
		delivered <- time.Now()
		return http.StatusOK
	})
	d.addDefaultTarget(billing.Target())()
	billing.Await(t, 1)
	time.Sleep(time.Until((<-delivered).Add(timeout)))
	alter("ALTER TABLE away RENAME TO lockstep_records")

	d.signIn(d.api.Key)
	d.Click("Tasks")
	d.Click("u_1")
	d.WaitText("Committed", "Confirmed late")
	d.wantVisible(".timeline span", "Created", "Taken by a worker", "Timed out", "Confirmed late: every target has the change after all")
	d.wantVisible("main button", "User's history")
	d.Screenshot("late")
}
