package account_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/platform/queue/memory"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/token"
)

// world is a deployment whose worker and sweeper a test runs by hand. Its helpers act on ann.
type world struct {
	fixture.World
	accounts account.Service
	tokens   token.Service
	devices  authenticator.Service
}

func setUp(t *testing.T) world {
	w := fixture.NewWorld(t)
	passwords := fixture.Passwords(w.DB, hash.New(), memory.New(), metrics.Discard{})
	return world{w, account.Service{DB: w.DB, Passwords: passwords}, token.Service{DB: w.DB}, authenticator.Service{DB: w.DB}}
}

// keyed returns a world whose calls carry an idempotency key.
func (w world) keyed(key string) world {
	w.Caller = fixture.Keyed(key)
	return w
}

// try calls a route, and expects a refusal's code, or "" for a success.
func try[In, Out any](w world, route func(context.Context, apikey.Caller, In) (Out, error), request In, want problem.Code) Out {
	w.Helper()
	answer, err := route(w.Context(), w.Caller, request)
	w.Expect(err, want)
	return answer
}

var (
	annsAccount = wire.DisableRequest{UserID: ann}
	annsID      = wire.UserRequest{UserID: ann}
	annsReset   = wire.ResetRequest{UserID: ann, NewPassword: oldPassword}
	annsLogin   = wire.VerifyPasswordRequest{UserID: ann, Password: oldPassword}
	annsSecret  = wire.ImportAuthenticatorRequest{Subject: ann, Secret: new("JBSWY3DPEHPK3PXP")}
	annsSession = wire.RefreshRequest{Subject: ann, Kind: new(wire.KindRotating)}
)

func (w world) reset() wire.Changed { return try(w, w.accounts.Passwords.Reset, annsReset, "") }

func (w world) issue(request wire.RefreshRequest) wire.VerifyTokenRequest {
	w.Helper()
	return wire.VerifyTokenRequest{Subject: ann, Purpose: request.Purpose, Value: try(w, w.tokens.Refresh, request, "").Value}
}

// recoveryCodes gives ann an authenticator, and returns a function that shows her next recovery code.
func (w world) recoveryCodes() func(want problem.Code) {
	try(w, w.devices.Import, annsSecret, "")
	codes := try(w, w.devices.RecoveryCodes, wire.SubjectRequest{Subject: ann}, "").Codes
	return func(want problem.Code) {
		w.Helper()
		if try(w, w.devices.Verify, wire.VerifyAuthenticatorRequest{Subject: ann, Value: codes[0]}, want).Valid {
			codes = codes[1:]
		}
	}
}

func (w world) addTarget(name string) {
	_, err := target.Registry{DB: w.DB}.Put(w.Context(), name, wire.TargetRequest{
		TargetSettings: wire.TargetSettings{Type: wire.TargetWebhook, URL: "http://127.0.0.1/never-called", Default: true},
		Secret:         new(signing.NewSecret()),
	})
	require.NoError(w, err)
}

// answers is a target.Connector whose targets give these errors, by name.
type answers map[string]error

type answering struct {
	target.Target
	err error
}

func (a answers) Connect(c target.Config) (target.Target, error) {
	return answering{err: a[c.Name]}, nil
}
func (a answering) Deliver(context.Context, target.Delivery) error { return a.err }

func (w world) deliver(t *wire.Task, from answers) wire.Task {
	w.Helper()
	_, err := delivery.Worker{Service: w.accounts.Passwords.Delivery, Targets: from}.Handle(w.Context(), queue.Message{TaskID: t.TaskID})
	require.NoError(w, err)
	after, err := w.accounts.Passwords.Delivery.Task(w.Context(), t.TaskID, 0)
	require.NoError(w, err)
	return after
}

func (w world) sweep() {
	w.Helper()
	w.Wait(time.Second)
	require.NoError(w, w.accounts.Sweep(w.Context()))
}

// kindsHolding returns the kind of each record whose value has this text.
func (w world) kindsHolding(text string) (kinds []string) {
	require.NoError(w, w.Store.Scan(w.Context(), store.Key{}, func(record store.Record) error {
		item, err := w.DB.Open(record)
		if prefix, _, _ := strings.Cut(record.Key.Partition, "#"); strings.Contains(string(item.Body), text) {
			kinds = append(kinds, prefix)
		}
		return err
	}))
	return kinds
}

func aHash(n int) string { return fmt.Sprintf("sha256:%064d", n) }

func (w world) receive(id string, n int, want problem.Code) {
	w.Helper()
	_, err := w.accounts.Passwords.Receive(w.Context(), wire.Source{Name: "till", Users: []string{"*"}}, id, wire.Delta{
		UserID: ann, OldHash: new(aHash(n - 1)), NewHash: aHash(n), Timestamp: w.Now.Unix(), Operator: "user",
	})
	w.Expect(err, want)
}
