package token

import (
	"context"
	"errors"
	"testing"
	"time"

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
	wrong   = "not the code"
	day     = 24 * time.Hour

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

// keyed returns a fixture whose calls carry an idempotency key.
func (f fixture) keyed(key string) fixture {
	f.ctx = idempotency.WithKey(f.Context(), &idempotency.Key{Value: key})
	return f
}

// overtake makes rival run between the next call's read and its commit.
func (f fixture) overtake(rival func()) {
	f.store.BeforeCommit = func() error { rival(); return nil }
}

func aCode() wire.RefreshRequest { return wire.RefreshRequest{Digits: new(10)} } // Too long to collide.

func aRotating(ttl, grace int) wire.RefreshRequest {
	return wire.RefreshRequest{Kind: new(wire.KindRotating), TTLSeconds: &ttl, GraceSeconds: &grace}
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

func (f fixture) issue(request wire.RefreshRequest) wire.Token {
	f.Helper()
	request.Subject = subject
	token, err := f.Refresh(f.ctx, request)
	f.expect(err, accepted)
	return token
}

func (f fixture) issueFails(request wire.RefreshRequest, want problem.Code) problem.Error {
	f.Helper()
	request.Subject = subject
	_, err := f.Refresh(f.ctx, request)
	return f.expect(err, want)
}

func (f fixture) show(request wire.VerifyTokenRequest, want problem.Code) (wire.TokenVerified, problem.Error) {
	f.Helper()
	request.Subject = subject
	answer, err := f.Verify(f.ctx, request)
	if answer.Valid != (err == nil) {
		f.Fatalf("valid is %v with the error %v", answer.Valid, err)
	}
	return answer, f.expect(err, want)
}

// verify also checks that a success names the version of the value shown.
func (f fixture) verify(token wire.Token, want problem.Code) problem.Error {
	f.Helper()
	answer, refusal := f.show(wire.VerifyTokenRequest{Value: token.Value}, want)
	if want == accepted && answer.Version != token.Version {
		f.Fatalf("version %d was accepted as version %d", token.Version, answer.Version)
	}
	return refusal
}

func (f fixture) rotate(token wire.Token, want problem.Code) wire.Token {
	f.Helper()
	answer, _ := f.show(wire.VerifyTokenRequest{Value: token.Value, Rotate: true}, want)
	if want != accepted {
		return wire.Token{}
	}
	if answer.Version != token.Version || answer.Next.Version != token.Version+1 {
		f.Fatalf("rotating version %d gave %d, then %d", token.Version, answer.Version, answer.Next.Version)
	}
	return *answer.Next
}

// guess makes one wrong guess for each number of attempts that should be left.
func (f fixture) guess(attemptsLeft ...int) {
	f.Helper()
	for _, want := range attemptsLeft {
		if got := *f.verify(wire.Token{Value: wrong}, problem.Mismatch).AttemptsLeft; got != want {
			f.Fatalf("%d attempts left, want %d", got, want)
		}
	}
}

func (f fixture) revoke() {
	f.Helper()
	_, err := f.Revoke(f.ctx, wire.RevokeRequest{Subject: subject, Purpose: new(defaultPurpose)})
	f.expect(err, accepted)
}

func (f fixture) unlock() {
	f.Helper()
	_, err := f.Unlock(f.ctx, wire.UnlockRequest{Kind: "token", Subject: subject})
	f.expect(err, accepted)
}

func (f fixture) stored() store.Record {
	f.Helper()
	record, err := f.store.Store.Get(f.ctx, name{Subject: subject, Purpose: defaultPurpose}.key())
	f.expect(err, accepted)
	return record
}

func same[T comparable](f fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
