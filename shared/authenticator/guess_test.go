package authenticator

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

func TestOneLockoutCoversEveryWayToGuess(t *testing.T) {
	f := setUp(t)
	id := f.add(totpWith(rfcSecret), accepted)
	f.add(hotpWith(otherSecret, 0), accepted)
	spent := f.recoveryCodes()[0]
	f.verify(spent, accepted)
	f.verify(f.phone(rfcSecret, -1), accepted)
	pending := f.enroll(wire.EnrollRequest{}, accepted)

	f.resync(id, wrong, wrong, problem.Mismatch)
	f.confirm(pending.ID, wrong, problem.Mismatch)
	f.verify("AAAA-AAAA-AAAA-AAAA-AAAA-AAAA", problem.Mismatch)
	f.guess(1, 0)
	for _, value := range []string{f.phone(rfcSecret, 0), f.phone(rfcSecret, -1), f.codeAt(otherSecret, 0), spent, wrong} {
		_, refusal := f.verify(value, problem.Locked)
		fixture.Same(f, "wait", refusal.RetryAfter, 5*time.Minute)
	}
	f.resync(id, f.phone(rfcSecret, 0), f.phone(rfcSecret, 1), problem.Locked)
	f.confirm(pending.ID, f.phone(pending.Secret, 0), problem.Locked)

	f.Wait(5 * time.Minute)
	f.guess(4)
	f.verify(f.codeAt(otherSecret, 0), accepted) // The lock did not spend it.
	f.guess(4)
}

func TestChangingAuthenticatorsKeepsTheCount(t *testing.T) {
	f := setUp(t)
	id := f.add(totpWith(rfcSecret), accepted)
	f.guess(4, 3)
	f.remove(id, accepted)
	fixture.Same(f, "purge", f.stored().Schedule.PurgeAt, start.Add(30*day))
	f.verify(wrong, problem.NotIssued)
	f.enroll(wire.EnrollRequest{}, accepted)
	f.recoveryCodes()
	f.add(totpWith(otherSecret), accepted)
	f.guess(2)
	f.unlock()
	f.guess(4)
}

func TestRecoveryCodes(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	replaced, codes := f.recoveryCodes(), f.recoveryCodes()
	fixture.Same(f, "codes", len(codes), 10)
	f.verify(replaced[0], problem.Mismatch)
	asCopied := strings.NewReplacer("-", " ", "o", "0", "i", "1", "b", "8")
	for i, code := range codes {
		fixture.Same(f, "24 characters of base32", regexp.MustCompile(`^[A-Z2-7]{4}(-[A-Z2-7]{4}){5}$`).MatchString(code), true)
		answer, _ := f.verify(asCopied.Replace(strings.ToLower(code)), accepted)
		fixture.Same(f, "answer", answer, wire.AuthenticatorVerified{Valid: true, Type: wire.TypeRecovery})
		f.verify(code, problem.Used)
		fixture.Same(f, "codes left", f.list().RecoveryCodesLeft, 9-i)
	}
}

func TestARecoveryCodeLiftsATimedLockButNotAnEndlessOne(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	codes := f.recoveryCodes()
	f.guess(4, 3, 2, 1, 0)
	f.verify(codes[0], accepted)
	for range 20 {
		f.guess(4, 3, 2, 1, 0)
		f.Wait(day)
	}
	f.Wait(100 * day)
	_, refusal := f.verify(codes[1], problem.Locked)
	fixture.Same(f, "wait", refusal.RetryAfter, 0)
	f.unlock()
	f.verify(codes[1], accepted)
}

func TestOverlappingGuesses(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	codes := f.recoveryCodes()
	for _, value := range []string{f.phone(rfcSecret, 0), codes[0]} {
		f.Overtake(func() { f.verify(value, accepted) })
		f.verify(value, problem.Used)
	}

	f.Overtake(func() { f.verify(codes[1], accepted) })
	f.verify(codes[2], accepted)
	f.verify(codes[1], problem.Used)
	f.verify(codes[2], problem.Used)

	f.Overtake(func() { f.guess(4, 3, 2, 1, 0) })
	f.verify(f.phone(rfcSecret, 1), problem.Locked)
}

func TestAGuessThatDoesNotCommitGetsNoVerdict(t *testing.T) {
	f := setUp(t)
	f.add(totpWith(rfcSecret), accepted)
	for _, guess := range []string{f.phone(rfcSecret, 0), f.recoveryCodes()[0], wrong} {
		doomed := f
		ctx, giveUp := context.WithCancel(f.Context())
		doomed.Ctx = ctx
		f.Store.BeforeCommit = func() error { giveUp(); return store.ErrBusy }
		doomed.verify(guess, problem.Unavailable)
	}
	f.guess(4)
	f.verify(f.phone(rfcSecret, 0), accepted)
}
