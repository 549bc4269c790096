package authenticator

import (
	"testing"
	"time"

	"github.com/pquerna/otp/hotp"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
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

var start = fixture.Start

// world is a service on simulated time. Its helpers act on subject.
type world struct {
	fixture.World
	Service
}

func setUp(t *testing.T) world {
	w := fixture.NewWorld(t)
	return world{w, Service{DB: w.DB}}
}

func (f world) setClock(unixSeconds int64) { *f.Now = time.Unix(unixSeconds, 0) }

// keyed returns a world whose calls carry an idempotency key.
func (f world) keyed(key string) world {
	f.Caller = fixture.Keyed(key)
	return f
}

// codeAt is what an app with the default options shows at a counter or time step.
func (f world) codeAt(secret string, counter int64) string {
	f.Helper()
	code, err := hotp.GenerateCode(secret, uint64(counter))
	f.Expect(err, accepted)
	return code
}

// phone is what a TOTP app shows now, if its clock is that many steps ahead.
func (f world) phone(secret string, ahead int64) string {
	f.Helper()
	return f.codeAt(secret, f.Now.Unix()/30+ahead)
}

func totpWith(secret string) wire.ImportAuthenticatorRequest {
	return wire.ImportAuthenticatorRequest{Secret: &secret}
}

func hotpWith(secret string, counter int64) wire.ImportAuthenticatorRequest {
	return wire.ImportAuthenticatorRequest{Secret: &secret, Type: new(wire.TypeHOTP), Counter: &counter}
}

func (f world) add(request wire.ImportAuthenticatorRequest, want problem.Code) (id string) {
	f.Helper()
	request.Subject = subject
	imported, err := f.Import(f.Context(), f.Caller, request)
	f.Expect(err, want)
	return imported.ID
}

func (f world) enroll(request wire.EnrollRequest, want problem.Code) wire.Enrollment {
	f.Helper()
	request.Subject = subject
	enrollment, err := f.Enroll(f.Context(), f.Caller, request)
	f.Expect(err, want)
	return enrollment
}

func (f world) confirm(id, value string, want problem.Code) {
	f.Helper()
	_, err := f.Confirm(f.Context(), f.Caller, wire.ConfirmRequest{Subject: subject, ID: id, Value: value})
	f.Expect(err, want)
}

func (f world) verify(value string, want problem.Code) (wire.AuthenticatorVerified, problem.Error) {
	f.Helper()
	answer, err := f.Verify(f.Context(), f.Caller, wire.VerifyAuthenticatorRequest{Subject: subject, Value: value})
	fixture.Same(f, "valid", answer.Valid, err == nil)
	return answer, f.Expect(err, want)
}

// guess makes one wrong guess for each number of attempts that should be left.
func (f world) guess(attemptsLeft ...int) {
	f.Helper()
	for _, want := range attemptsLeft {
		_, refusal := f.verify(wrong, problem.Mismatch)
		fixture.Same(f, "attempts left", *refusal.AttemptsLeft, want)
	}
}

func (f world) resync(id, first, second string, want problem.Code) {
	f.Helper()
	_, err := f.Resync(f.Context(), f.Caller, wire.ResyncRequest{Subject: subject, ID: id, Values: []string{first, second}})
	f.Expect(err, want)
}

func (f world) recoveryCodes() []string {
	f.Helper()
	answer, err := f.RecoveryCodes(f.Context(), f.Caller, wire.SubjectRequest{Subject: subject})
	f.Expect(err, accepted)
	return answer.Codes
}

func (f world) list() wire.AuthenticatorList {
	f.Helper()
	list, err := f.List(f.Context(), f.Caller, wire.SubjectRequest{Subject: subject})
	f.Expect(err, accepted)
	return list
}

func (f world) remove(id string, want problem.Code) {
	f.Helper()
	_, err := f.Remove(f.Context(), f.Caller, wire.RemoveAuthenticatorRequest{Subject: subject, ID: id})
	f.Expect(err, want)
}

func (f world) unlock() {
	f.Helper()
	_, err := txn.Run(f.Context(), f.Service.DB, func(tx *txn.Tx) (bool, error) { return Unlock(tx, subject) })
	f.Expect(err, accepted)
}

func (f world) stored() store.Record {
	f.Helper()
	record, err := f.Store.Store.Get(f.Context(), keyOf(subject))
	f.Expect(err, accepted)
	return record
}
