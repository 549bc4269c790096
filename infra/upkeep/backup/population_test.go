package backup_test

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pquerna/otp/hotp"
	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/access/source"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/target"
)

const (
	deviceSecret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
	// importedHash is of the password "password".
	importedHash = "sha256:5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8"
)

// population is what the callers of a deployment hold after populate.
type population struct {
	LiveCode, SpentCode, LockedCode string
	InGrace, Rotating               string
	RecoveryCodes                   []string
	PendingID, PendingSecret        string
	APIKey, SourceSecret            string
	Committed, Failed, Pending      string
	Directory                       savedAccount

	Version2 *population2
}

// savedAccount is a target.Stored, under the field names that testdata has.
type savedAccount struct {
	Fingerprint string `json:"Mark"`
	Version     int64
}

// populate writes every kind of record that version 1 had, in each state that a rule depends on.
func (w *world) populate() (p population) {
	ctx := w.Context()
	p.LiveCode, p.SpentCode, p.LockedCode = w.refreshOnce("live"), w.refreshOnce("spent"), w.refreshOnce("locked")
	w.want("spend a code", "ok", w.verifyToken("spent", p.SpentCode))
	for range 5 {
		w.want("guess a code", "mismatch", w.verifyToken("locked", "0"))
	}
	rotating := wire.RefreshRequest{Subject: "session", Kind: new(wire.KindRotating)}
	p.InGrace, p.Rotating = ok(w.tokens.Refresh(ctx, fixture.Caller, rotating)).Value, ok(w.tokens.Refresh(ctx, fixture.Caller, rotating)).Value

	for _, kind := range []wire.AuthenticatorType{wire.TypeTOTP, wire.TypeHOTP} {
		ok(w.devices.Import(ctx, fixture.Caller, wire.ImportAuthenticatorRequest{Subject: string(kind), Type: &kind, Secret: new(deviceSecret)}))
	}
	p.RecoveryCodes = ok(w.devices.RecoveryCodes(ctx, fixture.Caller, wire.SubjectRequest{Subject: "totp"})).Codes
	w.want("spend a TOTP code", "ok", w.verifyDevice("totp", w.totpCode(0)))
	w.want("spend a HOTP code", "ok", w.verifyDevice("hotp", hotpCode(0)))
	w.want("spend a recovery code", "ok", w.verifyDevice("totp", p.RecoveryCodes[0]))
	enrolment := ok(w.devices.Enroll(ctx, fixture.Caller, wire.EnrollRequest{Subject: "enrolling"}))
	p.PendingID, p.PendingSecret = enrolment.ID, enrolment.Secret

	w.addTarget("directory")
	var directory account
	p.Committed = w.deliver(w.reset("synced", "first password", "directory").TaskID, &directory).TaskID
	p.Directory = savedAccount(directory.Held)
	p.Failed = w.deliver(w.reset("refused", "first password", "directory").TaskID, &account{refusal: target.Rejected("no such role")}).TaskID
	p.Pending = w.reset("waiting", "first password", "directory").TaskID
	for _, userID := range []string{"imported", "deleted", "locked"} {
		ok(w.passwords.Import(ctx, fixture.Named("admin"), wire.ImportPasswordRequest{UserID: userID, Hash: importedHash}))
	}
	ok(w.passwords.Delete(ctx, fixture.Caller, wire.UserRequest{UserID: "deleted"}))
	for range 5 {
		w.want("guess a password", "mismatch", w.logIn("locked", "wrong"))
	}

	p.APIKey = ok(apikey.Registry{DB: w.DB}.Create(ctx, fixture.Caller, wire.CreateKeyRequest{Name: "shop", Scopes: []wire.Scope{wire.ScopeTokens}})).Key
	p.SourceSecret = ok(source.Registry{DB: w.DB}.Put(ctx, "till", wire.SourceRequest{Users: []string{"*"}})).Secret
	w.want("receive a delta", "ok", w.receive(p.SourceSecret, "remote"))
	return p
}

// checkIntact uses up a population, and wants everything as populate left it.
func (w *world) checkIntact(p population) {
	ctx := w.Context()
	if replayed := w.refreshOnce("live"); replayed != p.LiveCode {
		w.Error("a repeated idempotency key got a new code")
	}
	w.want("a live code", "ok", w.verifyToken("live", p.LiveCode))
	w.want("a spent code", "used", w.verifyToken("spent", p.SpentCode))
	w.want("a locked code", "locked", w.verifyToken("locked", p.LockedCode))
	w.want("a token in its grace", "ok", w.verifyToken("session", p.InGrace))
	w.want("a rotating token", "ok", w.verifyToken("session", p.Rotating))

	w.want("a spent TOTP code", "used", w.verifyDevice("totp", w.totpCode(0)))
	w.want("the next TOTP code", "ok", w.verifyDevice("totp", w.totpCode(1)))
	w.want("a spent HOTP code", "used", w.verifyDevice("hotp", hotpCode(0)))
	w.want("the next HOTP code", "ok", w.verifyDevice("hotp", hotpCode(1)))
	w.wantRefused("a spent recovery code", w.verifyDevice("totp", p.RecoveryCodes[0]))
	w.want("a recovery code", "ok", w.verifyDevice("totp", p.RecoveryCodes[1]))
	confirm := wire.ConfirmRequest{Subject: "enrolling", ID: p.PendingID, Value: ok(totp.GenerateCode(p.PendingSecret, w.now))}
	w.want("an enrolment", "ok", outcomeOf(w.devices.Confirm(ctx, fixture.Caller, confirm)))

	w.checkAccounts(p)
	open := ok(w.passwords.Delivery.Tasks(ctx, wire.TaskFilter{Open: new(true)})).Tasks
	if len(open) != 2 || open[0].TaskID != p.Failed || open[1].TaskID != p.Pending {
		w.Errorf("the open tasks are %+v", open)
	}
	w.wantTask("a committed task", ok(w.passwords.Delivery.Task(ctx, p.Committed, 0)), "COMMITTED")
	w.wantTask("a pending task", w.deliver(p.Pending, &account{}), "COMMITTED")
	w.wantTask("a failed task's retry", w.retry(p.Failed, false, &account{}), "COMMITTED")
	next := w.reset("synced", "second password").TaskID
	w.wantTask("a change over a stranger's", w.deliver(next, &account{Held: target.Stored{Fingerprint: "other"}}), "FAILED conflict")
	w.wantTask("a change over our own", w.retry(next, false, &account{Held: target.Stored(p.Directory)}), "COMMITTED")
}

// checkAccounts is the part of a population that even a recovery keeps.
func (w *world) checkAccounts(p population) {
	w.want("a password", "ok", w.logIn("synced", "first password"))
	w.want("an imported password", "ok", w.logIn("imported", "password"))
	w.want("a received password", "ok", w.logIn("remote", "password"))
	w.want("a deleted password", "mismatch", w.logIn("deleted", "password"))
	w.want("a locked password", "locked", w.logIn("locked", "password"))
	w.want("an API key", "ok", outcomeOf(apikey.NewChecker(w.DB).Check(w.Context(), p.APIKey)))
	w.want("a message ID for another change", "diverged", w.receive(p.SourceSecret, "another"))
}

func (w *world) wantRefused(what string, got outcome) {
	w.Helper()
	if !slices.Contains([]outcome{"mismatch", "used", "revoked", "not_issued"}, got) {
		w.Errorf("%s: got %s, want a refusal", what, got)
	}
}

func (w *world) wantTask(what string, task wire.Task, want outcome) {
	w.Helper()
	w.want(what, want, outcome(strings.TrimSpace(string(task.Status)+" "+string(task.Reason))))
}

// refreshOnce uses the subject as its idempotency key.
func (w *world) refreshOnce(subject string) string {
	caller := apikey.Caller{Idempotency: &idempotency.Key{Owner: "shop", Value: subject, Route: "/v1/tokens/refresh"}}
	return ok(w.tokens.Refresh(w.Context(), caller, wire.RefreshRequest{Subject: subject, Digits: new(10)})).Value
}

func (w *world) verifyToken(subject, value string) outcome {
	return outcomeOf(w.tokens.Verify(w.Context(), fixture.Caller, wire.VerifyTokenRequest{Subject: subject, Value: value}))
}

func (w *world) verifyDevice(subject, value string) outcome {
	return outcomeOf(w.devices.Verify(w.Context(), fixture.Caller, wire.VerifyAuthenticatorRequest{Subject: subject, Value: value}))
}

func (w *world) logIn(userID, password string) outcome {
	return outcomeOf(w.passwords.Verify(w.Context(), fixture.Caller, wire.VerifyPasswordRequest{UserID: userID, Password: password}))
}

// receive always uses the same message ID.
func (w *world) receive(secret, userID string) outcome {
	header, body := http.Header{}, []byte("{}")
	require.NoError(w, signing.Sign(header, secret, "msg_1", w.now, body))
	from, messageID, err := source.Registry{DB: w.DB}.Authenticate(w.Context(), "till", header, body)
	require.NoError(w, err)
	delta := wire.Delta{UserID: userID, OldHash: new(""), NewHash: importedHash, Timestamp: start.Unix(), Operator: "user"}
	return outcomeOf(w.passwords.Receive(w.Context(), from, messageID, delta))
}

func (w *world) totpCode(stepsAhead int) string {
	return ok(totp.GenerateCode(deviceSecret, w.now.Add(time.Duration(stepsAhead)*30*time.Second)))
}

func hotpCode(counter uint64) string { return ok(hotp.GenerateCode(deviceSecret, counter)) }
