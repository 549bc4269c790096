package password_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func (n *node) force(task wire.Task, targets ...string) (wire.Task, error) {
	return n.Delivery.Retry(n.t.Context(), fixture.Named("night-shift"), task.TaskID, wire.RetryRequest{Force: true, Targets: targets, IfUpdatedAt: &task.UpdatedAt})
}

func forces(task wire.Task) (found []string) {
	for _, e := range task.Events {
		if e.Forced != nil {
			found = append(found, e.Key+" "+strings.Join(e.Forced, ","))
		}
	}
	return found
}

func TestAForceCoversOnlyWhatWasConfirmed(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		first, second := n.addCache("first"), n.addCache("second")
		n.sync("password 1")
		first.held.Fingerprint, second.fault = "someone else's", errDown
		shown := n.expect(n.runWorker(n.reset("password 2")), "conflict")
		if !shown.Deliveries[0].Forcible || shown.Deliveries[1].Forcible {
			t.Errorf("got %+v", shown.Deliveries)
		}
		_, err := n.force(shown, "second")
		wantCode(t, err, problem.InvalidState)

		time.Sleep(time.Second)
		second.held.Fingerprint, second.fault = "someone else's", nil
		current := n.expect(n.runWorker(n.retry(shown, false)), "conflict")
		_, err = n.force(shown, "first")
		wantCode(t, err, problem.VersionConflict)

		_, err = n.force(current, "first")
		require.NoError(t, err)
		current = n.expect(n.runWorker(current), "conflict")
		if first.held.Fingerprint != cacheMark("password 2") || second.held.Fingerprint != "someone else's" || !slices.Equal(forces(current), []string{"night-shift first"}) {
			t.Errorf("the targets hold %+v and %+v after %+v", first.held, second.held, current.Events)
		}
	})
}

func TestAForceOverOneNodeLeavesAnotherAlone(t *testing.T) {
	simulate(t, func(t *testing.T, a *node) {
		b, c, d := newNode(t), newNode(t), newNode(t)
		a.addPeer("b", b, "a")
		a.addPeer("c", c, "a")
		a.addPeer("d", d, "a").as.AllowForce = false
		for _, n := range []*node{b, c, d} {
			n.reset("their own password")
		}
		failed := a.expect(a.runWorker(a.reset("password of a")), "conflict")
		_, err := a.force(failed, "b", "d")
		if wantCode(t, err, problem.InvalidState); failed.Deliveries[2].Forcible || !strings.Contains(err.Error(), "d cannot be forced") {
			t.Errorf("got %v for %+v", err, failed.Deliveries[2])
		}

		forced, err := a.force(failed, "b")
		require.NoError(t, err)
		forced = a.expect(a.runWorker(forced), "conflict")
		b.expectPassword("password of a", 2)
		c.expectPassword("their own password", 1)
		for _, task := range []wire.Task{forced, a.expect(failed, "superseded")} {
			if !slices.Equal(forces(task), []string{"night-shift b"}) {
				t.Errorf("got %+v", task.Events)
			}
		}
	})
}

func TestTargetsToForceAreChecked(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		task := n.reset("password 1")
		for _, request := range []wire.RetryRequest{{Targets: []string{"a"}}, {Force: true, Targets: []string{}}, {Force: true, Targets: make([]string, 17)}} {
			_, err := n.Delivery.Retry(t.Context(), fixture.Caller, task.TaskID, request)
			wantCode(t, err, problem.InvalidRequest)
		}
	})
}
