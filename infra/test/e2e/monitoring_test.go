package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/lockstep/lockstep/infra/server/alert"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

type logLine struct {
	Level      string `json:"level"`
	Message    string `json:"msg"`
	RequestID  string `json:"requestId"`
	Route      string `json:"route"`
	Outcome    string `json:"outcome"`
	Key        string `json:"key"`
	About      string `json:"about"`
	MetricsURL string `json:"metricsUrl"`
}

// awaitLogLine returns the only line that matches. A call's line comes after its answer.
func awaitLogLine(t *testing.T, node *harness.Node, match func(logLine) bool) logLine {
	t.Helper()
	var found []logLine
	harness.Eventually(t, "the log has the line", func() bool {
		for text := range strings.Lines(node.Log()) {
			var line logLine
			if json.Unmarshal([]byte(text), &line) == nil && match(line) {
				found = append(found, line)
			}
		}
		return len(found) > 0
	})
	if len(found) > 1 {
		t.Fatalf("want one line, got %+v", found)
	}
	return found[0]
}

func TestASecurityEventLeavesOneAuditLine(t *testing.T) {
	t.Parallel()
	node := harness.Shared(t, harness.SQLite).Nodes[0]
	who := harness.Name(`"}, {"msg": "forged`)
	for _, event := range []struct {
		reply harness.Reply
		want  logLine
	}{
		{node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: who}), logLine{Route: "POST /v1/tokens/refresh", Outcome: "ok", Key: "admin", About: who}},
		{node.Post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: who, Password: "a guess"}), logLine{Route: "POST /v1/passwords/verify", Outcome: "mismatch", Key: "admin", About: who}},
		{node.Delete("/v1/keys/nothing"), logLine{Route: "DELETE /v1/keys/{name}", Outcome: "not_found", Key: "admin", About: "nothing"}},
		{node.As("unknown").Get("/v1/keys"), logLine{Route: "GET /v1/keys", Outcome: "unauthorized"}},
	} {
		want := event.want
		want.Level, want.Message, want.RequestID = "INFO", "audit", event.reply.Header.Get("X-Request-Id")
		got := awaitLogLine(t, node, func(line logLine) bool { return line.RequestID == want.RequestID })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}
}

func TestAFailedSyncShowsInTheMetricsAndRaisesAnAlert(t *testing.T) {
	t.Parallel()
	pager, target := harness.NewAlertReceiver(t), harness.NewReceiver(t)
	secretFile := saveFile(t, filepath.Join(t.TempDir(), "alert.secret"), "\ufeff"+pager.Secret+"\r\n")
	node := harness.Start(t, "--metrics-listen=127.0.0.1:0", "--alert-url", pager.URL, "--alert-secret-file", secretFile)
	scraper := harness.NewClient("", awaitLogLine(t, node, func(line logLine) bool { return line.Message == "serving" }).MetricsURL)
	awaitSamples := func(samples ...string) {
		t.Helper()
		for _, sample := range samples {
			harness.Eventually(t, "the metrics have "+sample, func() bool {
				return slices.Contains(strings.Split(string(scraper.Get("").Body), "\n"), sample)
			})
		}
	}
	awaitSamples("lockstep_open_failed_tasks 0", "lockstep_tasks_failed_total 0")

	target.Always(http.StatusBadRequest)
	request := wire.ResetRequest{UserID: "alice", NewPassword: "the first password", Targets: []string{node.AddTarget(t, target.Target())}}
	failed := node.AwaitTask(t, harness.OK[wire.Changed](t, node.Post("/v1/passwords/reset", request)).Task.TaskID)
	awaitSamples("lockstep_open_failed_tasks 1", "lockstep_tasks_failed_total 1", "lockstep_tasks_committed_total 0")
	var got alert.Alert
	if err := json.Unmarshal(pager.Await(t, 1)[0].Body, &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]wire.Task{failed}, got.Tasks); diff != "" || got.Failures != 1 || got.Type != "sync.failed" {
		t.Errorf("the alert is %+v (-want +got)\n%s", got, diff)
	}

	target.Always(http.StatusOK)
	node.Post("/v1/tasks/"+failed.TaskID+"/retry", nil).Want(t, harness.Success)
	node.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "alice", Value: "123456"}).Want(t, problem.NotIssued)
	node.Get("/v1/alice").Want(t, problem.NotFound)
	awaitSamples(
		"lockstep_open_failed_tasks 0", "lockstep_tasks_failed_total 1", "lockstep_tasks_committed_total 1",
		`lockstep_requests_total{outcome="not_issued",route="POST /v1/tokens/verify"} 1`,
		`lockstep_requests_total{outcome="ok",route="POST /v1/tasks/{taskId}/retry"} 1`,
		`lockstep_requests_total{outcome="not_found",route="/"} 1`,
		`lockstep_request_duration_seconds_count{route="POST /v1/passwords/reset"} 1`,
		`lockstep_stage_duration_seconds_count{stage="trigger"} 1`,
		`lockstep_stage_duration_seconds_count{stage="transfer"} 2`,
		`lockstep_stage_duration_seconds_count{stage="write_back"} 2`,
	)
	if page := string(scraper.Get("").Body); strings.Contains(page, "alice") || strings.Contains(page, failed.TaskID) {
		t.Errorf("a caller's text became a label:\n%s", page)
	}
	node.Stop(t)
	if alerts := pager.Messages(); len(alerts) != 1 {
		t.Errorf("one failure raised %d alerts", len(alerts))
	}
}
