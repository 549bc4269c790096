package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func BenchmarkHangingTarget(b *testing.B) {
	got := alternate(func() trial { return besideAStream(b, true) }, func() trial { return besideAStream(b, false) })
	heading(b, "Changes delivered a second for 16 callers on a healthy target, beside 100 a second for another")
	show("the other target hangs", rates(got[0]))
	show("the other target is healthy", rates(got[1]))
	showAtLeast("hanging / healthy", rates(got[0]).over(rates(got[1])), 0.8)

	bursts := alternate(func() trial { return afterABurst(b, true) }, func() trial { return afterABurst(b, false) })
	heading(b, "One change on a healthy target, just after a burst of 400 for another, ms")
	show("the other target hangs", quantiles(bursts[0], 1))
	show("the other target is healthy", quantiles(bursts[1], 1))
}

func besideAStream(b *testing.B, hangs bool) trial {
	const length = 10 * time.Second // Twice the timeout.
	t := startTwoTargets(b, hangs)
	defer t.stop()
	var sent atomic.Int64
	began := time.Now()
	defer inBackground(func() {
		drive(b, t.server, 4, length, func(c *caller) error {
			time.Sleep(time.Until(began.Add(time.Duration(sent.Add(1)) * 10 * time.Millisecond)))
			return t.sendToOther(c)
		})
	})()
	return drive(b, t.server, 16, length, t.deliverToHealthy)
}

func afterABurst(b *testing.B, hangs bool) trial {
	t := startTwoTargets(b, hangs)
	defer t.stop()
	drive(b, t.server, 400, 0, t.sendToOther)
	return drive(b, t.server, 1, 0, t.deliverToHealthy)
}

// twoTargets is a new node, so that a turn includes the time before the hang is
// noticed. Changes come as deltas: hashing would hide the worker's limits.
type twoTargets struct {
	server endpoint
	secret string
	// waiting has channels that close when a user's change arrives.
	waiting sync.Map
	stop    func()
}

func startTwoTargets(b *testing.B, otherHangs bool) *twoTargets {
	node := harness.Start(b)
	t := &twoTargets{server: serverOf(node), secret: addSource(b, node, "feed")}
	healthy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var delta wire.Delta
		_ = json.UnmarshalRead(r.Body, &delta)
		if arrived, ok := t.waiting.LoadAndDelete(delta.UserID); ok {
			close(arrived.(chan struct{}))
		}
	}))
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); otherHangs {
			<-r.Context().Done()
		}
	}))
	t.stop = func() {
		node.Kill()
		healthy.Close()
		other.Close()
	}
	for name, url := range map[string]string{"healthy": healthy.URL, "other": other.URL} {
		target := harness.Webhook(url, t.secret)
		target.Default, target.Accounts, target.TimeoutSeconds = true, []string{name + "*"}, nil
		node.Put("/v1/targets/"+name, target).Want(b, harness.Success)
	}
	return t
}

func (t *twoTargets) sendToOther(c *caller) error { return sendDelta(c, t.secret, "other"+rand.Text()) }

func (t *twoTargets) deliverToHealthy(c *caller) error {
	user, arrived := "healthy"+rand.Text(), make(chan struct{})
	t.waiting.Store(user, arrived)
	if err := sendDelta(c, t.secret, user); err != nil {
		return err
	}
	select {
	case <-arrived:
		return nil
	case <-time.After(time.Minute):
		return fmt.Errorf("the change of %s was not delivered", user)
	}
}
