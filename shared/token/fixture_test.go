package token

import (
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	subject = "ann"
	wrong   = "not the code"
	day     = 24 * time.Hour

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

// keyed returns a world whose calls carry an idempotency key.
func (f world) keyed(key string) world {
	f.Caller = fixture.Keyed(key)
	return f
}

func aCode() wire.RefreshRequest { return wire.RefreshRequest{Digits: new(10)} } // Too long to collide.

func aLink() wire.RefreshRequest { return wire.RefreshRequest{Kind: new(wire.KindLink)} }

func aRotating(ttl, grace int) wire.RefreshRequest {
	return wire.RefreshRequest{Kind: new(wire.KindRotating), TTLSeconds: &ttl, GraceSeconds: &grace}
}

func (f world) issue(request wire.RefreshRequest) wire.Token {
	f.Helper()
	request.Subject = subject
	token, err := f.Refresh(f.Context(), f.Caller, request)
	f.Expect(err, accepted)
	return token
}

func (f world) issueFails(request wire.RefreshRequest, want problem.Code) problem.Error {
	f.Helper()
	request.Subject = subject
	_, err := f.Refresh(f.Context(), f.Caller, request)
	return f.Expect(err, want)
}

func (f world) show(request wire.VerifyTokenRequest, want problem.Code) (wire.TokenVerified, problem.Error) {
	f.Helper()
	request.Subject = subject
	answer, err := f.Verify(f.Context(), f.Caller, request)
	if answer.Valid != (err == nil) {
		f.Fatalf("valid is %v with the error %v", answer.Valid, err)
	}
	return answer, f.Expect(err, want)
}

// verify also checks that a success names the version of the value shown.
func (f world) verify(token wire.Token, want problem.Code) problem.Error {
	f.Helper()
	answer, refusal := f.show(wire.VerifyTokenRequest{Value: token.Value}, want)
	if want == accepted && answer.Version != token.Version {
		f.Fatalf("version %d was accepted as version %d", token.Version, answer.Version)
	}
	return refusal
}

func (f world) rotate(token wire.Token, want problem.Code) wire.Token {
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
func (f world) guess(attemptsLeft ...int) {
	f.Helper()
	for _, want := range attemptsLeft {
		if got := *f.verify(wire.Token{Value: wrong}, problem.Mismatch).AttemptsLeft; got != want {
			f.Fatalf("%d attempts left, want %d", got, want)
		}
	}
}

func (f world) revoke() {
	f.Helper()
	_, err := f.Revoke(f.Context(), f.Caller, wire.RevokeRequest{Subject: subject, Purpose: new(wire.DefaultPurpose)})
	f.Expect(err, accepted)
}

func (f world) unlock() {
	f.Helper()
	_, err := txn.Run(f.Context(), f.Service.DB, func(tx *txn.Tx) (bool, error) { return Unlock(tx, subject, wire.DefaultPurpose) })
	f.Expect(err, accepted)
}

func (f world) stored() store.Record {
	f.Helper()
	record, err := f.Store.Store.Get(f.Context(), name{Subject: subject, Purpose: wire.DefaultPurpose}.key())
	f.Expect(err, accepted)
	return record
}
