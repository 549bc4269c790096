package load

import (
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// target is the webhook that the callers' passwords are carried to.
type target struct {
	name string

	mu sync.Mutex
	// deltas are each user's, in the order of their arrival.
	deltas map[string][]wire.Delta
}

func newTarget(t *testing.T, client harness.Client) *target {
	receiver, to := harness.NewReceiver(t), &target{deltas: map[string][]wire.Delta{}}
	receiver.Answer(func(m harness.Message) int {
		to.mu.Lock()
		defer to.mu.Unlock()
		to.deltas[m.Delta.UserID] = append(to.deltas[m.Delta.UserID], m.Delta)
		return http.StatusOK
	})
	to.name = client.AddTarget(t, receiver.Target())
	return to
}

func (to *target) received(user string) []wire.Delta {
	to.mu.Lock()
	defer to.mu.Unlock()
	return slices.Clone(to.deltas[user])
}

// CheckOrder fails the test if a version arrived after a later one. Lockstep asks a receiver to
// order by version, so this is only for a run in which no worker was killed or paused.
func (l *Load) CheckOrder() {
	l.t.Helper()
	l.target.mu.Lock()
	defer l.target.mu.Unlock()
	for user, deltas := range l.target.deltas {
		for i := 1; i < len(deltas); i++ {
			if deltas[i].Version < deltas[i-1].Version {
				l.t.Errorf("%s: version %d arrived after %d", user, deltas[i].Version, deltas[i-1].Version)
			}
		}
	}
}

func (l *Load) awaitEnd(task wire.Task) wire.Task {
	for range 5 {
		if task = answer[wire.Task](l, l.get("/v1/tasks/"+task.TaskID+"?wait=20")); task.Status != wire.Pending && task.Status != wire.InFlight {
			break
		}
	}
	return task
}

// checkDelivery wants a user's last task on the target. It allows for one
// timeout, which is how an interrupted attempt ends on a shared store.
func (l *Load) checkDelivery(task wire.Task) {
	if task = l.awaitEnd(task); task.Reason == wire.ReasonTimeout {
		task = l.awaitEnd(succeed[wire.Task](l, "/v1/tasks/"+task.TaskID+"/retry", wire.RetryRequest{}))
	}
	l.checkCommitted(task)
}

func (l *Load) checkCommitted(task wire.Task) {
	var newest wire.Delta
	for _, delta := range l.target.received(task.UserID) {
		if delta.Version > newest.Version {
			newest = delta
		}
	}
	if task.Status != wire.Committed || newest.Version != task.Version || newest.DeltaID != task.DeltaID {
		l.errorf("the target has version %d, of delta %s, and the last task is %+v", newest.Version, newest.DeltaID, task)
	}
}
