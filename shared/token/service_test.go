package token

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

func TestWhatEndsAtOnceEndsOnASlowClockToo(t *testing.T) {
	for name, c := range map[string]struct {
		request wire.RefreshRequest
		end     func(world, wire.Token)
		want    problem.Code
	}{
		"spend":                     {aCode(), func(f world, v wire.Token) { f.verify(v, accepted) }, problem.Used},
		"revoke a code":             {aCode(), func(f world, _ wire.Token) { f.revoke() }, problem.Revoked},
		"revoke an expired code":    {aCode(), func(f world, _ wire.Token) { f.Wait(time.Hour); f.revoke() }, problem.Expired},
		"no grace for a code":       {aCode(), func(f world, _ wire.Token) { f.issue(wire.RefreshRequest{GraceSeconds: new(0)}) }, problem.Mismatch},
		"revoke an expired value":   {aRotating(60, 30), func(f world, _ wire.Token) { f.Wait(time.Hour); f.revoke() }, problem.Revoked},
		"no grace for older values": {aRotating(600, 30), func(f world, _ wire.Token) { f.issue(aRotating(60, 30)); f.issue(aRotating(60, 0)) }, problem.Superseded},
		"rotate without grace":      {aRotating(600, 0), func(f world, v wire.Token) { f.rotate(v, accepted) }, problem.Superseded},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			value := f.issue(c.request)
			f.Wait(time.Minute)
			c.end(f, value)
			*f.Now = start
			f.verify(value, c.want)
		})
	}
}

func TestIfVersionIsACompareAndSet(t *testing.T) {
	f := setUp(t)
	at := func(version int64) wire.RefreshRequest { return wire.RefreshRequest{IfVersion: &version} }
	f.issueFails(at(1), problem.VersionConflict)
	f.issue(at(0))
	f.issueFails(at(0), problem.VersionConflict)
	f.Overtake(func() { f.issue(at(1)) })
	f.issueFails(at(1), problem.VersionConflict)
	f.revoke()
	fixture.Same(f, "version", f.issue(at(2)).Version, 3)
}

func TestARefreshThatLosesSharesTheWinnersValue(t *testing.T) {
	for _, request := range []wire.RefreshRequest{{MaxRefreshes: new(1)}, aRotating(60, 0)} {
		f := setUp(t)
		var winner wire.Token
		f.Overtake(func() { winner = f.issue(request) })
		shared := f.keyed("loser").issue(request)
		fixture.Same(f, "the loser's value", shared, winner)
		f.verify(shared, accepted)
		f.issue(request)
		fixture.Same(f, "the loser's retry", f.keyed("loser").issue(request), winner)
	}
}

func TestARefreshMakesItsOwnValueWhenSharingWouldBeWrong(t *testing.T) {
	rotating := aRotating(60, 30)
	for name, c := range map[string]struct {
		request wire.RefreshRequest
		rival   func(f world, first wire.Token)
		want    int64
	}{
		"the value is older than the call": {aCode(), func(f world, _ wire.Token) { f.guess(4) }, 2},
		"other options":                    {rotating, func(f world, _ wire.Token) { f.issue(aRotating(60, 31)) }, 3},
		"another context":                  {aCode(), func(f world, _ wire.Token) { f.issue(wire.RefreshRequest{Digits: new(10), Context: new("x")}) }, 3},
		"spent":                            {aCode(), func(f world, _ wire.Token) { f.verify(f.issue(aCode()), accepted) }, 3},
		"revoked":                          {rotating, func(f world, _ wire.Token) { f.issue(rotating); f.revoke() }, 3},
		"expired":                          {rotating, func(f world, _ wire.Token) { f.issue(rotating); f.Wait(time.Minute) }, 3},
		"made by a rotation":               {rotating, func(f world, first wire.Token) { f.rotate(first, accepted) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			first := f.issue(c.request)
			f.Overtake(func() { c.rival(f, first) })
			own := f.issue(c.request)
			fixture.Same(f, "version", own.Version, c.want)
			f.verify(own, accepted)
		})
	}
}

func TestARightGuessThatLosesToTheLastWrongOneIsLocked(t *testing.T) {
	f := setUp(t)
	code := f.issue(aCode())
	f.Overtake(func() { f.guess(4, 3, 2, 1, 0) })
	f.verify(code, problem.Locked)
}

func TestAGuessThatDoesNotCommitGetsNoVerdict(t *testing.T) {
	f := setUp(t)
	code := f.issue(aCode())
	for _, guess := range []wire.Token{code, {Value: wrong}} {
		doomed := f
		ctx, giveUp := context.WithCancel(f.Context())
		doomed.Ctx = ctx
		f.Store.BeforeCommit = func() error { giveUp(); return store.ErrBusy }
		doomed.verify(guess, problem.Unavailable)
	}
	f.guess(4)
	f.verify(code, accepted)
}

func TestAFailingStoreIsUnavailableAndNeverAVerdict(t *testing.T) {
	for _, fault := range []error{store.ErrBusy, errors.New("connection reset")} {
		for _, request := range []wire.RefreshRequest{aCode(), aRotating(60, 30)} {
			synctest.Test(t, func(t *testing.T) { // A busy store is asked again for 20 s.
				f := setUp(t)
				value := f.issue(request)
				f.Store.ReadFault = fault
				for _, caller := range []world{f, f.keyed("retry")} {
					caller.verify(value, problem.Unavailable)
					caller.verify(wire.Token{Value: wrong}, problem.Unavailable)
					caller.issueFails(request, problem.Unavailable)
				}
				f.Store.ReadFault = nil
				f.keyed("retry").verify(value, accepted)
			})
		}
	}
}

func TestADamagedRecordIsUnavailableAndNeverStartsAgain(t *testing.T) {
	f := setUp(t)
	code := f.issue(aCode())
	damaged := f.stored()
	damaged.Data = damaged.Data[:len(damaged.Data)-1]
	f.Expect(f.Store.Commit(f.Context(), store.Write{Record: damaged, Expect: damaged.Revision}), accepted)
	f.verify(code, problem.Unavailable)
	f.issueFails(aCode(), problem.Unavailable)
}

func TestRoundTrips(t *testing.T) {
	for _, withKey := range []bool{false, true} {
		f := setUp(t)
		costs := func(what string, want int, call func(f world)) {
			t.Helper()
			caller := f
			if withKey {
				caller = f.keyed(what)
			}
			f.Store.Trips = 0
			call(caller)
			fixture.Same(f, fmt.Sprintf("round trips to %s (with a key: %v)", what, withKey), f.Store.Trips, want)
		}
		var value wire.Token
		costs("issue a code", 2, func(f world) { value = f.issue(aCode()) })
		costs("guess", 2, func(f world) { f.guess(4) })
		costs("spend a code", 2, func(f world) { f.verify(value, accepted) })
		costs("refresh", 2, func(f world) { value = f.issue(aRotating(60, 30)) })
		costs("rotate", 2, func(f world) { value = f.rotate(value, accepted) })
		plain := 1
		if withKey {
			plain = 2 // The key must be looked up, since it may belong to another request.
		}
		costs("verify", plain, func(f world) { f.verify(value, accepted) })
		// It reads the account's state and the tokens, commits the state, marks the tokens, and notes that in the state.
		costs("revoke all", 6, func(f world) { f.revokeAll() })
		costs("refresh after that", 2, func(f world) { value = f.issue(aRotating(60, 30)) })
		costs("verify after that", plain, func(f world) { f.verify(value, accepted) })
	}
}

func TestARepeatedKeyHasOneEffect(t *testing.T) {
	f := setUp(t)
	f.keyed("revoke").revoke()
	code := f.keyed("issue").issue(aCode())
	fixture.Same(f, "repeated issue", f.keyed("issue").issue(aCode()), code)
	f.keyed("issue").issueFails(wire.RefreshRequest{}, problem.IdempotencyKeyReused)
	f.keyed("guess").guess(4, 4)

	f.keyed("revoke").revoke()
	f.guess(3)

	f.keyed("spend").verify(code, accepted)
	f.Wait(5*time.Minute - time.Millisecond)
	f.keyed("spend").verify(code, accepted)
	f.Wait(time.Millisecond)
	f.keyed("spend").verify(code, problem.Used)
}

func (f world) revokeAll() {
	f.Helper()
	_, err := f.Revoke(f.Context(), f.Caller, wire.RevokeRequest{Subject: subject, All: true})
	f.Expect(err, accepted)
}

func TestRevokeAllTakesAnyNumberOfPurposes(t *testing.T) {
	for _, purposes := range []int{0, store.MaxWrites - 1, store.MaxWrites, 2*store.MaxWrites + 1} {
		f, _ := withPurposes(t, 0)
		bystander, err := f.Refresh(f.Context(), f.Caller, wire.RefreshRequest{Subject: "bob"})
		f.Expect(err, accepted)
		issueAllThenRevoke := func(want problem.Code) {
			var issued []wire.VerifyTokenRequest
			for i := range purposes {
				request := []wire.RefreshRequest{aCode(), aRotating(60, 30)}[i%2]
				request.Purpose = new(fmt.Sprint("device ", i))
				issued = append(issued, wire.VerifyTokenRequest{Purpose: request.Purpose, Value: f.issue(request).Value})
			}
			f.keyed("logout").revokeAll()
			for _, request := range issued {
				f.show(request, want)
			}
		}
		issueAllThenRevoke(problem.Revoked)
		issueAllThenRevoke(accepted) // A repeat ends nothing that was issued since.
		_, err = f.Verify(f.Context(), f.Caller, wire.VerifyTokenRequest{Subject: "bob", Value: bystander.Value})
		f.Expect(err, accepted)
	}
}

func TestRevokeEndsTheSuccessorOfARotationThatOvertookIt(t *testing.T) {
	f := setUp(t)
	value := f.issue(aRotating(60, 30))
	f.Overtake(func() { value = f.rotate(value, accepted) })
	f.revokeAll()
	f.verify(value, problem.Revoked)
}

func TestNamesAreComparedAfterNFCAndNeverRunTogether(t *testing.T) {
	f := setUp(t)
	for _, c := range []struct {
		subject, purpose string
		version          int64
	}{{"a#b", "c", 1}, {"a", "b#c", 1}, {"A", "b#c", 1}, {"a#", "bc", 1}, {"\u00e9", "\u00e9", 1}, {"e\u0301", "e\u0301", 2}} {
		token, err := f.Refresh(f.Context(), f.Caller, wire.RefreshRequest{Subject: c.subject, Purpose: &c.purpose})
		f.Expect(err, accepted)
		fixture.Same(f, fmt.Sprint("version of ", c), token.Version, c.version)
	}
}

func TestARestoreRevivesNoValue(t *testing.T) {
	for _, tokenKind := range []wire.TokenKind{wire.KindCode, wire.KindRotating} {
		asked := refreshRequest{Options: options{Kind: tokenKind, TTLSeconds: 60, GraceSeconds: 30, Digits: 10, MaxAttempts: 9, MaxRefreshes: 9}}
		issue := func(r *record) string {
			if err := r.refresh(asked, start); err != nil {
				t.Fatal(err)
			}
			return r.current().Value
		}
		original := record{Seed: newSeed()}
		before := issue(&original)
		original.Lockout.Fail(start, 9)
		backup, err := json.Marshal(original)
		if err != nil {
			t.Fatal(err)
		}
		after := issue(&original)

		item := kind.Item{Key: name{}.key(), Body: backup}
		if keep, err := kind.Restore(&item, kind.Gap{RestoreAt: start}); err != nil || !keep {
			t.Fatal(keep, err)
		}
		var restored record
		if err := json.Unmarshal(item.Body, &restored); err != nil {
			t.Fatal(err)
		}
		if restored.Lockout.Failures != 1 {
			t.Errorf("%s: the count of wrong guesses became %d", tokenKind, restored.Lockout.Failures)
		}
		fresh := issue(&restored) // It has the version and the expiry of after.
		for _, value := range []string{before, after} {
			if restored.verify(Presented{Value: value}, start).refusal == nil {
				t.Errorf("%s: %s was accepted", tokenKind, value)
			}
		}
		if v := restored.verify(Presented{Value: fresh}, start); v.refusal != nil {
			t.Errorf("%s: a new value: %v", tokenKind, v.refusal)
		}
	}
}

// Values that were handed out must stay good across an upgrade. These were
// computed apart from this package, with Python's hmac.
func TestValuesDeriveAsTheyAlwaysHave(t *testing.T) {
	s := seed("fixed")
	if got, want := s.code(7, start, 8), "94279795"; got != want {
		t.Errorf("code %s, want %s", got, want)
	}
	if got, want := s.rotatingValue(7, start), "lst_AAAAAAAAAAcAAAG42sW0AHBImM8PmVWwCxuzYHp6ncwGuZPG"; got != want {
		t.Errorf("value %s, want %s", got, want)
	}
}

func FuzzReadRotatingValue(f *testing.F) {
	s := seed("fixed")
	issued := s.rotatingValue(7, start)
	f.Add(issued)
	f.Add(issued[:20] + "\n" + issued[20:])
	f.Fuzz(func(t *testing.T, value string) {
		if _, _, genuine := s.readRotatingValue(value); genuine != (value == issued) {
			t.Fatalf("%q: genuine is %v", value, genuine)
		}
	})
}
