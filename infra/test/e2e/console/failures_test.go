package console_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv/browser"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestFailuresComeBackWhileATargetIsStillDown(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	billing := d.receiver("billing", http.StatusServiceUnavailable)
	d.change("u_1", "billing")
	d.change("u_2", "billing")
	d.signIn(d.api.Key)
	d.heading("Open failures")
	d.speedUpTimers()
	browser.Eval[bool](d.Page, `(new MutationObserver(() => {
		window.allClear ||= document.body.textContent.includes("No open failures");
	}).observe(document.body, { childList: true, subtree: true }), true)`)

	release := stall(billing, http.StatusServiceUnavailable)
	d.Click("Retry all 2")
	d.WaitText("Retried 2 tasks for billing", "2 changes are still on the way")
	d.wantVisible("main h2", "Still on the way 2 changes")
	d.Screenshot("on-the-way")

	d.tabTo("u_2")
	release()
	d.WaitText("billing 2 open")
	d.wantVisible("main h2", "billing 2 open")
	d.wantVisible(":focus", "u_2")
	if browser.Eval[bool](d.Page, "window.allClear === true") {
		t.Error("the page said that there were no open failures")
	}

	d.api.Kill()
	d.WaitText("Not updated since", "Lockstep did not answer")
	d.Screenshot("not-updated")
	d.api.Restart(t)
	d.Wait(`!document.body.innerText.includes("Not updated since")`)
	d.TakeErrors() // They are about the refused connections.
}

func TestTheListOfTasksAndAUsersPageFollowAChange(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	wiki := d.receiver("wiki", http.StatusOK)
	d.signIn(d.api.Key)
	d.speedUpTimers()
	for userID, open := range map[string]func(){"u_1": func() { d.Click("Tasks"); d.heading("Tasks") }, "u_2": func() { d.lookUp("u_2") }} {
		release := stall(wiki, http.StatusOK)
		d.api.Post("/v1/passwords/reset", wire.ResetRequest{UserID: userID, NewPassword: password, Targets: []string{"wiki"}}).Want(t, harness.Success)
		open()
		d.Wait(`document.querySelector("main .badge.wait")`)
		release()
		d.Wait(`!document.querySelector("main .badge.wait") && document.querySelector("main").innerText.includes("Committed")`)
	}
}

func TestChangesThatARestoreHeldAreSentOnlyAfterAQuestion(t *testing.T) {
	t.Parallel()
	d := newConsole(t, "--retry-delay=5m")
	billing := d.receiver("billing", http.StatusServiceUnavailable)
	reset := wire.ResetRequest{UserID: "u_1", NewPassword: password, Targets: []string{"billing"}}
	waiting := harness.OK[wire.Changed](t, d.api.Post("/v1/passwords/reset", reset)).Task
	harness.Eventually(t, "the first attempt has failed", func() bool { return d.task(waiting.TaskID).Retries == 1 })
	billing.Always(http.StatusBadRequest)
	rejected := d.change("u_2", "billing")
	d.api = d.restored()
	held := []wire.Task{d.task(waiting.TaskID), d.task(rejected.TaskID)}
	since := d.change("u_3", "billing")
	billing.Always(http.StatusOK)
	commits := func(task wire.Task) {
		t.Helper()
		if task = d.api.AwaitTask(t, task.TaskID); task.Status != wire.Committed {
			t.Errorf("the task of %s is %s", task.UserID, task.Status)
		}
	}

	d.signIn(d.api.Key)
	d.heading("Open failures")
	if got := slices.Sorted(slices.Values(d.texts(`td[data-column="Reason"]`))); !slices.Equal(got, []string{"Held by a restore", "Rejected", "Rejected Held by a restore"}) {
		t.Errorf("the reasons are %q", got)
	}
	d.Click("Retry all 3…")
	d.WaitText("A restore held 2 changes for billing", "can put the older one back")
	d.Screenshot("held")
	d.Click("Go back")
	d.Click("Retry all 3…")
	d.wantUnchanged(since)
	d.Click("Retry the other 1")
	d.WaitText("Retried 1 task for billing. Left 2 held by a restore.")
	commits(since)
	d.wantUnchanged(held[0])
	d.wantUnchanged(held[1])

	d.Click("u_1")
	d.Click("Retry…")
	d.WaitText("the password that u_1 had in the backup to billing")
	d.Screenshot("held-task")
	d.wantUnchanged(held[0])
	d.Click("Retry")
	d.WaitText("The task was sent again")
	commits(held[0])

	d.Click("Failures")
	d.heading("Open failures")
	d.Click("Retry…")
	d.Click("Retry")
	d.WaitText("Retried 1 task for billing")
	commits(held[1])
}

// restored backs up the server, loses it, and starts another from the backup.
func (d console) restored() *harness.Node {
	d.Helper()
	file, data := filepath.Join(d.TempDir(), "backup"), filepath.Join(d.TempDir(), "data")
	for _, args := range [][]string{
		{"backup", file, "--data", d.api.Data},
		{"restore", file, "--data", data, "--from-keyring", filepath.Join(d.api.Data, "keyring.json")},
	} {
		cmd := exec.CommandContext(d.Context(), harness.Binary(d), args...)
		cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
		if output, err := cmd.CombinedOutput(); err != nil {
			d.Fatalf("lockstep %s: %v\n%s", args[0], err, output)
		}
	}
	d.api.Kill()
	if err := os.WriteFile(filepath.Join(data, "admin.key"), []byte(d.api.Key), 0o600); err != nil {
		d.Fatal(err)
	}
	return harness.Launch(d, harness.Config{Data: data}).Await(d)
}
