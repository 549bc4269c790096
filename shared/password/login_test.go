package password_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/hash"
)

func (n *node) guessWrong(times int) {
	n.t.Helper()
	for range times {
		wantCode(n.t, n.login("wrong"), problem.Mismatch)
	}
}

func (n *node) unlock(caller apikey.Caller) error {
	_, err := account.Service{DB: n.DB}.Unlock(n.t.Context(), caller, wire.UnlockRequest{Kind: "password", Subject: user})
	return err
}

func TestAnUnknownUserIsAnsweredAndLockedLikeAKnownOne(t *testing.T) {
	simulate(t, func(t *testing.T, known *node) {
		unknown := newNode(t)
		known.reset("password 1")
		for range 7 {
			if a, b := known.login("wrong"), unknown.login("wrong"); a.Error() != b.Error() {
				t.Fatalf("%v, but for an unknown user %v", a, b)
			}
		}
		wantCode(t, known.login("password 1"), problem.Locked)
		if a, b := known.hasher.checks.Load(), unknown.hasher.checks.Load(); a != 5 || b != 5 {
			t.Errorf("%d and %d hashes", a, b)
		}
	})
}

func TestTimeAnUnlockOrANewPasswordLiftsALock(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.reset("password 1")
		for _, lift := range []func(){
			func() { time.Sleep(5 * time.Minute) },
			func() { n.reset("password 1") },
			func() {
				err := n.unlock(fixture.Caller)
				require.NoError(t, err)
			},
		} {
			n.guessWrong(5)
			wantCode(t, n.login("password 1"), problem.Locked)
			lift()
			require.NoError(t, n.login("password 1"))
		}
	})
}

func TestAGuessIsCheckedAgainIfTheStateChangesWhileItIsHashed(t *testing.T) {
	for want, interfere := range map[problem.Code]func(*node){
		problem.Locked:   func(n *node) { n.guessWrong(5) },
		problem.Mismatch: func(n *node) { n.reset("password 2") },
	} {
		simulate(t, func(t *testing.T, n *node) {
			n.reset("password 1")
			n.hasher.duringCheck.Store(new(func() { interfere(n) }))
			wantCode(t, n.login("password 1"), want)
		})
	}
}

func TestOfTwoChangesFromOnePasswordOnlyOneWins(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		change := func(to string) error {
			_, err := n.Change(t.Context(), fixture.Caller, wire.ChangeRequest{UserID: user, OldPassword: "password 1", NewPassword: to})
			return err
		}
		n.reset("password 1")
		n.hasher.duringCheck.Store(new(func() { require.NoError(t, change("the winner")) }))
		wantCode(t, change("the loser"), problem.Mismatch)
		n.expectPassword("the winner", 2)
	})
}

func TestARepeatedChangeHasOneEffect(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addCache("system")
		n.reset("password 1")
		request := wire.ChangeRequest{UserID: user, OldPassword: "password 1", NewPassword: "password 2"}
		first, err := n.Change(t.Context(), fixture.Keyed("k"), request)
		require.NoError(t, err)
		for range 6 { // The old password is wrong by now, and must not be counted.
			if again, err := n.Change(t.Context(), fixture.Keyed("k"), request); err != nil || again.Task.TaskID != first.Task.TaskID {
				t.Fatalf("got %+v, %v", again, err)
			}
		}
		request.NewPassword = "password 3"
		_, err = n.Change(t.Context(), fixture.Keyed("k"), request)
		wantCode(t, err, problem.IdempotencyKeyReused)
		if n.expectPassword("password 2", 2); len(n.queue.messages) != 2 {
			t.Errorf("sent %v", n.queue.messages)
		}
	})
}

func TestAChangeUnderAUsedKeyChecksNoGuess(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addDirectory("directory")
		n.reset("password 1")
		err := n.unlock(fixture.Keyed("k"))
		require.NoError(t, err)
		change := func(guess string) error {
			_, err := n.Change(t.Context(), fixture.Keyed("k"), wire.ChangeRequest{UserID: user, OldPassword: guess, NewPassword: "password 2"})
			return err
		}
		wantCode(t, change("password 1"), problem.IdempotencyKeyReused)
		wantCode(t, change("wrong"), problem.IdempotencyKeyReused)
		if checks := n.hasher.checks.Load(); checks != 0 {
			t.Errorf("%d guesses were judged and not counted", checks)
		}
		time.Sleep(24 * time.Hour)
		require.NoError(t, change("password 1"))
	})
}

func TestAChangeThatItsDuplicateOvertakesGetsTheSameAnswer(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addDirectory("directory")
		n.reset("password 1")
		change := func() wire.Changed {
			request := wire.ChangeRequest{UserID: user, OldPassword: "password 1", NewPassword: "password 2", IfVersion: new(int64(1))}
			changed, err := n.Change(t.Context(), fixture.Keyed("k"), request)
			require.NoError(t, err)
			return changed
		}
		var duplicate wire.Changed
		n.hasher.duringCheck.Store(new(func() { duplicate = change() }))
		if slow := change(); slow.Task.TaskID != duplicate.Task.TaskID {
			t.Errorf("got %+v, but the duplicate %+v", slow, duplicate)
		}
		n.expectPassword("password 2", 2)
	})
}

func TestARefusedResetChangesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addDirectory("directory")
		n.reset("password 1")
		for _, c := range []struct {
			request wire.ResetRequest
			want    problem.Code
		}{
			{wire.ResetRequest{}, problem.InvalidRequest},
			{wire.ResetRequest{NewPassword: "密码密码密码密"}, problem.PasswordPolicy},
			{wire.ResetRequest{NewPassword: strings.Repeat("x", 257)}, problem.PasswordPolicy},
			{wire.ResetRequest{NewPassword: "password 2", IfVersion: new(int64(0))}, problem.VersionConflict},
			{wire.ResetRequest{NewPassword: "password 2", IfVersion: new(int64(1 << 53)), Targets: []string{"Not A Name"}}, problem.VersionConflict},
			{wire.ResetRequest{NewPassword: "password 2", Targets: []string{"unknown"}}, problem.InvalidRequest},
			{wire.ResetRequest{NewPassword: "password 2", Operator: new("a\nb")}, problem.InvalidRequest},
		} {
			c.request.UserID = user
			_, err := n.Reset(t.Context(), fixture.Caller, c.request)
			wantCode(t, err, c.want)
		}
		n.expectPassword("password 1", 1)
	})
}

func TestThePolicyCountsCharactersAndBytesInNFC(t *testing.T) {
	const accent = "e\u0301" // One character, of two bytes, once it is composed.
	simulate(t, func(t *testing.T, n *node) {
		n.Policy, n.Hasher = password.Policy{MinLength: 10, AllowCommon: true}, hash.New()
		n.reset("password 1")
		for text, want := range map[string]problem.Code{
			strings.Repeat(accent, 9): problem.PasswordPolicy, strings.Repeat(accent, 10): "",
			strings.Repeat(accent, 128): "", strings.Repeat(accent, 128) + "x": problem.PasswordPolicy,
		} {
			_, err := n.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: "bob", NewPassword: text})
			wantCode(t, err, want)
		}
		// The policy comes before the old password, and a login is not subject to it.
		_, err := n.Change(t.Context(), fixture.Caller, wire.ChangeRequest{UserID: user, OldPassword: "wrong", NewPassword: "too short"})
		wantCode(t, err, problem.PasswordPolicy)
		n.Policy.MinLength = 11
		wantCode(t, n.login("password 1"), "")
		wantCode(t, n.login(strings.Repeat("x", 257)), problem.InvalidRequest)
	})
	for length, valid := range map[int]bool{0: false, 1: true, 256: true, 257: false} {
		require.Equal(t, valid, password.Policy{MinLength: length}.Validate() == nil, length)
	}
}

func TestDisableReachesTheTargets(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		a := n.addCache("system")
		n.sync("password 1")
		changed, err := n.Disable(t.Context(), fixture.Named("helpdesk"), wire.DisableRequest{UserID: user, Operator: new("hr")})
		require.NoError(t, err)
		n.expect(n.runWorker(changed.Task), "COMMITTED")
		wantCode(t, n.login("password 1"), problem.Mismatch)
		if last := n.status().History[0]; a.held.Fingerprint == cacheMark("password 1") || last.Operator != "hr" || last.Key != "helpdesk" {
			t.Errorf("the target holds %+v after %+v", a.held, last)
		}
	})
}

func TestAResetSaysWhatItMadeOrRemoved(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.addCache("a")
		n.addCache("b")
		for _, step := range []struct {
			targets []string
			want    string
		}{{nil, "true []"}, {nil, "false []"}, {[]string{"b"}, "false [a]"}, {[]string{"a", "b"}, "false []"}, {[]string{}, "false [a b]"}} {
			changed, err := n.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: user, NewPassword: "password 1", Targets: step.targets})
			if require.NoError(t, err); fmt.Sprint(changed.Created, changed.RemovedTargets) != step.want {
				t.Errorf("%v: got %+v", step.targets, changed)
			}
		}
	})
}

func TestAGuessIsCountedAlthoughItsCallerHangsUp(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.reset("password 1")
		n.freezable() // Like a real store, it refuses a call whose context has ended.
		for i := range 5 {
			ctx, hangUp := context.WithCancel(t.Context())
			n.hasher.duringCheck.Store(new(func() { hangUp() }))
			if i%2 == 0 {
				_, _ = n.Verify(ctx, fixture.Caller, wire.VerifyPasswordRequest{UserID: user, Password: "wrong"})
			} else {
				_, _ = n.Change(ctx, fixture.Caller, wire.ChangeRequest{UserID: user, OldPassword: "wrong", NewPassword: "password 2"})
			}
			hangUp()
		}
		wantCode(t, n.login("password 1"), problem.Locked)
	})
}

func TestOnlyAnImportedHashIsTriedInNFKC(t *testing.T) {
	const typed, folded = "Ｐａｓｓ１２３４word", "Pass1234word"
	simulate(t, func(t *testing.T, n *node) {
		n.importHash(sha(folded))
		require.NoError(t, n.login(typed))
		wantCode(t, n.login(typed+"!"), problem.Mismatch)

		n.reset(folded)
		before := n.hasher.checks.Load()
		wantCode(t, n.login(typed), problem.Mismatch)
		if checks := n.hasher.checks.Load() - before; checks != 2 {
			t.Errorf("%d checks, and an imported user takes 2", checks)
		}
	})
}

// slowHasher has the real hasher's slots, and takes a second over a costly hash.
type slowHasher struct {
	*hash.Hasher
	costlyChecks atomic.Int64
}

func (s *slowHasher) Check(_ context.Context, hash, guess string) (bool, string, error) {
	if s.Costly(hash) {
		s.costlyChecks.Add(1)
		time.Sleep(time.Second)
	}
	return hash == sha(guess), "", nil
}

func TestCostlyHashesLeaveSlotsForOrdinaryLogins(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		hasher := &slowHasher{Hasher: hash.New()}
		n.Hasher = hasher
		n.importHash(sha("ordinary"))
		_, err := n.Import(t.Context(), fixture.Caller, wire.ImportPasswordRequest{
			UserID: "heavy", Hash: "$argon2id$v=19$m=262144,t=3,p=1$c2l4dGVlbmJ5dGVzYWx0MQ$bOOubx4qc3xIcClj/q9wlzVaQrMeVrUaKKN8BS4vuMk",
		})
		require.NoError(t, err)
		var burst sync.WaitGroup
		for range 200 {
			burst.Go(func() {
				_, _ = n.Verify(t.Context(), fixture.Caller, wire.VerifyPasswordRequest{UserID: "heavy", Password: "wrong"})
			})
		}
		synctest.Wait()
		began := time.Now()
		if require.NoError(t, n.login("ordinary")); time.Since(began) > 0 {
			t.Errorf("an ordinary login waited %s", time.Since(began))
		}
		burst.Wait()
		if checks := hasher.costlyChecks.Load(); checks < 5 || checks > int64(5+runtime.GOMAXPROCS(0)) {
			t.Errorf("%d costly checks; those behind the lock need none", checks)
		}
	})
}
