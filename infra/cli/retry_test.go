package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/client"
)

// failure makes a change that does not reach its targets.
func (s shell) failure(targets string) client.Task {
	s.Helper()
	return decode[client.Changed](s.input("correct horse").exits(1, "password", "reset", harness.Name("user"), "--targets", targets, "--wait", "--json")).Task
}

func (s shell) wantStatus(status client.Status, tasks ...client.Task) {
	s.Helper()
	for _, task := range tasks {
		if got := harness.OK[client.Task](s, s.server.Get("/v1/tasks/"+task.TaskID)); got.Status != status {
			s.Errorf("want %s, got %+v", status, got)
		}
	}
}

func TestOneCommandRecoversFromAnOutage(t *testing.T) {
	s := newShell(t)
	down, downReceiver := s.webhook()
	other, otherReceiver := s.webhook()
	otherReceiver.Always(http.StatusForbidden)
	unrelated := s.failure(down + "," + other)
	otherReceiver.Always(http.StatusOK)
	downReceiver.Always(http.StatusServiceUnavailable)
	first, second := s.failure(down), s.failure(down+","+other)

	s.ok("task", "list", "--failed", "--target", down).says(first.TaskID, second.TaskID, "FAILED (retries_exhausted)")
	s.ok("task", "list", "--failed", "--target", down, "--limit=1").says("There are more")
	s.exits(1, "task", "retry", "--target", down+"x", "--all").says("not_found")
	s.exits(1, "task", "retry", "--target", down, "--all", "--wait").says("2 tasks failed again, on " + down)

	downReceiver.Always(http.StatusOK)
	s.ok("task", "retry", "--target", down, "--all", "--wait").says("Retried 2 tasks")
	s.wantStatus(client.Committed, first, second)
	s.wantStatus(client.Failed, unrelated)
	if got := len(otherReceiver.Messages()); got != 2 {
		t.Errorf("the healthy target got %d deliveries for two changes", got)
	}
	s.ok("task", "retry", "--target", down, "--all").says("Retried 0 tasks")
	s.ok("task", "show", first.TaskID).says("failed FAILED", "retried PENDING", "confirmed COMMITTED")

	s.ok("task", "cancel", unrelated.TaskID).says("cancelled", other+" may still hold an earlier password")
	s.exits(1, "task", "retry", unrelated.TaskID).says("invalid_state")
}

func TestRetryReadsPastTheFirstPage(t *testing.T) {
	s := newShell(t)
	target, receiver := s.webhook()
	receiver.Always(http.StatusForbidden)
	// Deltas bring their own hashes, so the server need not make 201 slow ones.
	source := harness.OK[client.Source](t, s.server.Put("/v1/sources/"+harness.Name("source"), client.SourceRequest{Users: []string{"*"}}))
	const users = 201
	oldHash, newHash := "$2b$10$"+strings.Repeat("O", 53), "$2b$10$"+strings.Repeat("e", 53)
	for range users {
		user := harness.Name("user")
		s.server.Post("/v1/passwords/import", client.ImportPasswordRequest{UserID: user, Hash: oldHash, Targets: []string{target}}).Want(t, harness.Success)
		s.server.SendDelta(t, source, user, client.Delta{
			UserID: user, OldHash: &oldHash, NewHash: newHash, Timestamp: 1_700_000_000, Operator: "user",
		}).Want(t, harness.Success)
	}
	harness.Eventually(t, "every task has failed", func() bool {
		return len(decode[client.TaskList](s.ok("task", "list", "--failed", "--target", target, "--limit=0", "--json")).Tasks) == users
	})
	receiver.Always(http.StatusOK)
	s.ok("task", "retry", "--target", target, "--all", "--wait").says("Retried 201 tasks").lacks("FAILED")
}
