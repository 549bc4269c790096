package crash

import (
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// load is a set of callers that repeat a call with its idempotency key after a 503
// or no answer. So each knows what the store must hold.
type load struct {
	t        *testing.T
	client   harness.Client
	receiver *harness.Receiver
	target   string

	callers  sync.WaitGroup
	stopping atomic.Bool
	// answered and repeated count the calls that got a verdict, and those that did not.
	answered, repeated atomic.Int64
}

func startLoad(t *testing.T, client harness.Client) *load {
	l := &load{t: t, client: client, receiver: harness.NewReceiver(t)}
	l.target = client.AddTarget(t, l.receiver.Target())
	for _, caller := range []func(){l.raceForCodes, l.raceForCodes, l.countVersions, l.countVersions, l.changePasswords} {
		l.callers.Go(caller)
	}
	t.Cleanup(l.stop)
	return l
}

// advance waits until n more calls have been answered.
func (l *load) advance(n int64) {
	l.t.Helper()
	goal := l.answered.Load() + n
	harness.Eventually(l.t, "calls are answered", func() bool { return l.answered.Load() >= goal || l.t.Failed() })
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// finish has each caller check what it was told, and makes sure that there were faults.
func (l *load) finish() {
	l.t.Helper()
	l.stop()
	l.t.Logf("%d calls were answered, and %d had to be repeated", l.answered.Load(), l.repeated.Load())
	if l.repeated.Load() == 0 {
		l.t.Error("no call met a fault")
	}
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.callers.Wait()
}

func (l *load) running() bool { return !l.stopping.Load() && !l.t.Failed() }

func (l *load) call(path string, body any) harness.Reply {
	client := l.client.With("Idempotency-Key", rand.Text())
	for giveUp := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		reply := client.Post(path, body)
		if outcome := reply.Outcome(); outcome != harness.NoAnswer && outcome != problem.Unavailable {
			l.answered.Add(1)
			return reply
		}
		l.repeated.Add(1)
		if time.Now().After(giveUp) || l.t.Failed() {
			return reply
		}
	}
}

func succeed[Answer any](l *load, path string, body any) (answer Answer) {
	if reply := l.call(path, body); reply.Outcome() != harness.Success || json.Unmarshal(reply.Body, &answer) != nil {
		l.t.Errorf("want success, got %s", reply)
	}
	return answer
}

// raceForCodes has two callers verify each code. Every third is kept for the end.
func (l *load) raceForCodes() {
	var spent, kept []wire.VerifyTokenRequest
	for l.running() {
		subject := harness.Name("subject")
		code := succeed[wire.Token](l, "/v1/tokens/refresh", wire.RefreshRequest{Subject: subject, TTLSeconds: new(3600)})
		shown := wire.VerifyTokenRequest{Subject: subject, Value: code.Value}
		if 2*len(kept) < len(spent) {
			kept = append(kept, shown)
			continue
		}
		got := harness.Tally(harness.Burst(2, func(int) harness.Reply { return l.call("/v1/tokens/verify", shown) }))
		if !maps.Equal(got, harness.Outcomes{harness.Success: 1, problem.Used: 1}) {
			l.t.Errorf("two callers who showed one code got %v", got)
		}
		spent = append(spent, shown)
	}
	for _, shown := range spent {
		if reply := l.call("/v1/tokens/verify", shown); reply.Outcome() != problem.Used {
			l.t.Errorf("a spent code got %s", reply)
		}
	}
	for _, shown := range kept {
		succeed[wire.TokenVerified](l, "/v1/tokens/verify", shown)
	}
}

// countVersions meets a version_conflict if a write was lost or made twice.
func (l *load) countVersions() {
	subject := harness.Name("subject")
	for version, last := int64(0), false; !last; version++ {
		last = !l.running()
		succeed[wire.Token](l, "/v1/tokens/refresh", wire.RefreshRequest{Subject: subject, Kind: new(wire.KindRotating), IfVersion: &version})
	}
}

func (l *load) changePasswords() {
	user, password := harness.Name("user"), ""
	var changed wire.Changed
	for ok := true; ok; ok = l.running() {
		password = fmt.Sprintf("password %d", changed.Version+1)
		changed = succeed[wire.Changed](l, "/v1/passwords/reset",
			wire.ResetRequest{UserID: user, NewPassword: password, Targets: []string{l.target}, IfVersion: new(changed.Version)})
	}
	if l.t.Failed() {
		return
	}
	if login := succeed[wire.PasswordVerified](l, "/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: user, Password: password}); login.Version != changed.Version {
		l.t.Errorf("the user is at version %d, after %d changes", login.Version, changed.Version)
	}
	l.checkDelivery(changed.Task)
}

// checkDelivery allows for one timeout, which is how an interrupted attempt ends on a shared store.
func (l *load) checkDelivery(task wire.Task) {
	path := "/v1/tasks/" + task.TaskID
	awaitEnd := func() {
		for range 5 {
			if json.Unmarshal(l.client.Get(path+"?wait=20").Body, &task) != nil || task.Status == wire.Committed || task.Status == wire.Failed {
				return
			}
		}
	}
	if awaitEnd(); task.Reason == wire.ReasonTimeout {
		succeed[wire.Task](l, path+"/retry", wire.RetryRequest{})
		awaitEnd()
	}
	var newest int64
	for _, message := range l.receiver.Messages() {
		newest = max(newest, message.Delta.Version)
	}
	if task.Status != wire.Committed || newest != task.Version {
		l.t.Errorf("the target has version %d, and the last task is %+v", newest, task)
	}
}
