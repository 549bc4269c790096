package account_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

func TestADisableStopsEveryCredentialUntilAnEnable(t *testing.T) {
	w := setUp(t)
	passwords := w.accounts.Passwords
	w.reset()
	session, code := w.issue(annsSession), w.issue(wire.RefreshRequest{Subject: ann, Purpose: new("code")})
	showRecoveryCode := w.recoveryCodes()
	rotation := session
	rotation.Rotate = true
	try(w.keyed("rotate"), w.tokens.Verify, rotation, "")
	try(w.keyed("login"), passwords.Verify, annsLogin, "")

	require.EqualValues(t, 2, try(w, w.accounts.Disable, annsAccount, "").Version)
	require.Equal(t, wire.AccountDisabled, try(w, w.accounts.Status, annsID, "").State)
	stillDead := func() {
		try(w, w.tokens.Verify, session, problem.Revoked)
		try(w, w.tokens.Verify, code, problem.Revoked)
		try(w, passwords.Verify, annsLogin, problem.Mismatch)
		try(w.keyed("rotate"), w.tokens.Verify, rotation, problem.Revoked)
		try(w.keyed("login"), passwords.Verify, annsLogin, problem.Mismatch)
	}
	stillDead()
	showRecoveryCode(problem.Revoked)
	try(w, w.tokens.Refresh, annsSession, problem.Disabled)
	try(w, w.tokens.Refresh, wire.RefreshRequest{Subject: ann, Purpose: new("new")}, problem.Disabled)
	try(w, w.devices.Enroll, wire.EnrollRequest{Subject: ann}, problem.Disabled)
	try(w, w.devices.Import, annsSecret, problem.Disabled)
	try(w, w.devices.RecoveryCodes, wire.SubjectRequest{Subject: ann}, problem.Disabled)
	try(w, passwords.Reset, annsReset, problem.Disabled)
	try(w, passwords.Import, wire.ImportPasswordRequest{UserID: ann, Hash: aHash(1)}, problem.Disabled)
	w.receive("delta", 1, problem.Disabled)

	try(w, w.accounts.Enable, annsAccount, "")
	stillDead()
	showRecoveryCode("")
	w.reset()
	try(w, passwords.Verify, annsLogin, "")
	var actions []wire.Action
	for _, e := range try(w, passwords.Status, annsID, "").History {
		actions = append(actions, e.Action)
	}
	require.Equal(t, []wire.Action{"reset", "enable", "disable", "reset"}, actions)
}

func TestAnEnableOfAnActiveAccountChangesNothingEvenWhenRepeatedLate(t *testing.T) {
	w := setUp(t)
	w.reset()
	require.EqualValues(t, 1, try(w.keyed("enable"), w.accounts.Enable, annsAccount, "").Version)
	try(w, w.accounts.Passwords.Verify, annsLogin, "")
	try(w, w.accounts.Disable, annsAccount, "")
	try(w.keyed("enable"), w.accounts.Enable, annsAccount, "")
	require.Equal(t, wire.AccountDisabled, try(w, w.accounts.Status, annsID, "").State)
}

func TestAFirstPasswordThatOverlapsADisableDoesNotSurviveIt(t *testing.T) {
	w := setUp(t)
	w.Overtake(func() { w.reset() })
	require.NotNil(t, try(w, w.accounts.Disable, annsAccount, "").Task)
	try(w, w.accounts.Enable, annsAccount, "")
	try(w, w.accounts.Passwords.Verify, annsLogin, problem.Mismatch)

	w = setUp(t)
	w.Overtake(func() { require.Nil(t, try(w, w.accounts.Disable, annsAccount, "").Task) })
	try(w, w.accounts.Passwords.Reset, annsReset, problem.Disabled)
}

func TestADisabledPasswordStopsTheAuthenticatorsUntilThereIsANewOne(t *testing.T) {
	w := setUp(t)
	w.reset()
	session, showRecoveryCode := w.issue(annsSession), w.recoveryCodes()
	try(w, w.accounts.Passwords.Disable, annsAccount, "")
	try(w, w.tokens.Verify, session, problem.Revoked)
	showRecoveryCode(problem.Revoked)
	require.Equal(t, wire.AccountActive, try(w, w.accounts.Status, annsID, "").State)
	try(w, w.accounts.Passwords.Delete, annsID, "")
	showRecoveryCode(problem.Revoked)
	try(w, w.accounts.Passwords.Import, wire.ImportPasswordRequest{UserID: ann, Hash: aHash(1)}, "")
	showRecoveryCode("")
}

func TestATokenEndsWithThePasswordThatItWasIssuedFor(t *testing.T) {
	w := setUp(t)
	w.addTarget("peer")
	tied := func(version int64) wire.RefreshRequest {
		request := annsSession
		request.PasswordVersion = &version
		return request
	}
	try(w, w.tokens.Refresh, tied(1), problem.VersionConflict)
	first := w.reset().Task
	session := w.issue(tied(1))
	try(w, w.tokens.Refresh, tied(2), problem.VersionConflict)

	// A force makes a version, but no new password.
	diverged := target.Conflict("diverged")
	diverged.Chain = []string{"theirs"}
	w.deliver(&first, answers{"peer": diverged})
	forced, err := w.accounts.Passwords.Delivery.Retry(t.Context(), w.Caller, first.TaskID, wire.RetryRequest{Force: true})
	require.NoError(t, err)
	require.EqualValues(t, 2, forced.Version)
	try(w, w.tokens.Verify, session, "")
	w.issue(tied(1))
	session = w.issue(tied(2))

	// A refresh without the tie does not free the values that are in their grace.
	free := w.issue(annsSession)
	last := w.reset().Task
	try(w, w.tokens.Verify, session, problem.Revoked)
	try(w, w.tokens.Verify, free, "")
	try(w, w.tokens.Refresh, tied(2), problem.VersionConflict)

	w.deliver(&last, nil)
	session = w.issue(tied(3))
	w.Overtake(func() { try(w, w.accounts.Passwords.Delete, annsID, "") })
	try(w, w.tokens.Refresh, tied(3), problem.VersionConflict)
	try(w, w.tokens.Verify, session, problem.Revoked)
}

func TestALoginOrTheNextChangeNoticesAPasswordThatRelease1Set(t *testing.T) {
	for name, notice := range map[string]func(w world){
		"a login": func(w world) { try(w, w.accounts.Passwords.Verify, annsLogin, "") },
		"a delta that keeps the hash": func(w world) {
			current, err := txn.Run(w.Context(), w.DB, func(tx *txn.Tx) (record.Record, error) { return record.Get(tx, ann) })
			require.NoError(w, err)
			_, err = w.accounts.Passwords.Receive(w.Context(), wire.Source{Name: "peer", Users: []string{"*"}}, "force", wire.Delta{
				UserID: ann, OldHash: &current.Hash, NewHash: current.Hash, Timestamp: w.Now.Unix(), Operator: "admin",
			})
			require.NoError(w, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, request := setUp(t), annsSession
			request.PasswordVersion = new(w.reset().Version)
			session := w.issue(request)
			w.reset()
			// Release 1 would have left the account's state as it was.
			_, err := txn.Run(t.Context(), w.DB, func(tx *txn.Tx) (accountstate.State, error) {
				return accountstate.Edit(tx, ann, func(s *accountstate.State) { s.ReplacePassword(1) })
			})
			require.NoError(t, err)
			try(w, w.tokens.Verify, session, "")
			notice(w)
			try(w, w.tokens.Verify, session, problem.Revoked)
		})
	}
}

func TestAForceAnEnableAndAResetEachFinishWhatADisableHasLeft(t *testing.T) {
	w := setUp(t)
	w.addTarget("former")
	w.addTarget("peer")
	w.deliver(new(w.reset().Task), nil)
	try(w, w.accounts.Passwords.Reset, wire.ResetRequest{UserID: ann, NewPassword: oldPassword, Targets: []string{"peer"}}, "")

	diverged := target.Conflict("diverged")
	diverged.Chain = []string{"theirs"}
	failed := w.deliver(try(w, w.accounts.Disable, annsAccount, "").Task, answers{"peer": diverged, "former": target.Rejected("no")})
	forced, err := w.accounts.Passwords.Delivery.Retry(t.Context(), w.Caller, failed.TaskID, wire.RetryRequest{Force: true})
	require.NoError(t, err)
	require.Equal(t, []string{"peer", "former"}, forced.Targets)
	require.Equal(t, []string{"peer", "former"}, try(w, w.accounts.Enable, annsAccount, "").Task.Targets)

	w.reset()
	sent := &recording{}
	reset := w.reset().Task
	_, err = delivery.Worker{Service: w.accounts.Passwords.Delivery, Targets: sent}.Handle(t.Context(), queue.Message{TaskID: reset.TaskID})
	require.NoError(t, err)
	for name, isReal := range map[string]bool{"peer": true, "former": false} {
		value, _ := sent.hashes.Load(name)
		matches, _, err := w.accounts.Passwords.Hasher.Check(t.Context(), value.(string), oldPassword)
		require.NoError(t, err)
		require.Equal(t, isReal, matches, name)
	}
	require.Equal(t, []string{"peer"}, w.reset().Task.Targets)
}

// recording is a target.Connector that notes the hash that each target is sent.
type recording struct{ hashes sync.Map }

type recorded struct {
	target.Target
	note func(hash string)
}

func (r *recording) Connect(c target.Config) (target.Target, error) {
	return recorded{note: func(hash string) { r.hashes.Store(c.Name, hash) }}, nil
}

func (r recorded) Deliver(_ context.Context, d target.Delivery) error {
	r.note(d.Delta.NewHash)
	return nil
}

func TestAReplayAcceptsNothingThatHasEnded(t *testing.T) {
	w := setUp(t)
	try(w, w.devices.Import, annsSecret, "")
	code := wire.VerifyAuthenticatorRequest{Subject: ann, Value: try(w, w.devices.RecoveryCodes, wire.SubjectRequest{Subject: ann}, "").Codes[0]}
	showRecoveryCode := func(want problem.Code) { try(w.keyed("recovery code"), w.devices.Verify, code, want) }
	showRecoveryCode("")
	rotation := w.issue(annsSession)
	rotation.Rotate = true
	for _, c := range []struct {
		except []string
		want   problem.Code
	}{{[]string{"default"}, ""}, {nil, problem.Revoked}} {
		try(w.keyed("rotate"), w.tokens.Verify, rotation, "")
		try(w, w.tokens.Revoke, wire.RevokeRequest{Subject: ann, All: true, Except: c.except}, "")
		try(w.keyed("rotate"), w.tokens.Verify, rotation, c.want)
	}
	showRecoveryCode("")
	try(w, w.accounts.Disable, annsAccount, "")
	try(w, w.accounts.Enable, annsAccount, "")
	showRecoveryCode(problem.Revoked)
}

func TestTheStatusShowsEachLock(t *testing.T) {
	w := setUp(t)
	try(w, w.accounts.Passwords.Verify, annsLogin, problem.Mismatch)
	try(w, w.tokens.Revoke, wire.RevokeRequest{Subject: ann, All: true}, "")
	try(w, w.accounts.Enable, annsAccount, "")
	try(w, w.accounts.Status, annsID, problem.NotFound)

	guesses := withCredentials(w.World)
	require.Empty(t, try(w, w.accounts.Status, annsID, "").Locks)
	for _, guess := range guesses {
		for range 5 {
			w.Expect(guess(), problem.Mismatch)
		}
	}
	until := w.Now.Add(5 * time.Minute)
	locks := []wire.Lock{{Kind: "password", Until: until}, {Kind: "authenticator", Until: until}, {Kind: "token", Purpose: "default", Until: until}}
	for ; len(locks) > 0; locks = locks[1:] {
		require.Equal(t, locks, try(w, w.accounts.Status, annsID, "").Locks)
		for _, want := range []bool{true, false} {
			require.Equal(t, want, try(w, w.accounts.Unlock, wire.UnlockRequest{Kind: locks[0].Kind, Subject: ann}, "").Unlocked)
		}
	}
}
