package stack

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	lambdaevents "github.com/aws/aws-lambda-go/events"
	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/terminal"
)

// What the samples have in place of values that only a running stack knows.
const (
	sampleTask          = "aaaaaaaaaaaaaaaaaaaaaaaaaa"
	sampleCode          = "123456"
	sampleAuthenticator = "AUTHENTICATOR_ID"
	sampleTargetURL     = "https://server.example/v1/deltas/lockstep"
	sampleNonce         = "sample-nonce-for-local-runs"
)

// sampleNames lists events/ as "function/name".
func sampleNames(t *testing.T) []string {
	files, err := filepath.Glob(inRepository(t, "events/*/*.json"))
	require.NoError(t, err)
	for i, file := range files {
		files[i] = filepath.Base(filepath.Dir(file)) + "/" + strings.TrimSuffix(filepath.Base(file), ".json")
	}
	return files
}

// readSample returns a sample, after replacing old and new pairs of text.
func readSample(t *testing.T, name string, pairs ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(inRepository(t, "events/"+name+".json"))
	require.NoError(t, err)
	return []byte(strings.NewReplacer(pairs...).Replace(string(text)))
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func TestEveryRouteHasASampleForTheFunctionThatTheGatewayPicks(t *testing.T) {
	// Both API Gateway and http.ServeMux pick the most specific route.
	gateway, owners := http.NewServeMux(), map[string]string{}
	for _, function := range readTemplate(t).Functions {
		if len(function.Routes) == 0 && !slices.ContainsFunc(sampleNames(t), func(name string) bool { return filepath.Dir(name) == function.Name }) {
			t.Errorf("events/ has no sample for the trigger of %s", function.Name)
		}
		for _, key := range function.Routes {
			gateway.Handle(strings.Replace(key, "$default", "/", 1), http.NotFoundHandler())
			owners[key] = function.Name
		}
	}
	routes, unsampled := http.NewServeMux(), map[string]bool{}
	for _, r := range route.All() {
		routes.Handle(r.Pattern, http.NotFoundHandler())
		unsampled[r.Pattern] = true
		_, key := gateway.Handler(&http.Request{Method: r.Method(), URL: &url.URL{Path: r.Path()}})
		if key == "/" {
			key = "$default"
		}
		if owners[key] != string(r.Function) {
			t.Errorf("the template sends %s to %s, and the route list to %s", r.Pattern, owners[key], r.Function)
		}
	}
	for _, name := range sampleNames(t) {
		event := decode[lambdaevents.APIGatewayV2HTTPRequest](t, readSample(t, name))
		if event.RawPath == "" {
			continue
		}
		request := &http.Request{Method: event.RequestContext.HTTP.Method, URL: &url.URL{Path: event.RawPath}}
		_, pattern := routes.Handler(request)
		delete(unsampled, pattern)
		_, key := gateway.Handler(request)
		if key == "/" {
			key = "$default"
		}
		if key != event.RouteKey || owners[key] != filepath.Dir(name) {
			t.Errorf("the template sends events/%s.json to %s, by the route %q", name, owners[key], key)
		}
	}
	for pattern := range unsampled {
		t.Errorf("events/ has no sample for %s", pattern)
	}
}

// replay gives samples to the real functions, and notes which.
type replay struct {
	*deployment
	t    *testing.T
	done []string
	// twice repeats each POST, since a replay reads records that a first request does not.
	twice bool
}

func (r *replay) invoke(name string, event []byte) []byte {
	r.t.Helper()
	r.done = append(r.done, name)
	answer, err := r.Functions[filepath.Dir(name)].Invoke(r.t.Context(), event)
	require.NoError(r.t, err)
	return answer
}

// send replays an HTTP event, and returns the body of an answer with the wanted status.
func (r *replay) send(name string, event lambdaevents.APIGatewayV2HTTPRequest, status int) []byte {
	r.t.Helper()
	// With a key, each route also touches the record that its role must allow for it.
	event.Headers["idempotency-key"] = rand.Text()
	text, err := json.Marshal(event)
	require.NoError(r.t, err)
	deliver := func() []byte {
		r.t.Helper()
		answer := decode[lambdaevents.APIGatewayV2HTTPResponse](r.t, r.invoke(name, text))
		if answer.StatusCode != status {
			r.t.Fatalf("%s answered %d, want %d: %s", name, answer.StatusCode, status, answer.Body)
		}
		return []byte(answer.Body)
	}
	body := deliver()
	if r.twice && event.RequestContext.HTTP.Method == http.MethodPost {
		deliver()
	}
	return body
}

func (r *replay) call(name string, status int, pairs ...string) []byte {
	r.t.Helper()
	return r.send(name, decode[lambdaevents.APIGatewayV2HTTPRequest](r.t, readSample(r.t, name, pairs...)), status)
}

func (r *replay) ok(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.call(name, http.StatusOK)
	}
}

func (d *deployment) everySampleWorks(t *testing.T) {
	r := &replay{deployment: d, t: t, twice: true}
	r.ok("admin/healthz", "admin/openapi", "admin/console")
	r.call("admin/key-create", http.StatusCreated)
	r.ok("admin/whoami", "admin/keys-list", "admin/key-delete")
	r.tokens()
	r.sends()
	r.authenticators()
	r.passwords()
	r.deltas()
	r.terminals()
	r.tasks()
	r.accounts()
	for _, name := range []string{"sync-sweeper/schedule", "admin/keep-awake", "sync-worker/watch", "sync-worker/hand-over"} {
		r.invoke(name, readSample(t, name))
	}
	for _, name := range sampleNames(t) {
		if !slices.Contains(r.done, name) {
			t.Errorf("events/%s.json was not replayed", name)
		}
	}
}

func (r *replay) tokens() {
	code := decode[wire.Token](r.t, r.call("token-refresh/refresh", http.StatusOK))
	r.call("token-verify/verify", http.StatusUnprocessableEntity, sampleCode, code.Value+"0")
	r.call("admin/unlock", http.StatusOK, `\"password\"`, `\"token\", \"purpose\": \"login\"`)
	r.call("token-verify/verify", http.StatusOK, sampleCode, code.Value)
	r.ok("token-refresh/refresh", "token-refresh/list", "token-refresh/revoke")
}

func (r *replay) sends() {
	r.ok("admin/sender-put", "token-send/sender-check", "token-send/send", "admin/senders-list")
	require.Equal(r.t, 1, decode[wire.Sender](r.t, r.call("admin/sender-get", http.StatusOK)).SentToday)
	r.call("token-verify/verify", http.StatusOK, sampleCode, onlyCode(r.t, r.emailsTo(r.t, "alice@example.com")))
	r.ok("admin/sender-delete")
}

func (r *replay) authenticators() {
	app := decode[wire.Enrollment](r.t, r.call("authenticator/enroll", http.StatusCreated))
	code, err := totp.GenerateCode(app.Secret, time.Now())
	require.NoError(r.t, err)
	r.call("authenticator/confirm", http.StatusOK, sampleAuthenticator, app.ID, sampleCode, code)
	// The imported secret and its codes are those of RFC 4226.
	fob := decode[wire.AuthenticatorImported](r.t, r.call("authenticator/import", http.StatusCreated))
	r.ok("authenticator/verify", "authenticator/list")
	r.call("authenticator/resync", http.StatusOK, sampleAuthenticator, fob.ID)
	r.call("authenticator/recovery-codes", http.StatusCreated)
	r.call("authenticator/verify", http.StatusUnprocessableEntity) // The code is spent, so there is a count to clear.
	r.call("admin/unlock", http.StatusOK, "password", "authenticator")
	r.call("authenticator/remove", http.StatusOK, sampleAuthenticator, fob.ID)
}

func (r *replay) passwords() {
	r.call("password/reset", http.StatusAccepted)
	r.call("password/change", http.StatusAccepted)
	r.ok("password/verify", "password/status", "admin/audit", "admin/unlock")
	r.call("password/import", http.StatusCreated)
	r.ok("password/import-batch")
	r.call("password/disable", http.StatusAccepted, "alice", "bob") // Now there is a delta to delete.
	r.ok("password/delete")
}

func (r *replay) accounts() {
	code := decode[wire.Token](r.t, r.call("token-refresh/refresh", http.StatusOK, "login", "recovery"))
	r.call("password/recover", http.StatusAccepted, sampleCode, code.Value)
	r.ok("admin/account-status", "admin/accounts-list")
	for _, name := range []string{"admin/account-disable", "admin/account-enable", "admin/account-erase"} {
		r.call(name, http.StatusAccepted)
	}
}

func (r *replay) deltas() {
	const name = "password-sync/delta"
	r.ok("admin/source-put", "admin/sources-list")
	// The age is checked after the signature, so this shows that the sample's is right.
	if refusal := r.call(name, http.StatusUnauthorized); !strings.Contains(string(refusal), "stale_timestamp") {
		r.t.Errorf("the sample delta got %s", refusal)
	}
	r.signed(name, sampleSecret)
	r.ok("admin/source-delete")
}

// signed replays a sample under a fresh signature.
func (r *replay) signed(name, secret string) []byte {
	r.t.Helper()
	event, header := decode[lambdaevents.APIGatewayV2HTTPRequest](r.t, readSample(r.t, name)), http.Header{}
	require.NoError(r.t, signing.Sign(header, secret, "sample-1", time.Now(), []byte(event.Body)))
	for key := range header {
		event.Headers[strings.ToLower(key)] = header.Get(key)
	}
	return r.send(name, event, http.StatusOK)
}

func (r *replay) terminals() {
	code := decode[wire.Terminal](r.t, r.call("admin/terminal-put", http.StatusOK)).JoinCode
	r.signed("password-sync/terminal-join", terminal.JoinSecret(code))
	answer := decode[wire.PollAnswer](r.t, r.signed("password-sync/terminal-poll", terminal.PollSecret(code, sampleNonce)))
	require.Len(r.t, answer.Users, 2)
	r.ok("admin/terminals-list", "admin/terminal-get", "admin/terminal-delete")

	// A stack can't be a terminal.
	r.call("admin/upstream-put", http.StatusConflict)
	r.call("admin/upstream-get", http.StatusNotFound)
	r.call("admin/upstream-delete", http.StatusNotFound)
}

func (r *replay) tasks() {
	r.call("admin/target-put", http.StatusOK, sampleTargetURL, r.receiver.url)
	r.ok("admin/targets-list", "admin/target-get", "admin/target-check")
	r.call("admin/target-scan", http.StatusAccepted)
	r.receiver.setBehaviour("alice", http.StatusForbidden)
	// With the send lost, only the sample can wake the worker.
	r.calls.loseSends.Store(true)
	reset := r.call("password/reset", http.StatusAccepted, `\"userId\"`, `\"targets\": [\"server\"], \"userId\"`, "first", "third")
	r.calls.loseSends.Store(false)
	id := decode[wire.Changed](r.t, reset).Task.TaskID

	failsAgain := func(failures int) {
		r.t.Helper()
		task := decode[wire.Task](r.t, r.call("admin/task-get", http.StatusOK, sampleTask, id))
		failed := slices.DeleteFunc(task.Events, func(event wire.TaskEvent) bool { return event.To != wire.Failed })
		if task.Reason != wire.ReasonRejected || len(failed) != failures {
			r.t.Fatalf("the task is %s after %d failures, want rejected after %d", cmp.Or(string(task.Reason), string(task.Status)), len(failed), failures)
		}
	}
	r.invoke("sync-worker/task", readSample(r.t, "sync-worker/task", sampleTask, id))
	failsAgain(1)
	r.invoke("sync-worker/dead-letter", readSample(r.t, "sync-worker/dead-letter", sampleTask, id))
	failsAgain(2)
	r.call("admin/task-retry", http.StatusOK, sampleTask, id)
	failsAgain(3)
	r.ok("admin/tasks-list")
	r.call("admin/tasks-list", http.StatusOK, "open=true", "open=false")
	r.call("admin/task-cancel", http.StatusOK, sampleTask, id)
	r.ok("password/targets", "admin/target-delete")
}
