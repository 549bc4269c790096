package authenticator

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/pquerna/otp/hotp"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	subject = "ann"
	// rfcSecret is the ASCII key 12345678901234567890 of RFC 4226, in base32.
	rfcSecret   = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
	otherSecret = "JBSWY3DPEHPK3PXP"
	wrong       = "not a code"

	period = 30 * time.Second
	day    = 24 * time.Hour

	accepted problem.Code = ""
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// fixture is a service on simulated time. Its helpers act on subject.
type fixture struct {
	*testing.T
	Service
	ctx   context.Context
	store *memstore.Watched
	now   *time.Time
}

func setUp(t *testing.T) fixture {
	t.Helper()
	ring, err := keyring.Parse(keyring.Generate())
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{T: t, ctx: t.Context(), store: &memstore.Watched{}, now: new(start)}
	f.DB = &txn.DB{Store: f.store, Keyring: ring, Clock: func() time.Time { return *f.now }}
	return f
}

func (f fixture) wait(d time.Duration) { *f.now = f.now.Add(d) }

func (f fixture) setClock(unixSeconds int64) { *f.now = time.Unix(unixSeconds, 0) }

// keyed returns a fixture whose calls carry an idempotency key.
func (f fixture) keyed(key string) fixture {
	f.ctx = idempotency.WithKey(f.Context(), &idempotency.Key{Value: key})
	return f
}

// overtake makes rival run between the next call's read and its commit.
func (f fixture) overtake(rival func()) {
	f.store.BeforeCommit = func() error { rival(); return nil }
}

// codeAt is what an app with the default options shows at a counter or time step.
func (f fixture) codeAt(secret string, counter int64) string {
	f.Helper()
	code, err := hotp.GenerateCode(secret, uint64(counter))
	f.expect(err, accepted)
	return code
}

// phone is what a TOTP app shows now, if its clock is that many steps ahead.
func (f fixture) phone(secret string, ahead int64) string {
	f.Helper()
	return f.codeAt(secret, f.now.Unix()/30+ahead)
}

func (f fixture) expect(err error, want problem.Code) problem.Error {
	f.Helper()
	if problem.CodeOf(err) != want {
		f.Fatalf("got %v, want %q", err, want)
	}
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return *refusal
	}
	return problem.Error{}
}

func totpWith(secret string) wire.ImportAuthenticatorRequest {
	return wire.ImportAuthenticatorRequest{Secret: &secret}
}

func hotpWith(secret string, counter int64) wire.ImportAuthenticatorRequest {
	return wire.ImportAuthenticatorRequest{Secret: &secret, Type: new(wire.TypeHOTP), Counter: &counter}
}

func (f fixture) add(request wire.ImportAuthenticatorRequest, want problem.Code) (id string) {
	f.Helper()
	request.Subject = subject
	imported, err := f.Import(f.ctx, request)
	f.expect(err, want)
	return imported.ID
}

func (f fixture) enroll(request wire.EnrollRequest, want problem.Code) wire.Enrollment {
	f.Helper()
	request.Subject = subject
	enrollment, err := f.Enroll(f.ctx, request)
	f.expect(err, want)
	return enrollment
}

func (f fixture) confirm(id, value string, want problem.Code) {
	f.Helper()
	_, err := f.Confirm(f.ctx, wire.ConfirmRequest{Subject: subject, ID: id, Value: value})
	f.expect(err, want)
}

func (f fixture) verify(value string, want problem.Code) (wire.AuthenticatorVerified, problem.Error) {
	f.Helper()
	answer, err := f.Verify(f.ctx, wire.VerifyAuthenticatorRequest{Subject: subject, Value: value})
	same(f, "valid", answer.Valid, err == nil)
	return answer, f.expect(err, want)
}

// guess makes one wrong guess for each number of attempts that should be left.
func (f fixture) guess(attemptsLeft ...int) {
	f.Helper()
	for _, want := range attemptsLeft {
		_, refusal := f.verify(wrong, problem.Mismatch)
		same(f, "attempts left", *refusal.AttemptsLeft, want)
	}
}

func (f fixture) resync(id, first, second string, want problem.Code) {
	f.Helper()
	_, err := f.Resync(f.ctx, wire.ResyncRequest{Subject: subject, ID: id, Values: []string{first, second}})
	f.expect(err, want)
}

func (f fixture) recoveryCodes() []string {
	f.Helper()
	answer, err := f.RecoveryCodes(f.ctx, wire.SubjectRequest{Subject: subject})
	f.expect(err, accepted)
	return answer.Codes
}

func (f fixture) list() wire.AuthenticatorList {
	f.Helper()
	list, err := f.List(f.ctx, wire.SubjectRequest{Subject: subject})
	f.expect(err, accepted)
	return list
}

func (f fixture) remove(id string, want problem.Code) {
	f.Helper()
	_, err := f.Remove(f.ctx, wire.RemoveAuthenticatorRequest{Subject: subject, ID: id})
	f.expect(err, want)
}

func (f fixture) unlock() {
	f.Helper()
	_, err := f.Unlock(f.ctx, wire.UnlockRequest{Kind: "authenticator", Subject: subject})
	f.expect(err, accepted)
}

func (f fixture) stored() store.Record {
	f.Helper()
	record, err := f.store.Store.Get(f.ctx, keyOf(subject))
	f.expect(err, accepted)
	return record
}

func same[T comparable](f fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
