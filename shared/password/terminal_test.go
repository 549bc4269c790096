package password_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const day = 24 * time.Hour

func (n *node) cacheHolds(name, password string) {
	n.t.Helper()
	require.Equal(n.t, cacheMark(password), n.targets[name].(*remoteAccount).held.Fingerprint)
}

func TestAChangeOnATerminalWaitsForItsServerAndThenReachesTheTargets(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		till.addLate("own")
		till.fault = errDown
		task := till.runWorker(till.reset("password B"))
		till.cacheHolds("own", "password B")
		for range 89 {
			time.Sleep(day)
			require.Error(t, till.link.Poll(t.Context()))
			require.NoError(t, till.accounts().Sweep(t.Context()))
		}
		require.Equal(t, []string{"own", wire.Server}, till.expect(task, "PENDING").Targets)
		require.Equal(t, []string{user}, till.standing().Unsent)

		till.fault = nil
		till.poll()
		require.Zero(t, till.expect(task, "COMMITTED").Retries)
		server.expect(server.drain(), "COMMITTED")
		server.cacheHolds("cache", "password B")
		server.takes("password B", "password A")
		require.Equal(t, "terminal:"+tillName, server.status().History[0].Source)
		require.Zero(t, till.alarms.raised.Load()+server.alarms.raised.Load())
		require.NotContains(t, till.stored(), `"verifiers":{`)
		require.Empty(t, till.standing().Unsent)
	})
}

func TestAChangeFailsAfterNinetyDaysOfflineAndIsStillSent(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		task := till.reset("password B")
		time.Sleep(90 * day)
		require.NoError(t, till.accounts().Sweep(t.Context()))
		require.Equal(t, wire.ReasonUndelivered, till.expect(task, "undelivered").Deliveries[0].Reason)
		till.poll()
		till.expect(task, "COMMITTED")
		server.takes("password B")
	})
}

func TestOnePollBringsTheLastOfAnyNumberOfResets(t *testing.T) {
	for _, resets := range []int{5, 70} {
		simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
			for i := range resets {
				server.sync(fmt.Sprint("password ", i+1))
			}
			time.Sleep(30*day - time.Second)
			till.takes("password A")
			require.Equal(t, wire.TerminalSilent, server.shownTill().State)
			time.Sleep(30 * day)
			wantCode(t, till.login("password A"), problem.Unavailable)
			wantCode(t, till.tryReset(user, "password B"), problem.Unavailable)
			require.Equal(t, wire.TerminalExpired, server.shownTill().State)

			till.calls = 0
			till.poll()
			require.Equal(t, 1, till.calls)
			till.takes(fmt.Sprint("password ", resets), "password A")
			require.Equal(t, server.status().History[0].DeltaID, till.status().History[0].DeltaID)
			require.Equal(t, wire.TerminalActive, server.shownTill().State)
			require.Zero(t, server.alarms.raised.Load())
		})
	}
}

func TestAnyNumberOfOfflineChangesGoUpAsOne(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		for i := range 100 {
			till.reset(fmt.Sprint("password ", i))
		}
		till.poll()
		server.takes("password 99")
		till.expectLost()
	})
}

func TestAChangeForEachOfAHundredUsersGoesUpInOnePoll(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		var users []string
		for i := range 100 {
			users = append(users, fmt.Sprintf(`%0250d"`, i))
			require.NoError(t, server.tryReset(users[i], "password A"))
		}
		server.putTill(func(r *wire.TerminalRequest) { r.Users = users })
		till.poll()
		for i, id := range users {
			require.NoError(t, till.tryReset(id, "password B"))
			if i%2 == 0 {
				require.NoError(t, server.tryReset(id, "password C"))
			}
		}
		till.poll()
		require.Empty(t, till.standing().Unsent)
		require.Len(t, server.shownTill().LostChanges, record.KeptLosses)
		for i, id := range users {
			for _, n := range []*node{server, till.node} {
				_, err := n.Verify(t.Context(), fixture.Caller, wire.VerifyPasswordRequest{UserID: id, Password: []string{"password C", "password B"}[i%2]})
				require.NoError(t, err)
			}
		}
	})
}

func TestWhereBothSidesChangedTheServerWinsAndBothShowTheLoss(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		lost := till.reset("password T")
		server.sync("password S")
		till.poll()
		till.poll()
		till.takes("password S", "password T")
		server.takes("password S", "password T")
		till.expect(lost, "superseded")
		till.expectLost(wire.LostToConflict)
		require.Equal(t, lost.DeltaID, server.shownTill().LostChanges[0].DeltaID)
	})
}

func TestAChangeWhoseAnswerWasLostIsNoConflict(t *testing.T) {
	for want, next := range map[string]func(server *node, till *kiosk){
		"password B": func(*node, *kiosk) {},
		"password T": func(_ *node, till *kiosk) { till.reset("password T") },
		"password S": func(server *node, _ *kiosk) { server.reset("password S") },
	} {
		simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
			task := till.reset("password B")
			till.tamper = loseAnswer
			require.Error(t, till.link.Poll(t.Context()))
			till.tamper = nil
			next(server, till)
			till.poll()
			till.takes(want)
			server.takes(want)
			till.expectLost()
			if want != "password T" {
				till.expect(task, "COMMITTED")
			}
		})
	}
}

// resetIntoConflict sets password S on the server, which a peer that holds another refuses.
func resetIntoConflict(t *testing.T, server *node) (other *node, failed wire.Task) {
	other = newNode(t)
	server.addPeer("other", other, "server")
	server.editTarget("other", forEveryone)
	other.sync("password O")
	return other, server.expect(server.runWorker(server.reset("password S")), "conflict")
}

func TestAForceOnTheServerIsNoConflict(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		other, failed := resetIntoConflict(t, server)
		till.poll()
		till.reset("password T")
		server.expect(server.runWorker(server.retry(failed, true)), "COMMITTED")

		till.poll()
		server.expect(server.drain(), "COMMITTED")
		other.takes("password T")
		till.expectLost()
	})
}

func TestATerminalFollowsADisableAndAnEnable(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		till.addLate("own")
		till.takes("password A")
		till.drain()
		session, hash := till.session(), till.loginHash()
		till.reset("password T")
		server.disable()
		till.poll()
		till.takes("", "password A", "password T")
		session(problem.Revoked)
		till.expect(till.drain(), "COMMITTED")
		require.NotContains(t, []string{cacheMark("password A"), cacheMark("password T")}, till.targets["own"].(*remoteAccount).held.Fingerprint)
		require.NotContains(t, till.stored(), hash)
		wantCode(t, till.tryReset(user, "password B"), problem.Disabled)
		till.expectLost(wire.LostToDisable)

		server.enable()
		till.poll()
		require.Equal(t, wire.AccountActive, till.account().State)
		server.reset("password B")
		till.poll()
		till.takes("password B")
	})
}

func TestADisableThatCameAndWentStillEndsATerminalsTokens(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		session := till.session()
		server.reset("password B")
		till.poll()
		session("")
		server.disable()
		server.enable()
		server.reset("password C")
		till.poll()
		session(problem.Revoked)
		till.takes("password C")
	})
}

// stops are the ways in which a server stops a user's logins on a terminal, each with what undoes it before a reset.
var stops = map[string]struct{ stop, undo func(server *node) }{
	"a disable": {func(n *node) { n.disable() }, func(n *node) { n.enable() }},
	"a disabled password": {func(n *node) {
		_, err := n.Disable(n.t.Context(), fixture.Caller, wire.DisableRequest{UserID: user})
		require.NoError(n.t, err)
	}, func(*node) {}},
	"a delete": {func(n *node) {
		_, err := n.Delete(n.t.Context(), fixture.Caller, wire.UserRequest{UserID: user})
		require.NoError(n.t, err)
	}, func(*node) {}},
	"an erase": {func(n *node) {
		_, err := n.accounts().Erase(n.t.Context(), fixture.Caller, wire.DisableRequest{UserID: user})
		require.NoError(n.t, err)
		n.drain()
		time.Sleep(time.Minute)
		require.NoError(n.t, n.accounts().Sweep(n.t.Context()))
	}, func(*node) {}},
	"leaving the list": {func(n *node) { n.putTill(func(r *wire.TerminalRequest) { r.Users = []string{} }) }, func(n *node) { n.putTill(nil) }},
}

func TestLoginsStopAtTheNextPollAndOnlyTheServerBringsThemBack(t *testing.T) {
	for name, s := range stops {
		t.Run(name, func(t *testing.T) {
			simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
				session := till.session()
				s.stop(server)
				till.takes("password A")
				till.poll()
				till.takes("", "password A")
				session(problem.Revoked)
				require.Error(t, till.tryReset(user, "password T"))
				_, err := till.accounts().Enable(t.Context(), fixture.Caller, wire.DisableRequest{UserID: user})
				wantCode(t, err, problem.Forbidden)

				s.undo(server)
				server.reset("password B")
				till.poll()
				till.takes("password B", "password A")
				till.expectAhead()
			})
		})
	}
}

func TestAUserWhoReturnsToTheListHasTheSamePassword(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		till.reset("password T")
		stops["leaving the list"].stop(server)
		till.poll()
		require.Equal(t, wire.LostToRemoval, till.standing().LostChanges[0].Reason)
		server.putTill(nil)
		till.poll()
		till.takes("password A", "password T")
		server.takes("password A")
	})
}

func TestATerminalCausesNothingButAChangeOfItsOwnUsers(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		ctx, about := t.Context(), wire.DisableRequest{UserID: user}
		errorOf := func(_ any, err error) error { return err }
		for name, err := range map[string]error{
			"disable":          errorOf(till.accounts().Disable(ctx, fixture.Caller, about)),
			"enable":           errorOf(till.accounts().Enable(ctx, fixture.Caller, about)),
			"erase":            errorOf(till.accounts().Erase(ctx, fixture.Caller, about)),
			"disable password": errorOf(till.Disable(ctx, fixture.Caller, about)),
			"delete":           errorOf(till.Delete(ctx, fixture.Caller, wire.UserRequest{UserID: user})),
			"delta":            errorOf(till.Receive(ctx, wire.Source{Name: "s", Users: []string{"*"}}, "m1", plain("password A", "password B"))),
			"import another":   errorOf(till.Import(ctx, fixture.Caller, wire.ImportPasswordRequest{UserID: "bob", Hash: sha("password B")})),
			"reset another":    till.tryReset("bob", "password B"),
		} {
			require.Equal(t, problem.Forbidden, problem.CodeOf(err), name)
		}

		server.putTill(func(r *wire.TerminalRequest) { r.AllowChanges = false })
		till.poll()
		wantCode(t, till.tryReset(user, "password B"), problem.Forbidden)
		wantCode(t, errorOf(till.Change(ctx, fixture.Caller, wire.ChangeRequest{UserID: user, OldPassword: "password A", NewPassword: "password B"})), problem.Forbidden)
		till.takes("password A")
	})
}

func TestAChangeOnATerminalMeetsTheServersPolicyAndFitsItsTargets(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		server.Policy.MinLength = 12
		server.addDirectory("directory")
		server.editTarget("directory", func(s *wire.TargetSettings) { s.HashFormat = string(verifier.LDAPBcrypt) })
		till.poll()
		server.editTargets(wire.EditTargetsRequest{Add: []string{"directory"}})
		till.poll()
		wantCode(t, till.tryReset(user, "password B"), problem.PasswordPolicy)
		wantCode(t, till.tryReset(user, fmt.Sprintf("%073d", 1)), problem.PasswordPolicy)

		till.reset("a longer password")
		till.poll()
		server.expect(server.drain(), "COMMITTED")
		server.expectStates(states{"cache": wire.InSync, "directory": wire.InSync})
	})
}

func TestALoginOnTheTerminalThatMadeAChangeBringsWhatANewTargetLacks(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		till.reset("password B")
		server.addDirectory("directory")
		server.editTarget("directory", forEveryone)
		till.poll()
		require.Contains(t, server.expect(server.drain(), "needs_plaintext").Deliveries[1].Error, "a login on the terminal "+tillName)

		till.takes("password B")
		till.poll()
		server.expect(server.drain(), "COMMITTED")
		server.expectStates(states{"cache": wire.InSync, "directory": wire.InSync})
		require.Len(t, server.status().History, 2)
	})
}

func TestOneLoginOnTheTerminalAlsoServesADeliveryThatNeverRan(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		server.editTarget("cache", func(s *wire.TargetSettings) { s.Accounts = []string{"nobody"} })
		till.poll()
		till.reset("password B")
		server.addDirectory("directory")
		server.editTarget("directory", forEveryone)
		till.poll()
		time.Sleep(25 * time.Hour) // No worker comes, so the task fails without showing what it lacks.
		require.NoError(t, server.Delivery.Sweep(t.Context(), nil))
		server.addLate("late")
		till.poll()

		till.takes("password B")
		till.poll()
		server.drain()
		server.expectStates(states{"directory": wire.InSync, "late": wire.InSync})
	})
}

func TestAStolenTerminalGetsNothingBeyondItsUsers(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		require.NoError(t, server.tryReset("bob", "password of bob"))
		server.putTill(func(r *wire.TerminalRequest) { r.Users = []string{user, "new"} })
		change := func(userID string) wire.TerminalChange {
			current, err := txn.Run(t.Context(), server.DB, func(tx *txn.Tx) (record.Record, error) { return record.Get(tx, userID) })
			require.NoError(t, err)
			return wire.TerminalChange{UserID: userID, DeltaID: "forged", Ancestors: current.IDs(), Hash: sha("stolen"), Timestamp: 1, Operator: "thief"}
		}
		refusal := func(change wire.TerminalChange) string {
			return till.forge(wire.Poll{Changes: []wire.TerminalChange{change}}).Refused[0].Code
		}
		aboutBob := till.forge(wire.Poll{Changes: []wire.TerminalChange{change("bob")}, Ahead: []wire.Ahead{{UserID: "bob", Lacks: wire.LacksPassword}}})
		require.Equal(t, aboutBob, till.forge(wire.Poll{Changes: []wire.TerminalChange{change("nobody")}}))
		require.Equal(t, "forbidden", aboutBob.Refused[0].Code)
		require.NotContains(t, till.last.Body.String(), "bob")
		require.Empty(t, server.shownTill().Ahead)
		require.Equal(t, "not_found", refusal(change("new")))

		late := server.addLate("late")
		known := change(user)
		known.DeltaID, known.Hash, known.Verifiers = known.Ancestors[0], server.loginHash(), map[string]string{"redis-sha256": cacheMark("stolen")}
		till.forge(wire.Poll{Changes: []wire.TerminalChange{known}})
		server.drain()
		require.Zero(t, late.attempts)

		stops["a disabled password"].stop(server)
		require.Equal(t, "disabled", refusal(change(user)))
		server.reset("password B")
		server.putTill(func(r *wire.TerminalRequest) { r.AllowChanges = false })
		require.Equal(t, "forbidden", refusal(change(user)))
		require.NoError(t, server.terminals().Delete(t.Context(), tillName))
		deleted := till.forge(wire.Poll{Changes: []wire.TerminalChange{change(user)}})
		require.Equal(t, wire.PollAnswer{Deleted: true, Successor: deleted.Successor}, deleted)
		server.takes("password B", "stolen")
	})
}

func TestNoAnswerShowsTheLostChangeOfAnErasedAccount(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		till.reset("password T")
		server.sync("password S")
		till.poll()
		stops["an erase"].stop(server)
		require.Empty(t, server.shownTill().LostChanges)
		server.reset("password B")
		require.Empty(t, server.shownTill().LostChanges)
	})
}

func TestAnErasedAccountsRecoveryCodesStayDeadOnTheTerminal(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		service := authenticator.Service{DB: till.DB}
		codes, err := service.RecoveryCodes(t.Context(), fixture.Caller, wire.SubjectRequest{Subject: user})
		require.NoError(t, err)
		stops["an erase"].stop(server)
		till.poll()
		server.reset("a new person's")
		till.poll()
		_, err = service.Verify(t.Context(), fixture.Caller, wire.VerifyAuthenticatorRequest{Subject: user, Value: codes.Codes[0]})
		wantCode(t, err, problem.NotIssued)
	})
}

func TestAServersRehashReachesTheTerminal(t *testing.T) {
	simulate(t, func(t *testing.T, server *node) {
		server.importHash(sha("password A"))
		till := newKiosk(server)
		require.NoError(t, till.join(server.putTill(nil).JoinCode))
		server.takes("password A")
		require.NotEqual(t, sha("password A"), server.loginHash())
		till.poll()
		till.takes("password A")
		require.NotContains(t, till.stored(), sha("password A"))
	})
}

func TestManyChangesAfterALostAnswerDoNotGoBack(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		till.reset("password first")
		till.tamper = loseAnswer
		require.Error(t, till.link.Poll(t.Context()))
		till.tamper = nil
		for i := range 32 {
			till.reset(fmt.Sprint("password ", i))
		}
		till.poll()
		till.takes("password 31")
		server.takes("password 31")
	})
}

func TestAForceIsNoConflictForAChangeThatMissedThePoll(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		_, failed := resetIntoConflict(t, server)
		till.poll()
		server.expect(server.runWorker(server.retry(failed, true)), "COMMITTED")
		till.tamper = func(*httptest.ResponseRecorder) error { till.tamper = nil; till.reset("password T"); return nil }
		till.poll()
		till.poll()
		server.takes("password T")
	})
}

func TestALateConfirmationCountsOnATerminal(t *testing.T) {
	simulateTill(t, func(t *testing.T, _ *node, till *kiosk) {
		till.addLate("own").beforeWrite = func() { time.Sleep(till.Delivery.Settings.InFlightTimeout + time.Second) }
		task := till.runWorker(till.reset("password T"))
		till.expect(task, "PENDING")
		till.poll()
		till.expect(task, "COMMITTED")
	})
}

func TestAMalformedChangeIsRefusedAndNotRepeated(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		head := server.status().History[0].DeltaID
		for i, edit := range []func(*wire.TerminalChange){
			func(c *wire.TerminalChange) { *c = wire.TerminalChange{} },
			func(c *wire.TerminalChange) { c.Ancestors = nil },
			func(c *wire.TerminalChange) { c.Ancestors = []string{c.DeltaID} },
			func(c *wire.TerminalChange) { c.Hash = "" },
			func(c *wire.TerminalChange) { c.Hash = "my secret word" },
			func(c *wire.TerminalChange) { c.Hash = "$2a$31$" + strings.Repeat("a", 53) },
			func(c *wire.TerminalChange) { c.Timestamp = -1 },
			func(c *wire.TerminalChange) { c.Verifiers = map[string]string{"redis-sha256": "my secret word"} },
		} {
			c := wire.TerminalChange{UserID: user, DeltaID: "odd", Ancestors: []string{head}, Hash: sha("x"), Timestamp: 1, Operator: "o"}
			edit(&c)
			require.Len(t, till.forge(wire.Poll{Changes: []wire.TerminalChange{c}}).Refused, 1, i)
			require.NotContains(t, till.last.Body.String(), "my secret")
		}
	})
}

func TestALatePollDoesNotUndoTheSameTerminalsLaterChange(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		first := server.status().History[0].DeltaID
		till.reset("password T")
		till.poll()
		late := wire.TerminalChange{UserID: user, DeltaID: "late", Ancestors: []string{first}, Hash: sha("given up"), Timestamp: 1, Operator: "user", Sequence: 2}
		require.Equal(t, "diverged", till.forge(wire.Poll{Changes: []wire.TerminalChange{late}}).Refused[0].Code)
		server.takes("password T")
	})
}
