package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// beginRequest returns once the node is waiting for a request's body. finish
// sends that, and returns the status.
func beginRequest(t *testing.T, node *harness.Node, path, body string) (finish func() int) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(node.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	answers := bufio.NewReader(conn)
	send := func(text string) int {
		fmt.Fprint(conn, text)
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	head := "POST %s HTTP/1.1\r\nHost: lockstep\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
	if status := send(fmt.Sprintf(head, path, node.Key, len(body))); status != http.StatusContinue {
		t.Fatalf("the node answered %d before it had the body", status)
	}
	return func() int { return send(body) }
}

func beginStop(t *testing.T, node *harness.Node) {
	t.Helper()
	node.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the node takes no new call", func() bool { return node.Get("/healthz").Outcome() == harness.NoAnswer })
}

func TestAStopFinishesWhatHasBegun(t *testing.T) {
	t.Parallel()
	harness.EachOwn(t, nil, func(t *testing.T, d *harness.Deployment) {
		for _, other := range d.Nodes[1:] {
			other.Stop(t) // It could take the delivery.
		}
		node, receiver, release := d.Nodes[0], harness.NewReceiver(t), make(chan struct{})
		receiver.Answer(func(message harness.Message) int {
			select {
			case <-release:
			case <-message.Gone:
			}
			return http.StatusOK
		})
		targets := []string{node.AddTarget(t, receiver.Target())}
		changed := harness.OK[wire.Changed](t, node.Post("/v1/passwords/reset", wire.ResetRequest{UserID: "alice", NewPassword: "the first password", Targets: targets}))
		receiver.Await(t, 1)
		finish := beginRequest(t, node, "/v1/tokens/refresh", `{"subject": "alice"}`)

		beginStop(t, node)
		if status := finish(); status != http.StatusOK {
			t.Errorf("a request that had begun got %d", status)
		}
		close(release)
		if status := node.Wait(t); status != 0 {
			t.Errorf("the exit status is %d", status)
		}

		node.Restart(t)
		task := harness.OK[wire.Task](t, node.Get("/v1/tasks/"+changed.Task.TaskID))
		if task.Status != wire.Committed || task.Retries != 0 || len(receiver.Messages()) != 1 {
			t.Errorf("after %d deliveries the task is %+v", len(receiver.Messages()), task)
		}
		node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice", IfVersion: new(int64(1))}).Want(t, harness.Success)
	})
}

func TestASecondInterruptDoesNotWait(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	beginRequest(t, node, "/v1/tokens/refresh", "{}")
	beginStop(t, node)
	node.Signal(syscall.SIGTERM)
	if status := node.Wait(t); status != -1 {
		t.Errorf("the node ended with status %d, and not by the signal", status)
	}
}

func TestWhatWasAnsweredSurvivesARestart(t *testing.T) {
	t.Parallel()
	harness.EachOwn(t, nil, func(t *testing.T, d *harness.Deployment) {
		first := d.Nodes[0]
		code := harness.OK[wire.Token](t, first.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice"}))
		verify := wire.VerifyTokenRequest{Subject: "alice", Value: code.Value}

		first.Stop(t)
		first.Restart(t)
		first.Post("/v1/tokens/verify", verify).Want(t, harness.Success)

		first.Kill()
		first.Restart(t)
		for _, node := range d.Nodes {
			node.Post("/v1/tokens/verify", verify).Want(t, problem.Used)
		}
	})
}
