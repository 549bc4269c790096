package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/signing"
)

// divergedPeer adds a target that answers like a node on which the user's
// password has diverged: it accepts only a change that names that node's latest one.
func (s shell) divergedPeer() string {
	s.Helper()
	name := harness.Name("peer")
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), name) {
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(http.StatusConflict)
			_, _ = io.WriteString(w, `{"code": "diverged", "currentDeltaId": "`+name+`"}`)
		}
	}))
	s.Cleanup(peer.Close)
	s.input(signing.NewSecret()).ok("target", "put", name, peer.URL, "--timeout=20s")
	return name
}

// wantReached checks which targets have confirmed the user's latest change.
func (s shell) wantReached(user string, want ...string) {
	s.Helper()
	var got []string
	for _, d := range harness.OK[client.PasswordStatus](s, s.server.Post("/v1/passwords/status", client.UserRequest{UserID: user})).Task.Deliveries {
		if d.Status == client.Committed {
			got = append(got, d.Target)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.Errorf("the change has reached %q, want %q", got, want)
	}
}

func TestForcingEveryTaskNeedsAYes(t *testing.T) {
	s := newShell(t)
	chosen, other := s.divergedPeer(), s.divergedPeer()
	task := s.failure(chosen + "," + other)
	s.exits(2, "task", "retry", "--target", chosen, "--all", "--force").says("forces 1 task", "set on "+chosen).lacks(other)
	s.answers(1, "n", "task", "retry", "--target", chosen, "--all", "--force").says("set on "+chosen, "nothing was changed")
	s.wantReached(task.UserID)
	s.exits(1, "task", "retry", "--target", chosen, "--all", "--force", "--yes", "--wait").says("1 task failed again, on " + other)
	s.wantReached(task.UserID, chosen)
	forced := decode[client.TaskList](s.ok("task", "retry", "--target", other, "--all", "--force", "--yes", "--wait", "--json"))
	if len(forced.Tasks) != 1 || forced.Tasks[0].Status != client.Committed {
		t.Errorf("got %+v", forced)
	}
}

func TestAForceOverwritesOnlyWhatItNames(t *testing.T) {
	s := newShell(t)
	chosen, other := s.divergedPeer(), s.divergedPeer()
	task := s.failure(chosen + "," + other)
	s.ok("task", "show", task.TaskID).says("A force would overwrite")
	s.answers(1, "", "task", "retry", task.TaskID, "--force").says(task.UserID, chosen, other, "nothing was changed")
	s.wantReached(task.UserID)

	r := s.exits(1, "task", "retry", task.TaskID, "--force", "--target", chosen, "--wait", "--json").says("on " + chosen + " with version 1")
	s.wantReached(task.UserID, chosen)
	next := decode[client.Task](r).TaskID
	s.ok("task", "show", next).says("BY KEY FORCED", "PENDING admin "+chosen)
	s.answers(0, "y", "task", "retry", next, "--force", "--wait").says("on " + other + " with version 2")
	s.wantReached(task.UserID, chosen, other)
}

func TestAForcePromisesNoOverwriteOfAPlainWebhook(t *testing.T) {
	s := newShell(t)
	target, receiver := s.webhook()
	receiver.Always(http.StatusConflict)
	task := s.failure(target)
	const missing = "only the receiver can overwrite"
	s.ok("task", "show", task.TaskID).lacks("A force would")
	s.exits(2, "task", "retry", "--target", target, "--all", "--force").says(missing, "retries 1 task without a force").lacks("overwriting")
	s.exits(1, "task", "retry", task.TaskID, "--force", "--target", target).says("invalid_state", missing).lacks("A force overwrites")
	receiver.Always(http.StatusOK)
	s.ok("task", "retry", task.TaskID, "--force", "--wait").says(missing, "Retried without a force").lacks("A force overwrites")
}

func TestAForceIsRefusedIfTheTaskHasChanged(t *testing.T) {
	s := newShell(t)
	peer := s.divergedPeer()
	task := s.failure(peer)
	server, err := url.Parse(s.server.Nodes[0].URL)
	require.NoError(s, err)
	// Just before each force arrives, someone else retries the task, and it fails again.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(server); r.In.Method == http.MethodPost {
			s.server.Post("/v1/tasks/"+task.TaskID+"/retry", client.RetryRequest{})
			s.server.Get("/v1/tasks/" + task.TaskID + "?wait=20")
		}
	}})
	defer proxy.Close()
	s.exits(1, "task", "retry", task.TaskID, "--force", "--url", proxy.URL).says("version_conflict")
	s.exits(1, "task", "retry", "--target", peer, "--all", "--force", "--yes", "--url", proxy.URL).says("Retried 0 tasks", "1 task that changed meanwhile")
	s.wantReached(task.UserID)
}

func TestTheEnvironmentForcesNothing(t *testing.T) {
	s := newShell(t)
	peer := s.divergedPeer()
	task := s.failure(peer)
	s = s.with("LOCKSTEP_FORCE=true", "LOCKSTEP_YES=true", "LOCKSTEP_ALL=true", "LOCKSTEP_WAIT=true")
	s.with("LOCKSTEP_TARGET="+peer).exits(2, "task", "retry").says("either a task's ID or --all")
	s.exits(2, "task", "retry", "--target", peer, "--all", "--force").says("add --yes", "LOCKSTEP_YES is ignored").lacks("LOCKSTEP_FORCE")
	s.exits(1, "task", "retry", task.TaskID).says("failed: conflict", "LOCKSTEP_FORCE is ignored")
	s.wantReached(task.UserID)
	s.ok("task", "retry", "--help").says("LOCKSTEP_URL", "LOCKSTEP_WAIT").lacks("LOCKSTEP_FORCE", "LOCKSTEP_YES", "LOCKSTEP_ALL")
}

func TestRetryAllSendsHeldChangesOnlyWhenAsked(t *testing.T) {
	s := newShell(t)
	s = s.against(harness.Deploy(t, harness.SQLite, harness.QuickRetries))
	first, receiver := s.webhook()
	second, secondReceiver := s.webhook()
	receiver.Always(http.StatusForbidden)
	secondReceiver.Always(http.StatusForbidden)
	held, alsoHeld := s.failure(first), s.failure(second)
	s.ok("backup", "monday.backup", "--data", s.server.Data)
	s.ok("restore", "monday.backup", "--data=restored", "--from-keyring", filepath.Join(s.server.Data, "keyring.json"))
	s.ok("keyring", "reset-admin-key", "--data=restored")
	node := harness.Launch(t, harness.Config{Data: filepath.Join(s.dir, "restored")}).Await(t)
	s = s.against(&harness.Deployment{Client: node.Client, Nodes: []*harness.Node{node}})
	fresh := s.failure(first)
	receiver.Always(http.StatusOK)
	secondReceiver.Always(http.StatusOK)

	s.ok("task", "list", "--failed").says("FAILED (rejected), held")
	s.exits(1, "task", "retry", "--all", "--yes", "--wait").says("Retried 1 task", "2 tasks that a restore held", "--include-held")
	s.answers(0, "n", "task", "retry", "--all", "--wait").says(held.UserID, "Retried 0 tasks")
	s.wantStatus(client.Committed, fresh)
	s.wantStatus(client.Failed, held, alsoHeld)
	s.answers(0, "yes", "task", "retry", "--all", "--target", first, "--wait").says("Retried 1 task")
	s.ok("task", "retry", "--all", "--include-held", "--wait").says("Retried 1 task")
	s.wantStatus(client.Committed, held, alsoHeld)

	s.ok("key", "delete", "admin").says("No key with the scope admin is left")
}
