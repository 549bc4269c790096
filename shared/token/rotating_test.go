package token

import (
	"regexp"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

func TestRotatingDefaults(t *testing.T) {
	f := setUp(t)
	request := wire.RefreshRequest{Kind: new(wire.KindRotating)}
	first, second := f.issue(request), f.issue(request)
	same(f, "URL-safe", regexp.MustCompile(`^lst_[\w-]{48}$`).MatchString(first.Value), true)
	before := f.stored().Revision
	f.wait(30 * time.Second)
	f.verify(first, accepted)
	f.verify(first, accepted)
	f.wait(7500 * time.Millisecond)
	f.verify(first, problem.Superseded)
	f.verify(second, accepted)
	for range 10 {
		same(f, "attempts left", f.verify(wire.Token{Value: wrong}, problem.Mismatch).AttemptsLeft, nil)
	}
	*f.now = start.Add(time.Hour)
	f.verify(second, problem.Expired)
	same(f, "revision after plain verifies", f.stored().Revision, before)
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
	f.expect(f.store.Commit(f.ctx, store.Write{Record: f.stored(), Expect: f.stored().Revision, Delete: true}), accepted)
	f.verify(old, problem.NotIssued)
	again := f.issue(aRotating(60, 30)) // The same version, with the same expiry.
	same(f, "version", again.Version, old.Version)
	f.verify(old, problem.Mismatch)
}

func TestRotationKeepsTheOptionsAndSharesTheSuccessor(t *testing.T) {
	f := setUp(t)
	r1 := f.issue(aRotating(100, 10))
	f.wait(time.Second)
	r2 := f.rotate(r1, accepted)
	same(f, "expiry", r2.ExpiresAt, f.now.Add(100*time.Second))
	f.wait(10 * time.Second)
	same(f, "successor", f.rotate(r1, accepted), r2)
	f.verify(r2, accepted)
}

func TestReuseRevokesTheToken(t *testing.T) {
	for name, next := range map[string]func(fixture, wire.Token) wire.Token{
		"two rotations behind": func(f fixture, r2 wire.Token) wire.Token { return f.rotate(r2, accepted) },
		"after the grace":      func(f fixture, r2 wire.Token) wire.Token { f.wait(12500 * time.Millisecond); return r2 },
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

	f.wait(60 * time.Second)
	r5 := f.rotate(f.rotate(r3, accepted), accepted)
	f.wait(20 * time.Second)
	f.verify(r3, problem.Superseded) // A plain verify raises no alarm.
	f.wait(20 * time.Second)
	f.rotate(r3, problem.Expired)
	f.verify(r5, accepted)
}

func TestARotationRetriedWithItsKeyIsNeverTheft(t *testing.T) {
	f := setUp(t)
	r1 := f.issue(aRotating(86_400, 10))
	r2 := f.keyed("winner").rotate(r1, accepted)
	f.keyed("sharer").rotate(r1, accepted)
	f.wait(time.Hour)
	same(f, "winner's retry", f.keyed("winner").rotate(r1, accepted), r2)
	same(f, "sharer's retry", f.keyed("sharer").rotate(r1, accepted), r2)
	f.verify(r2, accepted)
}

func TestKindChangesOnlyWhileNoValueIsLive(t *testing.T) {
	f := setUp(t)
	long := f.issue(aRotating(3600, 0))
	f.issue(aRotating(1, 10))
	f.wait(5 * time.Second)
	f.issueFails(aCode(), problem.KindConflict) // The older value is still in its grace.
	f.wait(10 * time.Second)
	code := f.issue(aCode())
	same(f, "version", code.Version, 3)
	f.issueFails(aRotating(60, 3600), problem.KindConflict)
	f.verify(code, accepted)
	f.issue(aRotating(60, 3600))
	*f.now = start
	f.verify(long, problem.Superseded)
	f.verify(code, problem.Mismatch)
}
