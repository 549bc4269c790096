package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func (n *node) disable(user string) wire.Task {
	n.t.Helper()
	changed, err := account.Service{DB: n.DB, Passwords: n.Service}.Disable(n.t.Context(), fixture.Caller, wire.DisableRequest{UserID: user})
	require.NoError(n.t, err)
	return *changed.Task
}

func TestADisableStopsALeaversPassword(t *testing.T) {
	onEachServer(t, func(t *testing.T, s server) {
		n := newNode(t, s.request(self, false))
		for name, c := range map[string]struct {
			offTheList, drifted bool
			// stillWorks is the password that the disable must leave, if any.
			stillWorks string
		}{
			"that has drifted":               {drifted: true},
			"on a target that left the list": {offTheList: true},
			"but not someone else's on that": {offTheList: true, drifted: true, stillWorks: passwordC},
		} {
			user := newUser(t, s)
			n.sync(user, passwordA)
			if c.offTheList {
				_, err := n.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: user, NewPassword: passwordB, Targets: []string{}})
				require.NoError(t, err)
			}
			if c.drifted {
				s.setPassword(t, user, passwordC)
			}
			require.Equal(t, []string{main}, n.runTask(n.disable(user), "COMMITTED").Targets, name)
			for _, password := range []string{passwordA, passwordC} {
				require.Equal(t, password == c.stillWorks, s.login(t, user, password), "%s: %s", name, password)
			}
		}

		// A missing account may only be misnamed, so it is a failure, unless the target has left the list.
		missing := newName()
		n.runTask(n.reset(missing, passwordA), "rejected")
		_, err := n.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: missing, NewPassword: passwordB, Targets: []string{}})
		require.NoError(t, err)
		require.Contains(t, n.runTask(n.disable(missing), "COMMITTED").Deliveries[0].Error, "left alone")
		missing = newName()
		n.reset(missing, passwordA)
		n.runTask(n.disable(missing), "rejected")
	})
}
