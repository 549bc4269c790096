package console_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv/browser"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestAHelpDeskSeesHistoryAndLiftsLocks(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	d.receiver("wiki", http.StatusOK)
	d.change("u_7", "wiki")
	d.change("u_7")
	issueCode := func() {
		d.api.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "u_7", Purpose: new("payment")}).Want(t, harness.Success)
	}
	issueCode()
	d.api.Post("/v1/authenticators/import", wire.ImportAuthenticatorRequest{Subject: "u_7", Secret: new("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ")}).Want(t, harness.Success)

	d.signIn(d.api.NewKey(t, wire.ScopeReset).Key)
	d.Wait(`document.activeElement.id === "user"`)
	d.Type("u_7" + kb.Enter)
	d.WaitText("Version 2", "Version 1", "key admin")
	d.Screenshot("user")
	if address := browser.Eval[string](d.Page, "location.href"); strings.Contains(address, "u_7") {
		t.Errorf("the address %s names the user", address)
	}
	d.WaitText("Nothing is locked", "also has the scope tokens", "also has the scope authenticators")

	for what, guess := range map[string]func() harness.Reply{
		"password": func() harness.Reply {
			return d.api.Post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: "u_7", Password: "wrong"})
		},
		"authenticators": func() harness.Reply {
			return d.api.Post("/v1/authenticators/verify", wire.VerifyAuthenticatorRequest{Subject: "u_7", Value: "1234567"})
		},
		"codes": func() harness.Reply {
			return d.api.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "u_7", Purpose: new("payment"), Value: "1234567"})
		},
	} {
		for range 5 {
			guess().Want(t, problem.Mismatch)
		}
		guess().Want(t, problem.Locked)
		d.Click("Refresh")
		d.WaitText("The " + what)
		d.wantVisible("dd .badge", "Active", "Locked", "Committed")
		d.Click("Unlock")
		d.WaitText("Unlocked the "+what+" of u_7", "Nothing is locked")
		d.wantVisible("dd .badge", "Active", "Committed")
		if what == "codes" {
			issueCode() // The lock has ended the last one.
		}
		guess().Want(t, problem.Mismatch)

		// That guess is counted, but is no lock.
		for _, notice := range []string{"Cleared the wrong guesses and any lock on the ", "Nothing to unlock: there is no lock and no wrong guess on the "} {
			browser.Eval[string](d.Page, `document.querySelector("#purpose").value = "payment"`)
			d.Click("Unlock " + what)
			d.WaitText(notice + what + " of u_7")
			d.heading("Users")
			d.wantNoText("Unlocked")
		}
	}

	d.Click("Version 1")
	d.heading("Password change for u_7")
	d.lookUp("nobody")
	d.WaitText("holds nothing for this ID")
	d.wantVisible("main button", "Refresh", "Look up")
}

func TestTargetsAreCheckedAndCompared(t *testing.T) {
	t.Parallel()
	d := newConsole(t)
	d.receiver("wiki", http.StatusOK)
	d.change("u_7", "wiki")
	gone := harness.Start(t)
	gone.Stop(t)
	d.api.Put("/v1/targets/billing", harness.Webhook(gone.URL, harness.NewReceiver(t).Secret)).Want(t, harness.Success)
	d.receiver("crm", http.StatusServiceUnavailable)
	check := harness.OK[wire.TargetCheck](t, d.api.Post("/v1/targets/billing/check", wire.Empty{}))

	d.signIn(d.api.Key)
	d.Click("Targets")
	d.heading("Targets")
	if got := d.texts("h2"); !slices.Equal(got, []string{"billing webhook", "crm webhook", "wiki webhook"}) {
		t.Errorf("the targets are %q", got)
	}
	d.Click("Check")
	d.WaitText("Failed", check.Checks[0].Name, check.Checks[0].Fix)
	d.tabTo("Check")
	d.Type(kb.Enter)
	d.WaitText("503 Service Unavailable")
	d.Screenshot("targets")
	d.wantVisible(`.card:nth-of-type(2) td[data-column="Check"]`, "connection")

	d.lookUp("u_7")
	d.Click("Compare with targets")
	d.WaitText("the last version that it confirmed is 1")
}
