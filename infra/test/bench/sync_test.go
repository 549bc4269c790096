package bench

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func BenchmarkChange(b *testing.B) {
	terminal := harness.Start(b)
	for range 2 {
		node := harness.Start(b)
		target := harness.Webhook(node.URL+"/v1/deltas/terminal", addSource(b, node, "terminal"))
		target.Default = true
		terminal.AddTarget(b, target)
	}
	terminal.Post("/v1/passwords/reset", wire.ResetRequest{UserID: "alice", NewPassword: password}).Want(b, harness.Success)
	current := password
	// A change hashes twice. So does this process just before it, and that time is taken off.
	changes := func() (times [3]latencies) {
		drive(b, serverOf(terminal), 1, *turnLength, func(c *caller) error {
			began := time.Now()
			bareArgon2()
			bareArgon2()
			hashed, old := time.Now(), current
			current = rand.Text()
			changed, err := callJSON[wire.Changed](c, http.MethodPost, "/v1/passwords/change", "Idempotency-Key: "+rand.Text()+"\r\n",
				fmt.Sprintf(`{"userId":"alice","oldPassword":%q,"newPassword":%q}`, old, current))
			if err != nil {
				return err
			}
			answered := time.Now()
			task, err := callJSON[wire.Task](c, http.MethodGet, "/v1/tasks/"+changed.Task.TaskID+"?wait=20", "", "")
			if err == nil && task.Status != wire.Committed {
				return fmt.Errorf("the task is %s", task.Status)
			}
			for i, took := range []time.Duration{answered.Sub(hashed), answered.Sub(hashed) - hashed.Sub(began), time.Since(answered)} {
				times[i] = append(times[i], took)
			}
			return err
		})
		for _, t := range times {
			slices.Sort(t)
		}
		return times
	}
	got := alternate(changes)[0]
	p50 := func(i int) series { return figure(got, func(times [3]latencies) float64 { return times[i].ms(0.5) }) }
	heading(b, "A password change with an idempotency key on a terminal with two servers, p50 in ms")
	show("until the 202", p50(0))
	showAtMost("the same, less two bare argon2id", p50(1), 10)
	showAtMost("from the 202 until COMMITTED on both", p50(2), 50)
}

func addSource(b *testing.B, node *harness.Node, name string) (secret string) {
	return harness.OK[wire.Source](b, node.Put("/v1/sources/"+name, wire.SourceRequest{Users: []string{"*"}})).Secret
}

func sendDelta(c *caller, secret, user string) error {
	body := fmt.Sprintf(`{"userId":%q,"oldHash":"","newHash":"sha256:%064d","timestamp":%d,"operator":"user"}`, user, 0, time.Now().Unix())
	header := http.Header{}
	if err := signing.Sign(header, secret, rand.Text(), time.Now(), []byte(body)); err != nil {
		return err
	}
	var lines strings.Builder
	_ = header.Write(&lines)
	_, err := c.do(http.MethodPost, "/v1/deltas/feed", lines.String(), body)
	return err
}
