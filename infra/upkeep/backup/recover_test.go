package backup_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/target"
)

func TestWhatWasSpentAfterTheBackupStaysSpent(t *testing.T) {
	lost := startedWorld(t)
	p := lost.populate()
	archive := lost.backUp()

	lost.now = lost.now.Add(time.Minute)
	ahead := lost.totpCode(1)
	lost.want("a code", "ok", lost.verifyToken("live", p.LiveCode))
	lost.want("a TOTP code", "ok", lost.verifyDevice("totp", ahead))
	lost.want("a HOTP code", "ok", lost.verifyDevice("hotp", hotpCode(1)))
	lost.want("a recovery code", "ok", lost.verifyDevice("totp", p.RecoveryCodes[1]))
	rotating := wire.RefreshRequest{Subject: "session", Kind: new(wire.KindRotating)}
	later := ok(lost.tokens.Refresh(t.Context(), fixture.Caller, rotating)).Value
	ok(lost.tokens.Revoke(t.Context(), fixture.Caller, wire.RevokeRequest{Subject: "session", All: true}))

	w := lost.recovered(archive)
	w.wantRefused("the code", w.verifyToken("live", p.LiveCode))
	w.wantRefused("the TOTP code", w.verifyDevice("totp", ahead))
	w.wantRefused("the HOTP code", w.verifyDevice("hotp", hotpCode(1)))
	w.wantRefused("the recovery code", w.verifyDevice("totp", p.RecoveryCodes[1]))
	w.wantRefused("the revoked token", w.verifyToken("session", p.Rotating))
	w.want("the lock", "locked", w.verifyToken("locked", p.LockedCode))
	// This value has the version and the expiry of the one that was revoked.
	fresh := ok(w.tokens.Refresh(t.Context(), fixture.Caller, rotating)).Value
	w.wantRefused("the token from after the backup", w.verifyToken("session", later))

	w.want("a new token", "ok", w.verifyToken("session", fresh))
	w.checkAccounts(p)
	w.now = w.now.Add(time.Minute)
	w.want("a TOTP code a minute later", "ok", w.verifyDevice("totp", w.totpCode(0)))
	id := ok(w.devices.List(t.Context(), fixture.Caller, wire.SubjectRequest{Subject: "hotp"})).Authenticators[0].ID
	ok(w.devices.Resync(t.Context(), fixture.Caller, wire.ResyncRequest{Subject: "hotp", ID: id, Values: []string{hotpCode(2), hotpCode(3)}}))
	w.want("a HOTP code after a resync", "ok", w.verifyDevice("hotp", hotpCode(4)))
}

func TestAVerifysSuccessIsNotReplayed(t *testing.T) {
	lost := startedWorld(t)
	request := wire.VerifyTokenRequest{Subject: "live", Value: lost.refreshOnce("live")}
	for range 2 {
		lost.want("the verify", "ok", outcomeOf(lost.tokens.Verify(t.Context(), fixture.Keyed("login"), request)))
	}
	w := lost.recovered(lost.backUp())
	w.wantRefused("its repeat", outcomeOf(w.tokens.Verify(t.Context(), fixture.Keyed("login"), request)))
}

func TestARestoredTaskCannotSetATargetBack(t *testing.T) {
	for name, atBackup := range map[string]func(w *world, taskID string, directory *account, take func()){
		"FAILED undelivered": func(_ *world, _ string, _ *account, take func()) { take() },
		"FAILED timeout": func(w *world, taskID string, directory *account, take func()) {
			directory.before = take
			w.deliver(taskID, directory)
			directory.before = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			lost, directory := startedWorld(t), &account{}
			lost.addTarget("directory")
			old := lost.reset("ada", "first password", "directory").TaskID
			var w *world
			atBackup(lost, old, directory, func() { w = lost.recovered(lost.backUp()) })
			lost.wantTask("the newer change", lost.deliver(lost.reset("ada", "second password").TaskID, directory), "COMMITTED")
			newer := directory.Held

			held := w.deliver(old, directory)
			w.wantTask("the restored task", held, outcome(name))
			failures := ok(w.passwords.Delivery.Tasks(t.Context(), wire.TaskFilter{Status: wire.Failed, Open: new(true)})).Tasks
			if len(failures) != 1 || !failures[0].Held || !strings.Contains(failures[0].Deliveries[0].Error, "held by a restore") {
				t.Errorf("the open failures are %+v", failures)
			}
			w.now = w.now.Add(time.Minute) // The lost worker's lease ends.
			w.wantTask("its retry", w.retry(old, false, directory), "FAILED conflict")
			if directory.Held != newer {
				t.Fatal("the target was set back")
			}
			w.wantTask("its forced retry", w.retry(old, true, directory), "COMMITTED")
			if directory.Held.Version <= newer.Version {
				t.Errorf("the target's version went from %d to %d", newer.Version, directory.Held.Version)
			}
		})
	}
}

func TestOnlyATargetThatMovedOnConflictsWithTheNextChange(t *testing.T) {
	lost, unchanged, changed := startedWorld(t), &account{}, &account{}
	lost.addTarget("directory")
	lost.deliver(lost.reset("ada", "first password", "directory").TaskID, unchanged)
	lost.deliver(lost.reset("bob", "first password", "directory").TaskID, changed)
	archive := lost.backUp()
	lost.deliver(lost.reset("bob", "second password").TaskID, changed)

	w := lost.recovered(archive)
	w.wantTask("ada's change", w.deliver(w.reset("ada", "third password").TaskID, unchanged), "COMMITTED")
	w.wantTask("bob's change", w.deliver(w.reset("bob", "third password").TaskID, changed), "FAILED conflict")
}

func TestNoPasswordVersionIsGivenTwice(t *testing.T) {
	w := startedWorld(t)
	w.reset("ada", "first password")
	archive := w.backUp()
	highest := w.reset("ada", "second password").Version
	for range 2 {
		w.now = w.now.Add(time.Minute)
		w = w.recovered(archive)
		ok(w.passwords.Delete(t.Context(), fixture.Caller, wire.UserRequest{UserID: "ada"}))
		first, second := w.reset("ada", "third password").Version, w.reset("ada", "fourth password").Version
		if first <= highest || second != first+1 {
			t.Fatalf("after version %d came %d and %d", highest, first, second)
		}
		highest = second
	}
}

func TestNoPasswordVersionIsGivenTwiceToAUserWhomTheBackupLacks(t *testing.T) {
	for name, create := range map[string]func(*world) int64{
		"reset": func(w *world) int64 { return w.reset("bob", "a password").Version },
		"import": func(w *world) int64 {
			return ok(w.passwords.Import(t.Context(), fixture.Named("admin"), wire.ImportPasswordRequest{UserID: "bob", Hash: "sha256:" + strings.Repeat("0", 64)})).Version
		},
		"delta": func(w *world) int64 {
			delta := wire.Delta{UserID: "bob", OldHash: new(""), NewHash: "sha256:" + strings.Repeat("0", 64), Timestamp: 1, Operator: "user"}
			return ok(w.passwords.Receive(t.Context(), wire.Source{Name: "till", Users: []string{"*"}}, "m1", delta)).Version
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := startedWorld(t)
			archive := w.backUp()
			var highest int64
			// The last backup is of a restored store, and is restored in the same second.
			for round := range 3 {
				if round == 2 {
					archive = w.backUp()
				}
				if first := create(w); first <= highest {
					t.Fatalf("in round %d, version %d came after %d", round, first, highest)
				}
				w.reset("bob", "second password")
				highest = w.reset("bob", "third password").Version
				if round < 2 {
					w.now = w.now.Add(time.Minute)
				}
				w = w.recovered(archive)
			}
			if last := create(w); last <= highest {
				t.Errorf("version %d came after %d", last, highest)
			}
		})
	}
}

func TestRestoringAnOlderBackupAndThenANewerGivesNoVersionTwice(t *testing.T) {
	w := startedWorld(t)
	w.reset("ada", "first password")
	older := w.backUp()
	w.now = w.now.Add(24 * time.Hour)
	newer := w.backUp()
	mistaken := w.recovered(older).reset("ada", "second password").Version
	w.now = w.now.Add(time.Minute)
	if next := w.recovered(newer).reset("ada", "third password").Version; next <= mistaken {
		t.Errorf("version %d came after %d", next, mistaken)
	}
}

func TestGoingBackToAnOlderBackupGivesNoVersionTwice(t *testing.T) {
	w := startedWorld(t)
	highest := w.reset("ada", "first password").Version
	older := w.backUp()
	for _, backUp := range []bool{true, true, true, false} {
		archive := older
		if backUp {
			archive = w.backUp()
		}
		w.now = w.now.Add(15 * time.Second)
		w = w.recovered(archive)
		next := w.reset("ada", "another password").Version
		if next <= highest {
			t.Fatalf("version %d came after %d", next, highest)
		}
		highest = next
	}
}

func TestATaskThatHadFailedBeforeTheBackupIsHeldToo(t *testing.T) {
	lost, directory := startedWorld(t), &account{refusal: target.Rejected("not yet")}
	lost.addTarget("directory")
	failed := lost.deliver(lost.reset("ada", "first password", "directory").TaskID, directory)
	w := lost.recovered(lost.backUp())

	directory.refusal = nil
	ok(delivery.Worker{Service: w.passwords.Delivery, Targets: directory}.Handle(t.Context(), queue.Message{TaskID: failed.TaskID, Failure: 1}))
	if task := ok(w.passwords.Delivery.Task(t.Context(), failed.TaskID, 0)); failed.Held || !task.Held || len(task.Events) != len(failed.Events) {
		t.Errorf("after its dead letter was redriven: %+v", task)
	}
	if task := w.retry(failed.TaskID, false, directory); task.Held {
		t.Errorf("after an operator's retry: %+v", task)
	}
}
