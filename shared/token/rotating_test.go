package token

import (
	"regexp"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

func TestRotatingDefaults(t *testing.T) {
	f := setUp(t)
	request := wire.RefreshRequest{Kind: new(wire.KindRotating)}
	first, second := f.issue(request), f.issue(request)
	fixture.Same(f, "URL-safe", regexp.MustCompile(`^lst_[\w-]{48}$`).MatchString(first.Value), true)
	before := f.stored().Revision
	f.Wait(30 * time.Second)
	f.verify(first, accepted)
	f.verify(first, accepted)
	f.Wait(7500 * time.Millisecond)
	f.verify(first, problem.Superseded)
	f.verify(second, accepted)
	for range 10 {
		fixture.Same(f, "attempts left", f.verify(wire.Token{Value: wrong}, problem.Mismatch).AttemptsLeft, nil)
	}
	*f.Now = start.Add(time.Hour)
	f.verify(second, problem.Expired)
	fixture.Same(f, "revision after plain verifies", f.stored().Revision, before)
}

func TestOnlyTheExactValueIsGenuine(t *testing.T) {
	f := setUp(t)
	value := f.issue(aRotating(60, 0)).Value
	other := aRotating(60, 0)
	other.Purpose = new("other")
	forged := []string{f.issue(other).Value, value + "\n", value + "=", value[4:], value[:51]}
	for i := range value {
		altered := []byte(value)
		altered[i] ^= 1
		forged = append(forged, string(altered))
	}
	for _, value := range forged {
		f.verify(wire.Token{Value: value}, problem.Mismatch)
		f.rotate(wire.Token{Value: value}, problem.Mismatch)
	}
}

func TestValuesFromBeforeAPurgeStayDead(t *testing.T) {
	f := setUp(t)
	old := f.issue(aRotating(60, 30))
	f.Expect(f.Store.Commit(f.Context(), store.Write{Record: f.stored(), Expect: f.stored().Revision, Delete: true}), accepted)
	f.verify(old, problem.NotIssued)
	again := f.issue(aRotating(60, 30)) // The same version, with the same expiry.
	fixture.Same(f, "version", again.Version, old.Version)
	f.verify(old, problem.Mismatch)
}

func TestRotationKeepsTheOptionsAndSharesTheSuccessor(t *testing.T) {
	f := setUp(t)
	r1 := f.issue(aRotating(100, 10))
	f.Wait(time.Second)
	r2 := f.rotate(r1, accepted)
	fixture.Same(f, "expiry", r2.ExpiresAt, f.Now.Add(100*time.Second))
	f.Wait(10 * time.Second)
	fixture.Same(f, "successor", f.rotate(r1, accepted), r2)
	f.verify(r2, accepted)
}

func TestReuseRevokesTheToken(t *testing.T) {
	for name, next := range map[string]func(world, wire.Token) wire.Token{
		"two rotations behind": func(f world, r2 wire.Token) wire.Token { return f.rotate(r2, accepted) },
		"after the grace":      func(f world, r2 wire.Token) wire.Token { f.Wait(12500 * time.Millisecond); return r2 },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			r1 := f.issue(aRotating(100, 10))
			newest := next(f, f.rotate(r1, accepted))
			f.rotate(r1, problem.Reused)
			f.verify(newest, problem.Revoked)
			f.rotate(newest, problem.Revoked)

			fresh := f.issue(aRotating(100, 10))
			f.verify(newest, problem.Revoked)
			f.rotate(r1, problem.Revoked)
			f.verify(fresh, accepted)
		})
	}
}

func TestStaleValuesThatAreNotTheftHaveNoEffect(t *testing.T) {
	f := setUp(t)
	r1 := f.issue(aRotating(100, 10))
	r2 := f.rotate(r1, accepted)
	r3 := f.issue(aRotating(100, 10))
	f.rotate(r1, problem.Superseded)
	f.rotate(r2, problem.Superseded)
	f.verify(r2, accepted) // Still in its grace.

	f.Wait(60 * time.Second)
	r5 := f.rotate(f.rotate(r3, accepted), accepted)
	f.Wait(20 * time.Second)
	f.verify(r3, problem.Superseded) // A plain verify raises no alarm.
	f.Wait(20 * time.Second)
	f.rotate(r3, problem.Expired)
	f.verify(r5, accepted)
}

func TestARotationRetriedWithItsKeyIsNeverTheft(t *testing.T) {
	f := setUp(t)
	r1 := f.issue(aRotating(86_400, 10))
	r2 := f.keyed("winner").rotate(r1, accepted)
	f.keyed("sharer").rotate(r1, accepted)
	f.Wait(time.Hour)
	fixture.Same(f, "winner's retry", f.keyed("winner").rotate(r1, accepted), r2)
	fixture.Same(f, "sharer's retry", f.keyed("sharer").rotate(r1, accepted), r2)
	f.verify(r2, accepted)
}

func TestKindChangesOnlyWhileNoValueIsLive(t *testing.T) {
	f := setUp(t)
	long := f.issue(aRotating(3600, 0))
	f.issue(aRotating(1, 10))
	f.Wait(5 * time.Second)
	f.issueFails(aCode(), problem.KindConflict) // The older value is still in its grace.
	f.Wait(10 * time.Second)
	code := f.issue(aCode())
	fixture.Same(f, "version", code.Version, 3)
	f.issueFails(aRotating(60, 3600), problem.KindConflict)
	f.verify(code, accepted)
	f.issue(aRotating(60, 3600))
	*f.Now = start
	f.verify(long, problem.Superseded)
	f.verify(code, problem.Mismatch)
}

func TestNoRotationCarriesAValuePastItsLifetime(t *testing.T) {
	f := setUp(t)
	request := aRotating(60, 30)
	request.MaxLifetimeSeconds = new(100)
	value := f.issue(request)
	for _, want := range []int{93, 100, 100} {
		f.Wait(33 * time.Second)
		value = f.rotate(value, accepted)
		fixture.Same(t, "the expiry", value.ExpiresAt, start.Add(time.Duration(want)*time.Second))
	}
	f.Wait(time.Second)
	f.rotate(value, problem.Expired)

	request.MaxLifetimeSeconds = new(10)
	fixture.Same(t, "a new refresh's expiry", f.issue(request).ExpiresAt, f.Now.Add(10*time.Second))
}
