package account_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/target"
)

func (w world) tasks() []wire.Task {
	list, err := w.accounts.Passwords.Delivery.Tasks(w.Context(), wire.TaskFilter{})
	require.NoError(w, err)
	return list.Tasks
}

func TestAnEraseLeavesOnlyNamelessRecords(t *testing.T) {
	w := setUp(t)
	withCredentials(w.World)
	session := annsSession
	session.Purpose, session.Label = new("phone"), new(ann)
	w.issue(session)
	require.Equal(t, wire.AccountErased, try(w, w.accounts.Erase, annsAccount, "").State)

	require.Equal(t, []string{"idem"}, w.kindsHolding(ann))
	require.Equal(t, []string{"idem"}, w.kindsHolding("$argon2id$"))
	var left []string
	require.NoError(t, w.Store.Scan(t.Context(), store.Key{}, func(record store.Record) error {
		if record.Schedule.PurgeAt.IsZero() || record.Schedule.PurgeAt.After(w.Now.Add(24*time.Hour)) {
			left = append(left, record.Key.Sort)
		}
		return nil
	}))
	require.Equal(t, []string{"state", "record"}, left)
}

func TestNothingOfAnErasedAccountWorksForTheNext(t *testing.T) {
	w := setUp(t)
	passwords := w.accounts.Passwords
	w.receive("old delta", 1, "")
	old := w.keyed("reset").reset().Task
	for range 20 { // The history no longer names the old task.
		try(w, passwords.Disable, annsAccount, "")
	}
	w.reset()
	session, showRecoveryCode := w.keyed("session").issue(annsSession), w.recoveryCodes()
	version := try(w.keyed("erase"), w.accounts.Erase, annsAccount, "").Version

	nothingComesBack := func() {
		try(w, passwords.Import, wire.ImportPasswordRequest{UserID: ann, Hash: aHash(1)}, problem.InvalidState)
		try(w, w.devices.Import, annsSecret, problem.InvalidState)
		_, err := passwords.Receive(t.Context(), wire.Source{Name: "peer", Users: []string{"*"}, AllowForce: true}, "never seen", wire.Delta{
			UserID: ann, OldHash: new(""), NewHash: aHash(2), Ancestors: []string{}, Timestamp: w.Now.Unix() - 1, Operator: "user",
		})
		w.Expect(err, problem.InvalidState)
		_, err = passwords.Delivery.Task(t.Context(), old.TaskID, 0)
		w.Expect(err, problem.NotFound)
		try(w.keyed("reset"), passwords.Reset, annsReset, problem.InvalidState)
		try(w.keyed("session"), w.tokens.Refresh, annsSession, problem.InvalidState)
		require.Equal(t, wire.AccountChanged{State: wire.AccountErased}, try(w.keyed("erase"), w.accounts.Erase, annsAccount, ""))
		w.receive("old delta", 1, problem.InvalidState)
		try(w, w.tokens.Verify, session, problem.NotIssued)
		showRecoveryCode(problem.NotIssued)
		try(w, passwords.Verify, annsLogin, problem.Mismatch)
	}
	nothingComesBack()
	require.Empty(t, w.tasks())
	try(w, w.accounts.Status, annsID, problem.NotFound)
	try(w, passwords.Import, wire.ImportPasswordRequest{UserID: ann, Hash: aHash(3)}, problem.InvalidState)
	try(w, w.tokens.Refresh, annsSession, problem.InvalidState)

	code := w.issue(wire.RefreshRequest{Subject: ann, Purpose: new("sign-up")})
	next := try(w, passwords.Reset, wire.ResetRequest{UserID: ann, NewPassword: "the next owner's"}, "")
	require.Equal(t, version+1, next.Version)
	nothingComesBack()
	require.Equal(t, []wire.Task{next.Task}, w.tasks())
	try(w, w.tokens.Verify, code, "")
	try(w, w.devices.Import, wire.ImportAuthenticatorRequest{Subject: ann, Secret: new("GEZDGNBVGY3TQOJQ")}, "")
}

func TestACallThatOverlapsAnEraseLeavesNothingToTheNextOwner(t *testing.T) {
	w := setUp(t)
	erase := func() { try(w, w.accounts.Erase, annsAccount, "") }
	w.Overtake(erase)
	try(w, w.devices.Import, annsSecret, problem.InvalidState)

	try(w, w.accounts.Enable, annsAccount, "")
	w.Overtake(erase)
	session := w.issue(annsSession)
	try(w, w.accounts.Status, annsID, problem.NotFound)
	try(w, w.accounts.Enable, annsAccount, "")
	try(w, w.tokens.Verify, session, problem.NotIssued)
}

func TestAnEraseWaitsForItsTargets(t *testing.T) {
	w := setUp(t)
	w.addTarget("app")
	w.reset()
	deliveries := w.accounts.Passwords.Delivery
	state := func() wire.AccountState {
		w.sweep()
		return try(w, w.accounts.Status, annsID, "").State
	}
	first := try(w, w.accounts.Erase, annsAccount, "").Task
	w.deliver(first, answers{"app": target.Rejected("no")})
	require.Equal(t, wire.AccountErasing, state())
	try(w, w.accounts.Enable, annsAccount, problem.InvalidState)
	require.Equal(t, first.TaskID, try(w, w.accounts.Disable, annsAccount, "").Task.TaskID)
	require.Equal(t, first.TaskID, try(w, w.accounts.Erase, annsAccount, "").Task.TaskID)

	cancel := func() error {
		_, err := deliveries.Cancel(t.Context(), w.keyed("cancel").Caller, first.TaskID)
		return err
	}
	require.NoError(t, cancel())
	require.Equal(t, wire.AccountDisabled, state())

	// A disable of the password takes over the erase's task, and its work.
	try(w, w.accounts.Erase, annsAccount, "")
	last := try(w, w.accounts.Passwords.Disable, annsAccount, "").Task
	require.Equal(t, wire.AccountErasing, state())
	require.Equal(t, wire.Committed, w.deliver(&last, nil).Status)
	require.NoError(t, w.accounts.Sweep(t.Context()))
	require.True(t, w.deliver(&last, nil).Erases, "the task stays for a moment, for whoever waits for it")
	w.sweep()
	try(w, w.accounts.Status, annsID, problem.NotFound)
	w.Expect(cancel(), problem.InvalidState)
	require.Equal(t, []string{"idem"}, w.kindsHolding(ann))
}

func TestTheSweeperFinishesAnEraseWhoseNodeDied(t *testing.T) {
	for _, hasPassword := range []bool{true, false} {
		for commits := 1; commits <= 2; commits++ {
			t.Run(fmt.Sprint(hasPassword, commits), func(t *testing.T) {
				w := setUp(t)
				if w.issue(annsSession); hasPassword {
					w.reset()
				}
				left := commits
				var die func() error
				die = func() error {
					if left--; left < 0 {
						return store.ErrInvalid
					}
					w.Store.BeforeCommit = die
					return nil
				}
				w.Store.BeforeCommit = die
				require.Equal(t, wire.AccountErasing, try(w, w.accounts.Erase, annsAccount, "").State)
				require.Equal(t, wire.AccountErasing, try(w, w.accounts.Status, annsID, "").State)
				w.sweep()
				try(w, w.accounts.Status, annsID, problem.NotFound)
				require.Empty(t, w.kindsHolding(ann))
			})
		}
	}
}

func TestASlowFinisherLeavesTheNextAccountAlone(t *testing.T) {
	for _, withTokens := range []bool{true, false} { // It stalls in a commit that deletes tokens, or in its last.
		w := setUp(t)
		w.addTarget("app")
		w.reset()
		if withTokens {
			w.issue(annsSession)
		}
		w.deliver(try(w, w.accounts.Erase, annsAccount, "").Task, nil)
		var session wire.VerifyTokenRequest
		w.Overtake(func() {
			w.sweep()
			w.reset()
			session = w.issue(annsSession)
		})
		w.sweep()
		try(w, w.accounts.Passwords.Verify, annsLogin, "")
		try(w, w.tokens.Verify, session, "")
	}
}
