package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func addSource(t *testing.T, c harness.Client, name string, users ...string) wire.Source {
	t.Helper()
	return harness.OK[wire.Source](t, c.Put("/v1/sources/"+name, wire.SourceRequest{Users: users, AllowForce: true}))
}

// pairUp makes two servers each other's default target, for one user alone.
func pairUp(t *testing.T, a, b *harness.Node, user string) {
	t.Helper()
	name := harness.Name("peer")
	for from, to := range map[*harness.Node]*harness.Node{a: b, b: a} {
		target := harness.Webhook(to.URL+"/v1/deltas/"+name, addSource(t, to.Client, name, user).Secret)
		target.Default, target.Accounts = true, []string{user}
		from.Put("/v1/targets/"+name, target).Want(t, harness.Success)
		t.Cleanup(func() { from.Delete("/v1/targets/" + name) })
	}
}

// Not parallel: it gives the shared nodes a default target.
func TestAToBToAOnBothServersOfAPairEndsOnA(t *testing.T) {
	other := harness.Start(t, harness.QuickRetries)
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		user, began := harness.Name("user"), time.Now().Unix()
		pairUp(t, d.Nodes[0], other, user)
		servers := []harness.Client{d.Client, other.Client}
		kiosks := []wire.Source{addSource(t, d.Client, user, user), addSource(t, other.Client, user, user)}
		for _, reply := range harness.Burst(2, func(server int) (reply harness.Reply) {
			old := ""
			for i, password := range []string{"A", "B", "A"} {
				delta := wire.Delta{UserID: user, OldHash: new(old), NewHash: sha256Hash(password), Timestamp: began, Operator: "user"}
				if reply = servers[server].SendDelta(t, kiosks[server], fmt.Sprint(user, i), delta); reply.Outcome() != harness.Success {
					break
				}
				old = delta.NewHash
			}
			return reply
		}) {
			reply.Want(t, harness.Success)
		}
		for _, server := range servers {
			wantTask(t, server, *passwordStatus(t, server, user).Task, "COMMITTED")
		}
		var taken []string
		for _, server := range servers {
			passwordLogin(server, user, "A").Want(t, harness.Success)
			status, changes := passwordStatus(t, server, user), ""
			for _, change := range slices.Backward(status.History) {
				number := strings.TrimPrefix(change.DeltaID, user)
				previous := map[string]string{"1": "0", "2": "1"}[number]
				if change.Source == user && !strings.HasSuffix(changes, previous) {
					t.Errorf("the kiosk's change %s follows %q, and only a relay may skip one", number, changes)
				}
				changes += number
			}
			if status.Version != 3 || status.Task.Open {
				t.Errorf("got %+v with task %+v", status, status.Task)
			}
			taken = append(taken, changes)
		}
		// A relay that overtakes a kiosk fast-forwards its server past a change.
		// The relaying server took that change and its neighbours, so one has all three.
		slices.Sort(taken)
		if taken[0] != "012" || !slices.Contains([]string{"012", "02", "12", "2"}, taken[1]) {
			t.Errorf("the servers took the changes %q; want each once at most, in order, and ending on the last", taken)
		}
	})
}

func TestAfterALostAcknowledgementAndASkippedVersionTheServerEndsOnTheLatest(t *testing.T) {
	t.Parallel()
	server := harness.Start(t)
	harness.EachOwn(t, []string{"--retry-delay=10m"}, func(t *testing.T, d *harness.Deployment) {
		user, link := harness.Name("user"), harness.NewReceiver(t)
		source := addSource(t, server.Client, user, user)
		var losing atomic.Bool
		link.Answer(func(m harness.Message) int {
			if m.Delta.Version == 3 {
				return http.StatusBadGateway
			}
			status := server.SendDelta(t, source, m.ID, m.Delta).Status
			if losing.Load() {
				return harness.HangUp
			}
			return status
		})
		target := d.AddTarget(t, link.Target())
		wantTask(t, d.Client, resetPassword(t, d.Client, user, "password 1", target), "COMMITTED")

		losing.Store(true)
		v2 := resetPassword(t, d.Client, user, "password 2")
		harness.Eventually(t, "v2 waits for a retry", func() bool { return passwordStatus(t, d.Client, user).Task.Retries == 1 })
		passwordLogin(server.Client, user, "password 2").Want(t, harness.Success)
		losing.Store(false)
		resetPassword(t, d.Client, user, "password 3")
		wantTask(t, d.Client, resetPassword(t, d.Client, user, "password 4"), "COMMITTED")
		wantTask(t, d.Client, v2, "superseded")
		if got := harness.OK[wire.PasswordVerified](t, passwordLogin(server.Client, user, "password 4")); got.Version != 4 {
			t.Errorf("the server is at version %d, want the sender's", got.Version)
		}
		if history := passwordStatus(t, server.Client, user).History; len(history) != 3 {
			t.Errorf("the server took %+v, want v1, v2 and v4", history)
		}
	})
}

// Not parallel: it gives the shared nodes a default target.
func TestAForceOverwritesAChangeMadeOnTheOtherServer(t *testing.T) {
	other := harness.Start(t)
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		user := harness.Name("user")
		resetPassword(t, other.Client, user, "set over there")
		pairUp(t, d.Nodes[0], other, user)
		task := wantTask(t, d.Client, resetPassword(t, d.Client, user, "set over here"), "conflict")
		passwordLogin(other.Client, user, "set over there").Want(t, harness.Success)
		wantTask(t, d.Client, retryTask(t, d.Client, task, true), "COMMITTED")
		passwordLogin(other.Client, user, "set over here").Want(t, harness.Success)
	})
}

func TestADeltaIsCheckedForSignatureThenAgeThenUser(t *testing.T) {
	t.Parallel()
	d, user := harness.Shared(t, harness.SQLite), harness.Name("user")
	source := addSource(t, d.Client, user, user)
	send := func(name, secret string, age time.Duration, user string) harness.Reply {
		body := fmt.Sprintf(`{"userId": %q, "oldHash": "", "newHash": %q, "timestamp": 1, "operator": "user", "later": [1]}`, user, sha256Hash("A"))
		header, client := http.Header{}, d.As("")
		if err := signing.Sign(header, secret, "m1", time.Now().Add(-age), []byte(body)); err != nil {
			t.Fatal(err)
		}
		for name := range header {
			client = client.With(name, header.Get(name))
		}
		return client.Post("/v1/deltas/"+name, body)
	}
	d.Post("/v1/deltas/"+source.Name, "{}").Want(t, problem.BadSignature)
	send("unknown", source.Secret, time.Hour, "stranger").Want(t, problem.BadSignature)
	send(source.Name, signing.NewSecret(), time.Hour, "stranger").Want(t, problem.BadSignature)
	send(source.Name, source.Secret, time.Hour, "stranger").Want(t, problem.StaleTimestamp)
	send(source.Name, source.Secret, 0, "stranger").Want(t, problem.Forbidden)
	for range 2 {
		if got := harness.OK[wire.DeltaApplied](t, send(source.Name, source.Secret, 0, user)); got != (wire.DeltaApplied{Status: wire.Committed, Version: 1}) {
			t.Errorf("got %+v", got)
		}
	}
}
