package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// lockCodes leaves a purpose locked, and without a live code.
func (d console) lockCodes(subject, purpose string) {
	d.Helper()
	d.api.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: subject, Purpose: &purpose, MaxAttempts: new(1)}).Want(d, harness.Success)
	d.api.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: subject, Purpose: &purpose, Value: "0"}).Want(d, problem.Mismatch)
	d.api.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: subject, Purpose: &purpose}).Want(d, harness.Success)
}

func (d console) addAuthenticator(subject, label string) {
	d.Helper()
	request := wire.ImportAuthenticatorRequest{Subject: subject, Label: &label, Secret: new("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ")}
	d.api.Post("/v1/authenticators/import", request).Want(d, harness.Success)
}

func (d console) addSession(subject, purpose, label string) {
	d.Helper()
	d.api.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: subject, Purpose: &purpose, Kind: new(wire.KindRotating), Label: &label}).Want(d, harness.Success)
}

func (d console) account(userID string) wire.AccountStatus {
	d.Helper()
	return harness.OK[wire.AccountStatus](d, d.api.Post("/v1/accounts/status", wire.UserRequest{UserID: userID}))
}

func TestAnAccountIsDisabledAndEnabledOnlyAfterAQuestion(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	d.receiver("wiki", http.StatusOK)
	d.change("u_7", "wiki")
	d.addSession("u_7", "laptop", "Firefox on Linux")
	d.addAuthenticator("u_7", "Work phone")
	d.lockCodes("u_7", "payment")
	d.signIn(d.api.Key)
	d.lookUp("u_7")
	d.WaitText("Firefox on Linux", "Work phone", "The codes for payment")
	d.wantVisible(`td[data-column="Ends"]`, d.account("u_7").Locks[0].Until.UTC().Format(time.DateTime)+" UTC")
	d.Screenshot("account")

	d.Click("Disable…")
	d.WaitText("The password on wiki is overwritten")
	d.Click("Go back")
	d.Click("Disable…")
	require.Equal(t, wire.AccountActive, d.account("u_7").State)
	d.Click("Disable")
	d.WaitText("The account of u_7 is disabled", "No live tokens", "Committed")
	d.Screenshot("account-disabled")
	require.Equal(t, wire.AccountDisabled, d.account("u_7").State)
	d.wantVisible(`td[data-column="State"]`, "Disabled")

	d.Click("Enable…")
	d.Click("Go back")
	d.Click("Enable…")
	require.Equal(t, wire.AccountDisabled, d.account("u_7").State)
	d.Click("Enable")
	d.WaitText("is active. Its password needs a reset", "Version 3")
	require.Equal(t, wire.AccountActive, d.account("u_7").State)
	d.wantVisible(`td[data-column="Action"]`, "Enabled", "Disabled", "Reset")
}

func TestAnAccountWithoutAPasswordPagesItsSessions(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	var purposes []string
	for i := range 210 { // More than the API's page.
		purposes = append(purposes, fmt.Sprint("device-", i))
		d.addSession("u_7", purposes[i], "a phone")
	}
	d.signIn(d.api.NewKey(t, wire.ScopeReset, wire.ScopeTokens).Key)
	d.Wait(`document.activeElement.id === "user"`)
	d.Type("u_7" + kb.Enter)
	for _, rows := range []int{20, 40, 80, 160} {
		d.Wait(fmt.Sprint(`document.querySelectorAll("#sessions tbody tr").length === `, rows))
		d.Click("Show more")
	}
	d.Wait(`!document.querySelector("#sessions button")`)
	require.Equal(t, slices.Sorted(slices.Values(purposes)), slices.Sorted(slices.Values(d.texts(`td[data-column="Purpose"]`))))
	d.wantVisible("dd", "Active", "none")
	d.wantVisible("h2", "u_7", "Locks", "Sessions", "Authenticators")

	d.Click("Disable…")
	d.Click("Disable")
	d.WaitText("No live tokens")
	d.wantVisible("dd", "Disabled", "none")
	if log := d.api.Log(); strings.Contains(log, "forbidden") {
		t.Errorf("the console made calls that were denied:\n%s", log)
	}
}

func TestThePageFollowsAnEraseToItsEnd(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	wiki := d.receiver("wiki", http.StatusOK)
	d.change("u_7", "wiki")
	wiki.Always(http.StatusBadRequest)
	erase := func() (taskID string) {
		task := harness.OK[wire.AccountChanged](t, d.api.Post("/v1/accounts/erase", wire.DisableRequest{UserID: "u_7"})).Task
		d.api.AwaitTask(t, task.TaskID)
		d.lookUp("u_7")
		d.WaitText("Being erased", "Rejected not confirmed by wiki")
		return task.TaskID
	}
	d.signIn(d.api.Key)
	d.speedUpTimers()

	task := erase()
	d.Screenshot("account-erasing")
	d.wantNoText("able…")
	d.api.Post("/v1/tasks/"+task+"/cancel", wire.Empty{}).Want(t, harness.Success)
	d.WaitText("Enable…")

	task = erase()
	wiki.Always(http.StatusOK)
	d.api.Post("/v1/tasks/"+task+"/retry", wire.RetryRequest{}).Want(t, harness.Success)
	d.WaitText("holds nothing for this ID")
	d.Visit(d.api.URL + "/console#tasks/" + task)
	d.heading("No such task")
}
