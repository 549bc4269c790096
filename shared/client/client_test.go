package client_test

import (
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/pquerna/otp/hotp"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/signing"
)

// ssha is a hash of "correct horse".
const ssha = "{SSHA}LhKrkM9Fy+zlstjdD7Kv2s6QvhBzYWx0"

func TestItLinksNoStoreDriverOrAWSPackage(t *testing.T) {
	const own = "github.com/lockstep/lockstep/shared/"
	allowed := []string{own + "client", own + "contract/problem", own + "contract/route", own + "contract/signing", own + "contract/wire", "github.com/standard-webhooks/standard-webhooks/libraries/go"}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".")
	linked := strings.Fields(string(must(list.Output())))
	equal(t, "the list has the client", slices.Contains(linked, own+"client"), true)
	for _, path := range linked {
		if !slices.Contains(allowed, path) && !strings.HasPrefix(path, "github.com/go-json-experiment/json") {
			t.Errorf("the client links %s", path)
		}
	}
}

// Otherwise a caller would have to import package wire to name the type.
func TestEveryRequestAndAnswerHasAnAlias(t *testing.T) {
	aliases := string(must(os.ReadFile("types.go")))
	betweenNodes := []string{"JoinRequest", "Poll", "PollAnswer"}
	unexposed := append(betweenNodes, "Empty", "Health", "TaskQuery", "Value")
	for _, r := range route.All() {
		for _, name := range []string{r.Request.Name(), r.Answer.Name()} {
			if !slices.Contains(unexposed, name) && !strings.Contains(aliases, "= wire."+name+"\n") {
				t.Errorf("types.go has no alias for wire.%s, of %s", name, r.Pattern)
			}
		}
	}
}

// The server's own description says what the routes are, so a new one fails this
// test until the client has a call for it, or a call makes a terminal use it.
func TestEveryRouteHasACallThatWorks(t *testing.T) {
	response, err := http.Get(os.Getenv("LOCKSTEP_URL") + "/openapi.json")
	check(err)
	defer response.Body.Close()
	var description struct {
		Paths map[string]map[string]struct{} `json:"paths"`
	}
	check(json.UnmarshalRead(response.Body, &description))
	routes := http.NewServeMux()
	var unused sync.Map
	for path, methods := range description.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			routes.Handle(route, http.NotFoundHandler())
			unused.Store(route, true)
		}
	}
	_, described := unused.Load("POST /v1/tokens/verify")
	equal(t, "the description has routes", described, true)
	watched := network(func(r *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(r)
		if _, route := routes.Handler(r); err == nil && response.StatusCode < 300 {
			unused.Delete(route)
		}
		return response, err
	})
	c := connect(through(watched))
	for _, use := range []func(*testing.T, *client.Client){useTokens, useSenders, useAuthenticators, usePasswords, useAccounts, useTasks, useSources, useKeys} {
		use(t, c)
	}
	useTerminals(t, watched)
	for route := range unused.Range {
		t.Errorf("no call succeeded on %s", route)
	}
}

func useTokens(t *testing.T, c *client.Client) {
	ctx, subject := t.Context(), rand.Text()
	token := must(c.RefreshToken(ctx, client.RefreshRequest{Subject: subject, Kind: new(client.KindRotating)}))
	next := must(c.VerifyToken(ctx, client.VerifyTokenRequest{Subject: subject, Value: token.Value, Rotate: true})).Next
	check(c.RevokeToken(ctx, client.RevokeRequest{Subject: subject, All: true}))
	_, err := c.VerifyToken(ctx, client.VerifyTokenRequest{Subject: subject, Value: next.Value})
	wantCode(t, err, client.Revoked)

	code := must(c.RefreshToken(ctx, client.RefreshRequest{Subject: subject, MaxAttempts: new(1)}))
	for _, want := range []client.Code{client.Mismatch, client.Locked} {
		_, err = c.VerifyToken(ctx, client.VerifyTokenRequest{Subject: subject, Value: code.Value + "0"})
		wantCode(t, err, want)
	}
	if lock, _ := errors.AsType[*client.Error](err); lock.Status != 429 || lock.RetryAfter <= 0 || lock.RequestID == "" {
		t.Errorf("the lock is %#v", lock)
	}
	check(c.Unlock(ctx, client.UnlockRequest{Kind: "token", Subject: subject}))
	must(c.RefreshToken(ctx, client.RefreshRequest{Subject: subject}))
}

func useSenders(t *testing.T, c *client.Client) {
	ctx, name, subject, receiver := t.Context(), harness.Name("sender"), rand.Text(), harness.NewMailbox(t)
	must(c.PutSender(ctx, name, receiver.Sender(client.ChannelSMS)))
	equal(t, "listed", slices.ContainsFunc(must(c.ListSenders(ctx)).Senders, func(s client.Sender) bool { return s.Name == name }), true)
	request := client.SendRequest{To: "(415) 555-2671", Subject: &subject, Sender: &name}
	equal(t, "to", must(connect(through(new(lossy).roundTrip)).SendToken(ctx, request)).To, "+14155552671")
	equal(t, "messages after repeats", len(receiver.Messages()), 1)
	equal(t, "version", must(c.SendToken(ctx, request)).Version, 2)
	verified := must(c.VerifyToken(ctx, client.VerifyTokenRequest{Subject: subject, Value: receiver.Messages()[0].Outgoing(t).Value}))
	equal(t, "verified", verified.To, "+14155552671")
	request.To = "+1 876 210 1234"
	_, err := c.SendToken(ctx, request)
	wantCode(t, err, client.Undeliverable)
	equal(t, "sent today", must(c.Sender(ctx, name)).SentToday, 2)
	equal(t, "check", must(c.CheckSender(ctx, name)).OK, true)
	check(c.DeleteSender(ctx, name))
}

func useAuthenticators(t *testing.T, c *client.Client) {
	ctx, subject := t.Context(), rand.Text()
	device := must(c.EnrollAuthenticator(ctx, client.EnrollRequest{Subject: subject, Type: new(client.TypeHOTP)}))
	code := func(counter uint64) string { return must(hotp.GenerateCode(device.Secret, counter)) }
	check(c.ConfirmAuthenticator(ctx, client.ConfirmRequest{Subject: subject, ID: device.ID, Value: code(0)}))
	check(c.ResyncAuthenticator(ctx, client.ResyncRequest{Subject: subject, ID: device.ID, Values: []string{code(500), code(501)}}))
	equal(t, "device", must(c.VerifyAuthenticator(ctx, client.VerifyAuthenticatorRequest{Subject: subject, Value: code(502)})).ID, device.ID)
	recovery := must(c.NewRecoveryCodes(ctx, subject)).Codes[0]
	equal(t, "type", must(c.VerifyAuthenticator(ctx, client.VerifyAuthenticatorRequest{Subject: subject, Value: recovery})).Type, client.TypeRecovery)
	other := must(c.ImportAuthenticator(ctx, client.ImportAuthenticatorRequest{Subject: subject, Secret: new("JBSWY3DPEHPK3PXP")}))
	check(c.RemoveAuthenticator(ctx, client.RemoveAuthenticatorRequest{Subject: subject, ID: device.ID}))
	list := must(c.ListAuthenticators(ctx, subject))
	if len(list.Authenticators) != 1 || list.Authenticators[0].ID != other.ID || list.RecoveryCodesLeft != 9 {
		t.Errorf("the list is %+v", list)
	}
}

func usePasswords(t *testing.T, c *client.Client) {
	ctx, user := t.Context(), rand.Text()
	must(c.ImportPassword(ctx, client.ImportPasswordRequest{UserID: user, Hash: ssha}))
	batch := must(c.ImportPasswords(ctx, client.ImportPasswordsRequest{Users: []client.ImportPasswordRequest{{UserID: user, Hash: ssha}, {UserID: rand.Text(), Hash: ssha}}}))
	equal(t, "the known user's code", batch.Results[0].Code, client.Exists)
	equal(t, "the new user's result", batch.Results[1], client.ImportResult{Version: 1})
	must(c.ChangePassword(ctx, client.ChangeRequest{UserID: user, OldPassword: "correct horse", NewPassword: "battery staple"}))
	login := client.VerifyPasswordRequest{UserID: user, Password: "battery staple"}
	equal(t, "version", must(c.VerifyPassword(ctx, login)).Version, 2)
	must(c.DisablePassword(ctx, client.DisableRequest{UserID: user}))
	_, err := c.VerifyPassword(ctx, login)
	wantCode(t, err, client.Mismatch)
	equal(t, "history", len(must(c.PasswordStatus(ctx, user)).History), 3)
	equal(t, "audited version", must(c.AuditPassword(ctx, user)).Version, 3)
	check(c.DeletePassword(ctx, user))
	_, err = c.PasswordStatus(ctx, user)
	wantCode(t, err, client.NotFound)
}

func useAccounts(t *testing.T, c *client.Client) {
	ctx, user := t.Context(), rand.Text()
	link := must(c.RefreshToken(ctx, client.RefreshRequest{Subject: user, Kind: new(client.KindLink)}))
	must(c.RecoverPassword(ctx, client.RecoverRequest{UserID: user, Purpose: "default", Value: link.Value, NewPassword: "battery staple", IfVersion: new(int64(0))}))
	must(c.RefreshToken(ctx, client.RefreshRequest{Subject: user, Label: new("phone")}))
	var labels []string
	for token, err := range c.Tokens(ctx, user) {
		labels = append(labels, must(token, err).Label)
	}
	equal(t, "labels", strings.Join(labels, " "), "phone")
	equal(t, "revoked", must(c.RevokeTokens(ctx, client.RevokeRequest{Subject: user, All: true})).Revoked, 1)
	equal(t, "unlocked", must(c.LiftLock(ctx, client.UnlockRequest{Kind: client.PasswordLock, Subject: user})).Unlocked, false)

	must(c.DisableAccount(ctx, client.DisableRequest{UserID: user}))
	equal(t, "state", must(c.AccountStatus(ctx, user)).State, client.AccountDisabled)
	listed := false
	for account, err := range c.Accounts(ctx, client.AccountFilter{Limit: new(1)}) {
		listed = listed || must(account, err).UserID == user
	}
	equal(t, "listed", listed, true)
	equal(t, "state", must(c.EnableAccount(ctx, client.DisableRequest{UserID: user})).State, client.AccountActive)
	equal(t, "state", must(c.EraseAccount(ctx, client.DisableRequest{UserID: user})).State, client.AccountErased)
}

func useTasks(t *testing.T, c *client.Client) {
	ctx, name, receiver := t.Context(), harness.Name("target"), harness.NewReceiver(t)
	must(c.PutTarget(ctx, name, receiver.Target()))
	equal(t, "URL", must(c.Target(ctx, name)).URL, receiver.URL)
	equal(t, "listed", slices.ContainsFunc(must(c.ListTargets(ctx)).Targets, func(t client.Target) bool { return t.Name == name }), true)
	equal(t, "check", must(c.CheckTarget(ctx, name)).OK, true)

	receiver.Always(http.StatusForbidden)
	var failed, listed []string
	for range 3 {
		task := must(c.ResetPassword(ctx, client.ResetRequest{UserID: rand.Text(), NewPassword: "battery staple", Targets: []string{name}})).Task
		equal(t, "reason", must(c.WaitTask(ctx, task.TaskID)).Reason, client.ReasonRejected)
		failed = append(failed, task.TaskID)
	}
	for task, err := range c.Tasks(ctx, client.TaskFilter{Status: client.Failed, Open: new(true), Target: name, Limit: new(1)}) {
		listed = append(listed, must(task, err).TaskID)
	}
	equal(t, "all pages", strings.Join(slices.Sorted(slices.Values(listed)), " "), strings.Join(slices.Sorted(slices.Values(failed)), " "))

	receiver.Always(http.StatusOK)
	must(c.RetryTask(ctx, failed[0], client.RetryRequest{}))
	equal(t, "status", must(c.WaitTask(ctx, failed[0])).Status, client.Committed)
	must(c.CancelTask(ctx, failed[1]))
	equal(t, "reason", must(c.Task(ctx, failed[1])).Reason, client.ReasonCancelled)
	user := must(c.Task(ctx, failed[1])).UserID
	equal(t, "targets left", len(must(c.EditUserTargets(ctx, client.EditTargetsRequest{UserID: user, Remove: []string{name}})).Targets), 0)
	equal(t, "scanning", must(c.ScanTarget(ctx, name)).Scan != nil, true)
	check(c.DeleteTarget(ctx, name))
}

func useSources(t *testing.T, c *client.Client) {
	ctx, name := t.Context(), harness.Name("source")
	source := must(c.PutSource(ctx, name, client.SourceRequest{Users: []string{"*"}}))
	equal(t, "listed", slices.ContainsFunc(must(c.ListSources(ctx)).Sources, func(s client.Source) bool { return s.Name == name }), true)
	message := client.Message{ID: rand.Text(), Delta: client.Delta{
		UserID: rand.Text(), OldHash: new(""), NewHash: "sha256:" + strings.Repeat("0", 64), Timestamp: time.Now().Unix(), Operator: "user",
	}}
	equal(t, "version", must(c.SendDelta(ctx, name, source.Secret, message)).Version, 1)
	equal(t, "version after repeats", must(connect(through(new(lossy).roundTrip)).SendDelta(ctx, name, source.Secret, message)).Version, 1)
	check(c.DeleteSource(ctx, name))
	_, err := c.SendDelta(ctx, name, source.Secret, message)
	wantCode(t, err, client.BadSignature)
}

func useKeys(t *testing.T, c *client.Client) {
	ctx, name := t.Context(), harness.Name("key")
	key := must(c.CreateKey(ctx, client.CreateKeyRequest{Name: name, Scopes: []client.Scope{client.ScopeTokens}}))
	_, err := must(client.New(os.Getenv("LOCKSTEP_URL")+"/", key.Key)).ListKeys(ctx)
	wantCode(t, err, client.Forbidden)
	self := must(must(client.New(os.Getenv("LOCKSTEP_URL"), key.Key)).WhoAmI(ctx))
	equal(t, "whoami", self.Name == name && slices.Equal(self.Scopes, key.Scopes) && self.Key == "", true)
	equal(t, "an admin's whoami", slices.Contains(must(c.WhoAmI(ctx)).Scopes, client.ScopeAdmin), true)
	equal(t, "listed", slices.ContainsFunc(must(c.ListKeys(ctx)).Keys, func(k client.APIKey) bool { return k.Name == name }), true)
	check(c.DeleteKey(ctx, name))
	check(c.Health(ctx))
}

func TestANameStaysInItsPlaceInThePath(t *testing.T) {
	for _, name := range []string{"", ".", "..", "../keys", "?", "#"} {
		if _, err := connect().Target(t.Context(), name); !client.Refused(err) {
			t.Errorf("target %q: got %v, want a refusal", name, err)
		}
	}
}

func TestWhatCannotBeSentIsRefusedAtOnce(t *testing.T) {
	ctx := t.Context()
	c := connect(through(func(r *http.Request) (*http.Response, error) {
		t.Errorf("%s was called", r.URL.Path)
		return nil, io.EOF
	}))
	_, err := c.ResetPassword(ctx, client.ResetRequest{UserID: "alice", NewPassword: "caf\xe9 au lait"})
	wantCode(t, err, client.InvalidRequest)
	_, err = c.RefreshToken(client.WithIdempotencyKey(ctx, "order-7\n"), client.RefreshRequest{Subject: "alice"})
	wantCode(t, err, client.InvalidRequest)
	for id, secret := range map[string]string{"": signing.NewSecret(), "a\nb": signing.NewSecret(), "good": "short"} {
		_, err = c.SendDelta(ctx, "source", secret, client.Message{ID: id})
		wantCode(t, err, client.InvalidRequest)
	}
}

func TestNewRefusesBadSettingsWithoutQuotingThem(t *testing.T) {
	for url, key := range map[string]string{
		"": "key", "example.org": "key", "ftp://example.org": "key", "https://me:hunter2@example.org": "key",
		"https://example.org?hunter2": "key", "https://example.org": "Bearer hunter2",
	} {
		if _, err := client.New(url, key); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q with %q: %v", url, key, err)
		}
	}
}

func TestReadDelta(t *testing.T) {
	const delta = `{"userId":"alice","oldHash":"","newHash":"h","version":7,"later":true}`
	current, previous := signing.NewSecret(), signing.NewSecret()
	for name, test := range map[string]struct {
		secret, signed, sent string
		age                  time.Duration
		status               int
		code                 client.Code
	}{
		"good":               {current, delta, delta, 0, 0, ""},
		"the earlier secret": {previous, delta, delta, 0, 0, ""},
		"another secret":     {signing.NewSecret(), delta, delta, 0, 401, client.BadSignature},
		"altered":            {current, delta, strings.Replace(delta, "alice", "bob", 1), 0, 401, client.BadSignature},
		"old":                {current, delta, delta, time.Hour, 401, client.StaleTimestamp},
		"from the future":    {current, delta, delta, -time.Hour, 401, client.StaleTimestamp},
		"not a delta":        {current, `{}`, `{}`, 0, 400, client.InvalidRequest},
		"too large":          {current, delta, delta + strings.Repeat(" ", 64<<10), 0, 413, client.TooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(test.sent))
			check(signing.Sign(request.Header, test.secret, "message-1", time.Now().Add(-test.age), []byte(test.signed)))
			message, err := client.ReadDelta(request, current, previous)
			wantCode(t, err, test.code)
			if refusal, refused := errors.AsType[*client.Error](err); refused {
				equal(t, "status", refusal.Status, test.status)
				equal(t, "user of a refused message", message.Delta.UserID, "")
			} else if message.ID != "message-1" || message.Delta.UserID != "alice" || message.Delta.Version != 7 {
				t.Errorf("got %+v", message)
			}
		})
	}
}
