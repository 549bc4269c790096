package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestAnOutageIsFoundAndFixed(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	billing, _ := d.receiver("billing", http.StatusServiceUnavailable), d.receiver("standby", http.StatusConflict)
	d.receiver("wiki", http.StatusOK)
	d.change("u_1007", "wiki")
	conflict := d.change("u_2210", "standby", "wiki")
	var failed []wire.Task
	for _, userID := range []string{"u_1042", "u_1187", "u_3051"} {
		failed = append(failed, d.change(userID, "billing", "wiki"))
	}

	d.signIn(d.api.Key)
	d.heading("Open failures")
	if got := d.texts("h2"); !slices.Equal(got, []string{"billing 3 open", "standby 1 open"}) {
		t.Errorf("the targets are %q", got)
	}
	d.Resize(1000, 560)
	d.Screenshot("failures")

	d.Click("u_1042")
	d.heading("Password change for u_1042")
	d.WaitText("Out of retries", "3 of 3", "503", failed[0].Deliveries[0].MessageID)
	if got := d.texts(".timeline li"); len(got) != len(failed[0].Events) || !strings.HasPrefix(got[0], "Created") || !strings.HasPrefix(got[len(got)-1], "Failed") {
		t.Errorf("the timeline is %q", got)
	}
	if slices.Contains(d.texts("button"), "Force…") {
		t.Error("force is offered without a conflict")
	}
	d.Screenshot("task")

	// The page follows the task by itself.
	release := stall(billing, http.StatusOK)
	d.Click("Retry")
	d.WaitText("Retried by key admin")
	release()
	d.WaitText("Confirmed by every target")

	d.Click("Failures")
	d.Click("Retry all 2")
	d.WaitText("Retried 2 tasks for billing")
	for _, task := range failed {
		if task = d.api.AwaitTask(t, task.TaskID); task.Status != wire.Committed {
			t.Errorf("%s is %s", task.UserID, task.Status)
		}
	}
	d.wantUnchanged(conflict)
}

func TestCancelAndAStalePage(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	d.receiver("billing", http.StatusBadRequest)
	first, second := d.change("u_1", "billing"), d.change("u_2", "billing")
	d.signIn(d.api.Key)

	d.Click("u_1")
	d.Click("Cancel task…")
	d.WaitText("stops carrying this change to billing")
	d.Screenshot("cancel")
	d.Click("Cancel task")
	d.WaitText("Cancelled by key admin")
	if task := d.task(first.TaskID); task.Reason != wire.ReasonCancelled {
		t.Errorf("the task is %s %s", task.Status, task.Reason)
	}

	d.Click("Failures")
	d.Click("u_2")
	d.heading("Password change for u_2")
	d.freeze()
	d.api.Post("/v1/tasks/"+second.TaskID+"/cancel", wire.Empty{}).Want(t, harness.Success)
	d.Click("Retry")
	d.WaitText("Nothing was done", "Cancelled by key admin")
	d.Screenshot("stale")
	d.Click("Failures")
	d.WaitText("No open failures")
	d.wantNoText("has reached")
	d.WaitText("Cancelled changes are not listed here, and their targets may hold an older password")
	d.Screenshot("no-failures")
	d.Click("Show closed failures")
	d.heading("Tasks")
	d.wantVisible("tbody .badge", "Cancelled", "Cancelled")
	d.lookUp("u_1")
	d.WaitText("Cancelled not confirmed by billing")
}

func TestLongListsAreFilteredAndPaged(t *testing.T) {
	t.Parallel()
	const failures = 52
	d := newConsole(t)
	d.change("u_fine")
	billing := harness.NewReceiver(t)
	billing.Always(http.StatusBadRequest)
	addUser := d.addDefaultTarget(billing.Target())
	for range failures {
		addUser()
	}
	harness.Eventually(t, "every task has failed", func() bool {
		return len(harness.OK[wire.TaskList](t, d.api.Get("/v1/tasks?status=FAILED&limit=200")).Tasks) == failures
	})
	rows := func(n int) { d.Wait(fmt.Sprint(`document.querySelectorAll("tbody tr").length === `, n)) }

	d.signIn(d.api.Key)
	rows(8)
	d.Click("Show all 52")
	rows(failures)

	d.Click("Tasks")
	rows(50)
	d.Screenshot("tasks")
	d.Click("Next page")
	rows(3)
	d.Click("Committed")
	rows(1)
	d.WaitText("u_fine")
}
