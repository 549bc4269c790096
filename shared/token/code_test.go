package token

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

func TestCodeDefaults(t *testing.T) {
	f := setUp(t)
	code := f.issue(wire.RefreshRequest{})
	fixture.Same(f, "code", code, wire.Token{Value: code.Value, Version: 1, ExpiresAt: start.Add(5 * time.Minute)})
	fixture.Same(f, "length", len(code.Value), 6)
	f.Wait(5*time.Minute - time.Millisecond)
	f.verify(code, accepted)
}

func TestWithoutALiveCodeNothingIsCounted(t *testing.T) {
	for want, end := range map[problem.Code]func(world, wire.Token){
		problem.Used:    func(f world, code wire.Token) { f.verify(code, accepted); f.revoke() },
		problem.Expired: func(f world, _ wire.Token) { f.Wait(5 * time.Minute) },
		problem.Revoked: func(f world, _ wire.Token) { f.revoke() },
	} {
		t.Run(string(want), func(t *testing.T) {
			f := setUp(t)
			f.verify(wire.Token{Value: wrong}, problem.NotIssued)
			code := f.issue(aCode())
			end(f, code)
			f.verify(code, want)
			f.verify(wire.Token{Value: wrong}, want)
			f.issue(aCode())
			fixture.Same(f, "attempts left", *f.verify(code, problem.Mismatch).AttemptsLeft, 4)
		})
	}
}

func TestUsingAnyLiveCodeSpendsThemAll(t *testing.T) {
	f := setUp(t)
	first, second := f.issue(aCode()), f.issue(wire.RefreshRequest{Digits: new(7)})
	f.verify(first, accepted)
	f.verify(second, problem.Used)
}

func TestCodeGrace(t *testing.T) {
	f := setUp(t)
	first := f.issue(aCode())
	second := f.issue(aCode())
	f.issue(wire.RefreshRequest{GraceSeconds: new(10)})
	f.Wait(5 * time.Second)
	f.issue(aCode()) // A longer grace does not give time back.
	f.Wait(5 * time.Second)
	f.verify(first, problem.Mismatch)
	f.verify(second, problem.Mismatch)

	older := f.issue(aCode())
	f.verify(older, accepted)
	older = f.issue(aCode())
	f.issue(wire.RefreshRequest{TTLSeconds: new(1), GraceSeconds: new(10)})
	f.Wait(10*time.Second - time.Millisecond)
	f.verify(older, accepted) // It outlives the newer one.
}

func TestGraceNeverOutlastsACodesExpiry(t *testing.T) {
	f := setUp(t)
	first := f.issue(wire.RefreshRequest{TTLSeconds: new(10), Digits: new(8)})
	f.issue(aCode())
	f.Wait(10 * time.Second)
	f.verify(first, problem.Mismatch)
}

func TestContextBindsACodeUnderThePurposesLimits(t *testing.T) {
	f := setUp(t)
	small := f.issue(wire.RefreshRequest{Context: new("pay 10"), Digits: new(8)})
	large := f.issue(wire.RefreshRequest{Context: new("pay 900"), Digits: new(9)})
	free := f.issue(aCode())
	f.show(wire.VerifyTokenRequest{Value: small.Value, Context: new("pay 900")}, problem.Mismatch)
	f.show(wire.VerifyTokenRequest{Value: free.Value, Context: new("pay 900")}, problem.Mismatch)
	f.verify(large, problem.Mismatch)
	f.guess(1)
	answer, _ := f.show(wire.VerifyTokenRequest{Value: small.Value, Context: new("pay 10")}, accepted)
	fixture.Same(f, "version", answer.Version, small.Version)
	f.show(wire.VerifyTokenRequest{Value: large.Value, Context: new("pay 900")}, problem.Used)
}

// collidingCodes returns two versions whose six-digit codes are equal.
func collidingCodes(s seed, expiresAt time.Time) (older, newer int64) {
	seen := map[string]int64{}
	for version := int64(1); ; version++ {
		value := s.code(version, expiresAt, 6)
		if older, ok := seen[value]; ok {
			return older, version
		}
		seen[value] = version
	}
}

func TestEqualCodesAreToldApartByContextAndSpentTogether(t *testing.T) {
	s, ends := seed("fixed"), start.Add(time.Minute)
	older, newer := collidingCodes(s, ends)
	for _, c := range []struct {
		newerContext string
		want         int64
	}{{"", newer}, {"other", older}} {
		r := record{Seed: s, Options: options{Kind: wire.KindCode}, Codes: codes{Unspent: []code{
			{Version: older, Digits: 6, ExpiresAt: ends, EndsAt: ends},
			{Version: newer, Digits: 6, ExpiresAt: ends, EndsAt: ends, Context: c.newerContext},
		}}}
		shown := Presented{Value: s.code(older, ends, 6)}
		if v := r.verify(shown, start); v.version != c.want {
			t.Errorf("newer code's context %q: got %+v, want version %d", c.newerContext, v, c.want)
		}
		shown.Context = c.newerContext
		if v := r.verify(shown, start); v.refusal == nil || v.refusal.Code != problem.Used {
			t.Errorf("the same digits again: %+v", v)
		}
	}
}

func TestLeadingZerosMatterAndSpellingDoesNot(t *testing.T) {
	r := record{Seed: seed("fixed")}
	for r.Version == 0 || !strings.HasPrefix(r.current().Value, "00") {
		r.Codes = codes{}
		if err := r.issueCode(refreshRequest{Options: options{Kind: wire.KindCode, TTLSeconds: 60, Digits: 6, MaxAttempts: 5, MaxRefreshes: 5}}, start); err != nil {
			t.Fatal(err)
		}
	}
	value := r.current().Value
	if v := r.verify(Presented{Value: value[2:]}, start); v.refusal == nil {
		t.Errorf("%s was accepted without its zeros", value)
	}
	if v := r.verify(Presented{Value: "\u200e０٠" + value[2:3] + " – " + value[3:] + "\n"}, start); v.refusal != nil {
		t.Errorf("%s as typed: %v", value, v.refusal)
	}
}

func TestALockRevokesCodesAndComesBeforeAnyOtherRefusal(t *testing.T) {
	f := setUp(t)
	code := f.issue(aCode())
	f.guess(4, 3, 2, 1, 0)
	f.Wait(time.Minute)
	fixture.Same(f, "wait", f.verify(code, problem.Locked).RetryAfter, 4*time.Minute)
	f.revoke()
	f.issueFails(wire.RefreshRequest{IfVersion: new(int64(9))}, problem.Locked)
	f.issueFails(aRotating(60, 0), problem.Locked)

	f.Wait(4 * time.Minute)
	f.verify(code, problem.Revoked)
	f.issue(aCode())
	f.guess(4, 3, 2, 1, 0)
	fixture.Same(f, "second wait", f.issueFails(aCode(), problem.Locked).RetryAfter, 10*time.Minute)
}

func TestOnlyASuccessOrAnUnlockClearsTheCount(t *testing.T) {
	f := setUp(t)
	f.issue(wire.RefreshRequest{MaxAttempts: new(3)})
	f.guess(2)
	f.revoke()
	f.verify(f.issue(aRotating(60, 0)), accepted)
	f.revoke()
	code := f.issue(wire.RefreshRequest{MaxAttempts: new(10)})
	f.guess(1)
	f.verify(code, accepted)

	code = f.issue(wire.RefreshRequest{MaxAttempts: new(4)})
	f.guess(3, 2, 1, 0)
	f.unlock()
	f.verify(code, problem.Revoked)
	f.issue(aCode())
	f.guess(4)
}

func TestPurgeNeverCutsALockoutShort(t *testing.T) {
	f := setUp(t)
	f.issue(wire.RefreshRequest{TTLSeconds: new(3600)})
	f.issue(wire.RefreshRequest{TTLSeconds: new(1), MaxAttempts: new(1)})
	fixture.Same(f, "purge", f.stored().Schedule.PurgeAt, start.Add(time.Hour+day))
	for range 99 {
		f.guess(0)
		fixture.Same(f, "purge", f.stored().Schedule.PurgeAt, f.Now.Add(30*day))
		f.Wait(day)
		f.issue(aCode())
	}
	f.guess(0)
	f.revoke()
	f.Wait(1000 * day)
	fixture.Same(f, "purge under an endless lock", f.stored().Schedule.PurgeAt, time.Time{})
	fixture.Same(f, "wait", f.issueFails(aCode(), problem.Locked).RetryAfter, 0)
	f.unlock()
	f.verify(f.issue(aCode()), accepted)
}

func TestSendLimit(t *testing.T) {
	f := setUp(t)
	for range 5 {
		f.issue(aCode())
		f.Wait(time.Minute)
	}
	f.revoke()
	fixture.Same(f, "wait", f.issueFails(aCode(), problem.RateLimited).RetryAfter, 5*time.Minute)
	fixture.Same(f, "wait under a lower limit", f.issueFails(wire.RefreshRequest{MaxRefreshes: new(2)}, problem.RateLimited).RetryAfter, 8*time.Minute)
	f.Wait(5 * time.Minute)
	code := f.issue(aCode())
	fixture.Same(f, "version", code.Version, 6)
	f.issueFails(aCode(), problem.RateLimited)
	f.verify(code, accepted)
	f.issue(wire.RefreshRequest{MaxRefreshes: new(1)})
}

func TestAnEleventhLiveCodeEndsTheOldest(t *testing.T) {
	f := setUp(t)
	var issued []wire.Token
	for range 11 {
		issued = append(issued, f.issue(wire.RefreshRequest{Digits: new(10), TTLSeconds: new(3600)}))
		f.Wait(3 * time.Minute)
	}
	f.verify(issued[0], problem.Mismatch)
	f.verify(issued[1], accepted)
}

func TestEveryDigitOfACodeIsUniform(t *testing.T) {
	const draws = 10_000
	var counts [10][10]float64
	for version := range int64(draws) {
		for place, digit := range seed("fixed").code(version, start, 10) {
			counts[place][digit-'0']++
		}
	}
	for place, row := range counts {
		chiSquared := 0.0
		for _, count := range row {
			chiSquared += (count - draws/10) * (count - draws/10) / (draws / 10)
		}
		if chiSquared > 33.7 { // Nine degrees of freedom, p = 0.0001.
			t.Errorf("digit %d is spread as %v", place+1, row)
		}
	}
}

func TestALinkIsACodeThatNobodyCanLock(t *testing.T) {
	f := setUp(t)
	first, second := f.issue(aLink()), f.issue(aLink())
	require.Regexp(t, `^lsl_[a-z2-7]{32}$`, first.Value)
	require.Equal(t, start.Add(900*time.Second), first.ExpiresAt)
	f.issueFails(aCode(), problem.KindConflict)
	f.Store.BeforeCommit = func() error { return store.ErrInvalid }
	for range 200 {
		require.Nil(t, f.verify(wire.Token{Value: wrong}, problem.Mismatch).AttemptsLeft)
	}
	f.Store.BeforeCommit = nil
	f.verify(first, accepted)
	f.verify(first, problem.Used)
	f.verify(second, problem.Used)

	for range 5 {
		second = f.issue(aLink())
	}
	f.issueFails(aLink(), problem.RateLimited)
	f.Wait(900 * time.Second)
	f.verify(second, problem.Expired)
}

func TestAKeyThatCannotResetNeverSharesACodeThatRecovers(t *testing.T) {
	f := setUp(t)
	trusted := f
	trusted.Caller = fixture.Admin
	var recovers wire.Token
	f.Overtake(func() { recovers = trusted.issue(aCode()) })
	require.NotEqual(t, f.issue(aCode()).Value, recovers.Value)
}
