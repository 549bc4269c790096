package password_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// onEachRestore runs a test for lockstep restore, and for a copy of the database that is put back.
func onEachRestore(t *testing.T, test func(t *testing.T, server *node, till *kiosk, restore func())) {
	for _, rules := range []bool{true, false} {
		simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
			putBack := server.backUp()
			time.Sleep(time.Minute)
			test(t, server, till, func() {
				time.Sleep(time.Minute)
				if putBack(); rules {
					server.restore()
				}
			})
		})
	}
}

func TestATerminalKeepsWhatARestoredServerForgotUntilItsNextChange(t *testing.T) {
	for _, forgotten := range []int{1, 70} {
		onEachRestore(t, func(t *testing.T, server *node, till *kiosk, restore func()) {
			for i := range forgotten {
				server.reset(fmt.Sprint("password ", forgotten-i))
			}
			till.poll()
			restore()
			till.poll()
			till.takes("password 1", "password A")
			server.takes("password A")
			till.expectAhead(wire.LacksPassword)

			server.reset("password B")
			till.poll()
			till.takes("password B")
			till.expectAhead()
		})
	}
}

func TestATerminalNoticesAnotherChangeUnderTheSameVersion(t *testing.T) {
	onEachRestore(t, func(_ *testing.T, server *node, till *kiosk, restore func()) {
		server.reset("password B")
		till.poll()
		restore()
		server.reset("password C")
		till.poll()
		till.takes("password C")
	})
}

func TestATerminalSendsItsOwnChangeToARestoredServerIfItMay(t *testing.T) {
	onEachRestore(t, func(_ *testing.T, server *node, till *kiosk, restore func()) {
		server.reset("password S")
		till.poll()
		till.reset("password T")
		till.poll()
		restore()
		server.putTill(func(r *wire.TerminalRequest) { r.AllowChanges = false })
		till.poll()
		till.takes("password T")
		server.takes("password A")
		till.expectAhead(wire.LacksPermission)

		server.putTill(nil)
		till.poll()
		server.takes("password T")
		till.expectAhead()
		till.expectLost()
	})
}

func TestALeaverStaysOutOfATerminalWhoseServerIsRestored(t *testing.T) {
	for name, s := range stops {
		t.Run(name, func(t *testing.T) {
			onEachRestore(t, func(t *testing.T, server *node, till *kiosk, restore func()) {
				s.stop(server)
				till.poll()
				restore()
				till.poll()
				till.takes("", "password A")
				server.reset("password B") // The leaver can do that themselves now.
				till.poll()
				till.takes("", "password B")
				till.expectAhead(map[bool]wire.Lack{true: wire.LacksSettings, false: wire.LacksDisable}[name == "leaving the list"])

				server.putTill(nil)
				server.disable()
				server.enable()
				server.reset("password C")
				till.poll()
				till.takes("password C")
				till.expectAhead()
			})
		})
	}
}

func TestADeletedTerminalStaysSoAfterARestore(t *testing.T) {
	onEachRestore(t, func(t *testing.T, server *node, till *kiosk, restore func()) {
		require.NoError(t, server.terminals().Delete(t.Context(), tillName))
		till.poll()
		restore()
		till.poll()
		till.takes("", "password A")
	})
}

func TestARestoreEndsAJoinCodeAndATerminalsContact(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		code := server.putTill(func(r *wire.TerminalRequest) { r.Rejoin = true }).JoinCode
		server.restore()
		wantCode(t, newKiosk(server).join(code), problem.Forbidden)

		till.restore()
		wantCode(t, till.login("password A"), problem.Unavailable)
		till.poll()
		till.takes("password A")
	})
}

func TestALeaverWhoWasDeletedAndThenDisabledStaysOutAfterARestore(t *testing.T) {
	onEachRestore(t, func(t *testing.T, server *node, till *kiosk, restore func()) {
		stops["a delete"].stop(server)
		till.poll()
		server.disable()
		till.poll()
		restore()
		server.reset("password B")
		till.poll()
		till.takes("", "password B")
	})
}

func TestAChangeThatARestoreUndidIsReportedWhenItLoses(t *testing.T) {
	onEachRestore(t, func(t *testing.T, server *node, till *kiosk, restore func()) {
		till.reset("password T")
		till.poll()
		restore()
		server.reset("password S")
		till.poll()
		till.takes("password S", "password T")
		till.expectLost(wire.LostToConflict)
	})
}

func TestATerminalFollowsABackupsDisabledPassword(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		stops["a disabled password"].stop(server)
		putBack := server.backUp()
		server.reset("password B")
		till.poll()
		putBack()
		till.poll()
		till.takes("", "password B")
	})
}

func TestALeaverWhomTheBackupLacksCanBeLetInAgain(t *testing.T) {
	simulate(t, func(t *testing.T, server *node) {
		till := newKiosk(server)
		require.NoError(t, till.join(server.putTill(nil).JoinCode))
		putBack := server.backUp()
		server.reset("password A")
		server.disable()
		till.poll()
		putBack()
		server.reset("password X")
		till.poll()
		till.takes("", "password X")
		server.disable()
		till.poll()
		server.enable()
		server.reset("password B")
		till.poll()
		till.takes("password B")
	})
}

func TestABackupThatHasOnlyOneOfADeleteAndADisableLetsNobodyIn(t *testing.T) {
	remove := func(server *node) {
		_, err := server.Delete(server.t.Context(), fixture.Caller, wire.UserRequest{UserID: user})
		require.NoError(server.t, err)
	}
	disable := func(server *node) {
		server.disable()
		server.drain()
	}
	for name, c := range map[string]struct{ kept, lost, reopen func(*node) }{
		"the delete":  {remove, func(server *node) { server.disable() }, func(*node) {}},
		"the disable": {disable, remove, func(server *node) { server.enable() }},
	} {
		t.Run(name, func(t *testing.T) {
			simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
				c.kept(server)
				putBack := server.backUp()
				c.lost(server)
				till.poll()
				putBack()
				till.poll()
				c.reopen(server)
				server.reset("password X")
				till.poll()
				till.takes("", "password X")
				till.expectAhead(wire.LacksDisable)

				server.disable()
				till.poll()
				server.enable()
				server.reset("password B")
				till.poll()
				till.takes("password B")
			})
		})
	}
}

func TestAnImportAfterARestoreDoesNotTakeATerminalBack(t *testing.T) {
	simulate(t, func(t *testing.T, server *node) {
		till := newKiosk(server)
		require.NoError(t, till.join(server.putTill(nil).JoinCode))
		putBack := server.backUp()
		server.importHash(sha("password A"))
		till.poll()
		till.reset("password T")
		till.poll()
		putBack()
		server.importHash(sha("password A"))
		till.poll()
		till.takes("password T", "password A")
		till.expectAhead(wire.LacksPassword)
	})
}

func TestAStolenTerminalLiftsNoBarOnAnother(t *testing.T) {
	simulateTill(t, func(t *testing.T, server *node, till *kiosk) {
		stolen := newKiosk(server)
		put, err := server.terminals().Put(t.Context(), "stolen", wire.TerminalRequest{Users: []string{user}, AllowChanges: true})
		require.NoError(t, err)
		require.NoError(t, stolen.join(put.JoinCode))
		putBack := server.backUp()
		server.disable()
		till.poll()
		told := stolen.forge(wire.Poll{}).Users[0]
		putBack()
		stolen.forge(wire.Poll{Changes: []wire.TerminalChange{{
			UserID: user, DeltaID: "forged", Ancestors: append([]string{told.DeltaID}, told.Ancestors...), Hash: sha("stolen"), Timestamp: 1, Operator: "thief",
		}}})
		till.poll()
		till.takes("", "stolen")
	})
}

func TestALeaverWhoHadNoPasswordStaysOutAfterARestore(t *testing.T) {
	simulate(t, func(t *testing.T, server *node) {
		till := newKiosk(server)
		require.NoError(t, till.join(server.putTill(nil).JoinCode))
		putBack := server.backUp()
		server.disable()
		till.poll()
		putBack()
		till.poll()
		server.reset("password B")
		till.poll()
		till.takes("", "password B")
		till.expectAhead(wire.LacksDisable)
	})
}

func TestAUserWhoReturnsToTheListDoesNotGoBackBeforeAConfirmedChange(t *testing.T) {
	onEachRestore(t, func(_ *testing.T, server *node, till *kiosk, restore func()) {
		till.reset("password T")
		till.poll()
		restore()
		server.putTill(func(r *wire.TerminalRequest) { r.AllowChanges = false })
		till.poll()
		stops["leaving the list"].stop(server)
		till.poll()
		server.putTill(nil)
		till.poll()
		till.takes("", "password A")
		till.expectAhead(wire.LacksPassword)
	})
}
