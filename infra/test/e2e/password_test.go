package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func resetPassword(t *testing.T, c harness.Client, user, password string, targets ...string) wire.Task {
	t.Helper()
	return harness.OK[wire.Changed](t, c.Post("/v1/passwords/reset", wire.ResetRequest{UserID: user, NewPassword: password, Targets: targets})).Task
}

func passwordLogin(c harness.Client, user, password string) harness.Reply {
	return c.Post("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: user, Password: password})
}

func passwordStatus(t *testing.T, c harness.Client, user string) wire.PasswordStatus {
	t.Helper()
	return harness.OK[wire.PasswordStatus](t, c.Post("/v1/passwords/status", wire.UserRequest{UserID: user}))
}

func sha256Hash(password string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(password)))
}

func TestAPasswordFromImportToDeletion(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		user := harness.Name("user")
		post := func(route string, request any, status int) {
			t.Helper()
			if reply := d.Post("/v1/passwords/"+route, request); reply.Status != status {
				t.Fatalf("want %d, got %s", status, reply)
			}
		}
		post("import", wire.ImportPasswordRequest{UserID: user, Hash: sha256Hash("imported")}, http.StatusCreated)
		post("change", wire.ChangeRequest{UserID: user, OldPassword: "imported", NewPassword: " caf\u00e9 noir "}, http.StatusAccepted)
		passwordLogin(d.Client, user, " cafe\u0301 noir ").Want(t, harness.Success)
		passwordLogin(d.Client, user, "caf\u00e9 noir").Want(t, problem.Mismatch)
		post("disable", wire.DisableRequest{UserID: user}, http.StatusAccepted)

		status := passwordStatus(t, d.Client, user)
		if change := status.History[1]; status.Version != 3 || status.Task.Status != wire.Committed || change.Operator != "user" || change.Key != "admin" {
			t.Errorf("got %+v", status)
		}
		post("delete", wire.UserRequest{UserID: user}, http.StatusOK)
		post("status", wire.UserRequest{UserID: user}, http.StatusNotFound)
		if task := resetPassword(t, d.Client, user, "back again"); task.Version != 4 {
			t.Errorf("the user returned at version %d", task.Version)
		}
	})
}

// loginWithRetries repeats a login that timed out in the queue for hashes on a slow
// machine, and so was not counted. It returns any other refusal.
func loginWithRetries(c harness.Client, user, password string) harness.Reply {
	const longestWait, tries = 10 * time.Second, 5
	for try := 1; ; try++ {
		began := time.Now()
		reply := passwordLogin(c, user, password)
		if try == tries || time.Since(began) < longestWait || !strings.Contains(reply.Problem.Detail, "too many passwords are waiting") {
			return reply
		}
	}
}

// Not parallel: the burst fills the shared nodes' queue for hashes.
func TestParallelPasswordGuessesBuyNoExtraAttempts(t *testing.T) {
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		user := harness.Name("user")
		resetPassword(t, d.Client, user, "the password")
		got := harness.Tally(harness.Burst(200, func(i int) harness.Reply { return loginWithRetries(d.Client, user, fmt.Sprint("guess ", i)) }))
		if want := (harness.Outcomes{problem.Mismatch: 5, problem.Locked: 195}); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		passwordLogin(d.Client, user, "the password").Want(t, problem.Locked)
		d.Post("/v1/unlock", wire.UnlockRequest{Kind: "password", Subject: user}).Want(t, harness.Success)
		passwordLogin(d.Client, user, "the password").Want(t, harness.Success)
	})
}

func TestParallelRepeatsOfAResetMakeOneChangeAndOneDelivery(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		receiver, user := harness.NewReceiver(t), harness.Name("user")
		request := wire.ResetRequest{UserID: user, NewPassword: "the password", Targets: []string{d.AddTarget(t, receiver.Target())}}
		replies := harness.Burst(4, func(int) harness.Reply { return d.With("Idempotency-Key", user).Post("/v1/passwords/reset", request) })
		for _, reply := range replies {
			if reply.Want(t, harness.Success); string(reply.Body) != string(replies[0].Body) {
				t.Errorf("two answers:\n%s\n%s", reply, replies[0])
			}
		}
		status := passwordStatus(t, d.Client, user)
		if d.AwaitTask(t, status.Task.TaskID); status.Version != 1 || len(receiver.Messages()) != 1 {
			t.Errorf("version %d, and %d deliveries", status.Version, len(receiver.Messages()))
		}
	})
}
