// Package console_test uses the console in Chromium, against the real server.
package console_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv/browser"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	password      = "correct horse battery"
	theirPassword = "set by someone else"
)

// console is a new server, and a browser that has not opened its console yet.
type console struct {
	*testing.T
	*browser.Page
	api *harness.Node
}

func newConsole(t *testing.T, flags ...string) console {
	page := browser.Open(t)
	return console{t, page, harness.Start(t, append([]string{"--retry-delay=5ms"}, flags...)...)}
}

func (d console) signIn(key string) {
	d.Helper()
	d.signInAt(d.api.URL+"/console", key)
}

func (d console) signInAt(url, key string) {
	d.Helper()
	d.Visit(url)
	d.Cleanup(func() { d.Visit("about:blank") }) // The page polls, so it goes before its server does.
	d.Wait(`document.activeElement.id === "key"`)
	d.SpeedUpAnimations(0) // Or on a slow machine, a notice might leave before it is read.
	d.Type(key + kb.Enter)
}

// speedUpTimers makes the page's timers run ten times as fast.
func (d console) speedUpTimers() {
	d.Helper()
	browser.Eval[bool](d.Page, `((real) => Boolean(window.setTimeout = (work, delay) => real(work, delay / 10)))(setTimeout)`)
}

// receiver adds a webhook target that answers with status.
func (d console) receiver(name string, status int) *harness.Receiver {
	receiver := harness.NewReceiver(d)
	receiver.Always(status)
	d.api.Put("/v1/targets/"+name, receiver.Target()).Want(d, harness.Success)
	return receiver
}

// peer adds a second Lockstep node as a target, on which someone else has set the user's password.
func (d console) peer(name, userID string, allowForce bool) *harness.Node {
	d.Helper()
	node := harness.Start(d)
	source := harness.OK[wire.Source](d, node.Put("/v1/sources/main", wire.SourceRequest{Users: []string{"*"}, AllowForce: allowForce}))
	d.api.Put("/v1/targets/"+name, harness.Webhook(node.URL+"/v1/deltas/main", source.Secret)).Want(d, harness.Success)
	node.Post("/v1/passwords/reset", wire.ResetRequest{UserID: userID, NewPassword: theirPassword}).Want(d, harness.Success)
	return node
}

// wantPassword fails the test unless the password is the user's on that node.
func (d console) wantPassword(node *harness.Node, userID, password string) {
	d.Helper()
	node.Post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: userID, Password: password}).Want(d, harness.Success)
}

// stall makes a receiver hold back its answer, which is status, until release is called.
func stall(receiver *harness.Receiver, status int) (release func()) {
	released := make(chan struct{})
	receiver.Answer(func(m harness.Message) int {
		select {
		case <-released:
		case <-m.Gone:
		}
		return status
	})
	return sync.OnceFunc(func() { close(released) })
}

// wantUnchanged fails the test if a task has moved since it was read.
func (d console) wantUnchanged(task wire.Task) {
	d.Helper()
	if events := d.task(task.TaskID).Events; len(events) != len(task.Events) {
		d.Fatalf("the task of %s has moved: %+v", task.UserID, events[len(task.Events):])
	}
}

// change resets a password, and returns the task once it has ended.
func (d console) change(userID string, targets ...string) wire.Task {
	d.Helper()
	request := wire.ResetRequest{UserID: userID, NewPassword: password, Targets: targets}
	return d.api.AwaitTask(d, harness.OK[wire.Changed](d, d.api.Post("/v1/passwords/reset", request)).Task.TaskID)
}

// addDefaultTarget adds the default target "billing". Each call of addUser then gives it a
// new user's change, as a delta, which unlike a reset costs no slow hash.
func (d console) addDefaultTarget(target wire.TargetRequest) (addUser func()) {
	d.Helper()
	target.Default = true
	d.api.Put("/v1/targets/billing", target).Want(d, harness.Success)
	till := harness.OK[wire.Source](d, d.api.Put("/v1/sources/till", wire.SourceRequest{Users: []string{"*"}}))
	users := 0
	return func() {
		users++
		delta := wire.Delta{UserID: fmt.Sprint("u_", users), OldHash: new(""), NewHash: "sha256:" + strings.Repeat("0", 64), Timestamp: 1, Operator: "user"}
		d.api.SendDelta(d, till, fmt.Sprint("msg_", users), delta).Want(d, harness.Success)
	}
}

func (d console) task(id string) wire.Task {
	d.Helper()
	return harness.OK[wire.Task](d, d.api.Get("/v1/tasks/"+id))
}

// heading waits until the page of this title has loaded.
func (d console) heading(title string) {
	d.Helper()
	d.Wait(`!document.querySelector("main").ariaBusy && document.querySelector("h1")?.textContent === ` + browser.Quote(title))
}

func (d console) lookUp(userID string) {
	d.Helper()
	d.Click("Users")
	d.Wait(`document.activeElement.id === "user"`)
	d.Type(userID + kb.Enter)
}

// texts returns the text of each element that a CSS selector finds.
func (d console) texts(selector string) []string {
	d.Helper()
	return browser.Eval[[]string](d.Page, "[...document.querySelectorAll("+browser.Quote(selector)+")].map((node) => node.textContent)")
}

// wantVisible fails the test unless the visible elements that a CSS selector finds have these texts.
func (d console) wantVisible(selector string, want ...string) {
	d.Helper()
	got := browser.Eval[[]string](d.Page, "[...document.querySelectorAll("+browser.Quote(selector)+")].filter((node) => node.checkVisibility()).map((node) => node.textContent)")
	if !slices.Equal(got, want) {
		d.Errorf("%s: got %q, want %q", selector, got, want)
	}
}

// wantNoText fails the test if the page shows a text.
func (d console) wantNoText(text string) {
	d.Helper()
	if page := d.Text(); strings.Contains(page, text) {
		d.Errorf("%q is on the page:\n%s", text, page)
	}
}

// freeze keeps the page as it is, by telling it that its tab is hidden.
func (d console) freeze() {
	d.Helper()
	browser.Eval[bool](d.Page, `Reflect.defineProperty(document, "hidden", { value: true })`)
}

// tabTo presses Tab until the control with this label has the focus.
func (d console) tabTo(label string) {
	d.Helper()
	for range 30 {
		d.Type(kb.Tab)
		if browser.Eval[bool](d.Page, `document.activeElement.textContent === `+browser.Quote(label)) {
			if !browser.Eval[bool](d.Page, `getComputedStyle(document.activeElement).outlineStyle !== "none"`) {
				d.Errorf("the focus on %q cannot be seen", label)
			}
			return
		}
	}
	d.Fatalf("Tab never reaches %q on:\n%s", label, d.Text())
}
