package conformance

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// paused is a worker that is held up on its way to set passwordB.
type paused struct {
	*node
	user  string
	task  wire.Task
	proxy *proxy
	// finish lets the worker go on, and returns once the server has seen all that it sent.
	finish func()
}

// beforeEachStep runs test once for each message that a delivery sends, with a
// new account and a worker that is paused before that message.
func beforeEachStep(t *testing.T, s system, contacted bool, test func(t *testing.T, w paused)) {
	begin := func(t *testing.T, step int) paused {
		w := paused{user: newUser(t, s), node: newNode(t, s.request(self, false)), proxy: newProxy(t, step)}
		if contacted {
			w.sync(w.user, initial)
		}
		w.task = w.reset(w.user, passwordB)
		return w
	}
	rehearsal := begin(t, 0)
	rehearsal.attempt(rehearsal.task, rehearsal.proxy)
	rehearsal.runTask(rehearsal.task, "COMMITTED")

	// The steps run at once, since some wait for the server to take a lock back.
	var steps sync.WaitGroup
	for step := range rehearsal.proxy.count("") {
		steps.Go(func() {
			t.Run(fmt.Sprintf("contacted=%t/step=%d", contacted, step+1), func(t *testing.T) {
				for range 5 {
					if w := begin(t, step+1); w.start() {
						test(t, w)
						return
					}
				}
				t.Fatal("the worker never got as far as this step")
			})
		})
	}
	steps.Wait()
}

// start runs the worker up to its pause. It returns false if the worker ended before that.
func (w *paused) start() bool {
	w.proxy.lockSeconds = new(2)
	done := make(chan struct{})
	w.finish = func() {
		close(w.proxy.resume)
		<-done
		w.proxy.drain()
	}
	go func() {
		defer close(done)
		w.attempt(w.task, w.proxy)
	}()
	select {
	case <-w.proxy.paused:
		return true
	case <-done:
		return false
	}
}

// The later version brings back the password that the paused worker expects to
// find, which is the hardest case for a format without a salt.
func TestAPausedWorkerNeverOverwritesALaterVersion(t *testing.T) {
	onEachSystem(t, func(t *testing.T, s system) {
		for _, contacted := range []bool{true, false} {
			beforeEachStep(t, s, contacted, func(t *testing.T, w paused) {
				w.skip(w.Delivery.Settings.InFlightTimeout + time.Second)
				w.sync(w.user, initial)
				w.finish()
				expectPassword(t, s, w.user, initial, passwordB)
			})
		}
	})
}

func TestADirectChangeDuringADeliveryIsKept(t *testing.T) {
	onEachSystem(t, func(t *testing.T, s system) {
		beforeEachStep(t, s, true, func(t *testing.T, w paused) {
			// MySQL and MariaDB cannot make a write conditional. From the answer to the
			// second reading until ALTER USER, they have the window that the docs name.
			inWindow := w.proxy.countPassed("WITH RECURSIVE") == 2 && w.proxy.countPassed("ALTER USER") == 0
			s.setPassword(t, w.user, passwordC)
			w.finish()
			if !inWindow {
				expectPassword(t, s, w.user, passwordC, passwordB)
			} else if s.login(t, w.user, passwordB) == s.login(t, w.user, passwordC) {
				t.Error("the account does not have exactly one of the two passwords")
			}
		})
	})
}
