package password_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

var till = wire.Source{Name: "till", Users: []string{"a*"}}

// plain is a delta without history, made now.
func plain(from, to string) wire.Delta {
	return wire.Delta{UserID: user, OldHash: new(sha(from)), NewHash: sha(to), Timestamp: time.Now().Unix(), Operator: "user"}
}

func chained(id, to string, ancestors ...string) wire.Delta {
	delta := plain("unknown", to)
	delta.DeltaID, delta.Ancestors = id, append([]string{}, ancestors...)
	return delta
}

func (n *node) receive(messageID string, delta wire.Delta, want problem.Code) {
	n.t.Helper()
	_, err := n.Receive(n.t.Context(), till, messageID, delta)
	wantCode(n.t, err, want)
}

func (n *node) expectPassword(password string, version int64) {
	n.t.Helper()
	if err, got := n.login(password), n.status().Version; err != nil || got != version {
		n.t.Fatalf("%q at version %d: %v, want version %d", password, got, err, version)
	}
}

func TestAPlainDeltaMustBuildOnTheCurrentHashAndTime(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.receive("m1", plain("none", "A"), "")
		replayed := plain("A", "B")
		n.receive("m2", replayed, "")
		time.Sleep(time.Second)
		n.receive("m3", plain("B", "A"), "")

		n.receive("m2", replayed, "")
		n.receive("m2", plain("A", "C"), problem.Diverged)
		n.receive("m4", replayed, problem.OldHashMismatch)
		n.receive("m4", plain("B", "C"), problem.OldHashMismatch)
		time.Sleep(25 * time.Hour)
		n.receive("m2", replayed, "") // The receipt has gone, and the chain remembers.
		n.expectPassword("A", 3)

		n.receive("m4", plain("B", "A"), "")
		n.expectPassword("A", 4)
	})
}

func TestAChainedDeltaAppliesOnlyAsAFastForward(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.receive("m1", chained("d1", "A"), "")
		n.receive("m3", chained("d3", "C", "d2", "d1"), "")
		n.receive("m2", chained("d2", "B", "d1"), "")
		n.receive("m4", chained("d3", "other", "d2", "d1"), problem.Diverged)
		n.expectPassword("C", 2)

		for _, allowForce := range []bool{false, true} {
			_, err := n.Receive(t.Context(), wire.Source{Name: "peer", Users: []string{"*"}, AllowForce: allowForce}, "m5", chained("x3", "X", "d2", "d1"))
			refusal, _ := errors.AsType[*problem.Error](err)
			want := map[bool]string{false: " []", true: "d3 [d2 d1]"}[allowForce]
			if wantCode(t, err, problem.Diverged); fmt.Sprint(refusal.CurrentDeltaID, " ", refusal.Ancestors) != want {
				t.Errorf("allowForce %v: got %+v", allowForce, refusal)
			}
		}
	})
}

func TestPlainDeltasThatARelayOvertookChangeNothing(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.receive("m1", plain("none", "A"), "")
		n.receive("relay", chained("m3", "A", "m2", "m1"), "")
		n.receive("m2", plain("A", "B"), "") // Its oldHash fits, and only the chain knows better.
		n.expectPassword("A", 2)
		n.receive("m3", plain("B", "A"), "")
		n.expectPassword("A", 2)
	})
}

func TestABadDeltaCreatesNoUser(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		outsider := plain("A", "B")
		outsider.UserID = "bob"
		n.receive("m1", outsider, problem.Forbidden)
		for _, spoil := range []func(*wire.Delta){
			func(d *wire.Delta) { d.OldHash = nil },
			func(d *wire.Delta) { d.NewHash = "a password in clear" },
			func(d *wire.Delta) { d.NewHash = "$argon2id$v=19$m=4194304,t=1,p=1$c2FsdHNhbHQ$aGFzaGhhc2hoYXNoaGFzaA" },
			func(d *wire.Delta) { d.Timestamp += 301 },
			func(d *wire.Delta) { d.Timestamp = 0 },
			func(d *wire.Delta) { d.Operator = "" },
			func(d *wire.Delta) { d.Ancestors = []string{"m1"} },
			func(d *wire.Delta) { d.Ancestors = make([]string, 65) },
		} {
			delta := plain("A", "B")
			spoil(&delta)
			n.receive("m1", delta, problem.InvalidRequest)
		}
		_, err := n.Status(t.Context(), fixture.Caller, wire.UserRequest{UserID: user})
		wantCode(t, err, problem.NotFound)
	})
}

func TestADeltaDoesNotBringBackADeletedUser(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.receive("m1", plain("none", "A"), "")
		_, err := n.Delete(t.Context(), fixture.Caller, wire.UserRequest{UserID: user})
		require.NoError(t, err)
		n.receive("m1", plain("none", "A"), "")
		n.receive("m2", plain("A", "B"), problem.InvalidState)
		wantCode(t, n.login("A"), problem.Mismatch)
	})
}

func TestAHashGoesOnOnlyToTargetsThatCanHoldIt(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		cache, directory, sender := n.addCache("cache"), n.addDirectory("directory"), n.addPeer("till", newNode(t), "server")
		n.receive("m1", plain("none", "A"), "")
		task := n.expect(n.runWorker(*n.status().Task), "needs_plaintext")
		if cache.held.Fingerprint != cacheMark("A") || directory.attempts != 0 || len(sender.sent) != 0 || len(task.Deliveries) != 2 {
			t.Errorf("the cache holds %+v after %+v", cache.held, task)
		}
	})
}

func TestNodesThatImportedTheSameHashAgree(t *testing.T) {
	simulate(t, func(t *testing.T, terminal *node) {
		server := newNode(t)
		link := terminal.addPeer("server", server, "terminal")
		for _, n := range []*node{terminal, server} {
			for _, want := range []problem.Code{"", problem.Exists} {
				_, err := n.Import(t.Context(), fixture.Caller, wire.ImportPasswordRequest{UserID: user, Hash: sha("imported")})
				wantCode(t, err, want)
			}
		}
		terminal.sync("password 2")
		terminal.sync("password 3")
		server.expectPassword("password 3", 3)
		if *link.sent[0].OldHash != sha("imported") || *link.sent[1].OldHash != link.sent[0].NewHash {
			t.Errorf("sent %+v", link.sent)
		}
	})
}

func TestAForceJoinsAPairThatHasDiverged(t *testing.T) {
	simulate(t, func(t *testing.T, a *node) {
		b := newNode(t)
		a.addPeer("b", b, "a")
		b.addPeer("a", a, "b")
		cache := a.addCache("cache")
		a.sync("password 1")
		onA, onB := a.reset("password of a"), b.reset("password of b")
		a.expect(a.runWorker(onA), "conflict")
		b.expect(b.runWorker(onB), "conflict")

		forced := a.expect(a.runWorker(a.retry(onA, true)), "COMMITTED")
		a.expect(onA, "superseded")
		b.expect(onB, "superseded")
		b.expectPassword("password of a", 3)
		if forced.TaskID == onA.TaskID || cache.writes != 2 {
			t.Errorf("%d writes to the target that had confirmed, by %+v", cache.writes, forced)
		}
		b.sync("password 4")
		a.expectPassword("password 4", 4)
	})
}

// overtaken runs a rival once, between a read of one record and the next of a partition.
type overtaken struct {
	store.Store
	rival func()
}

func (o *overtaken) List(ctx context.Context, span store.Span) ([]store.Record, error) {
	once(&o.rival)
	return o.Store.List(ctx, span)
}

func TestAForceDoesNotLendItsResultsToALaterChange(t *testing.T) {
	simulate(t, func(t *testing.T, a *node) {
		b := newNode(t)
		a.addPeer("b", b, "a")
		cache := a.addCache("cache")
		b.reset("password of b")
		failed := a.expect(a.runWorker(a.reset("password of a")), "conflict")

		var later wire.Task
		a.DB.Store = &overtaken{Store: a.DB.Store, rival: func() { later = a.reset("a later password") }}
		_, err := a.Delivery.Retry(t.Context(), fixture.Caller, failed.TaskID, wire.RetryRequest{Force: true})
		wantCode(t, err, problem.InvalidState)
		a.expect(a.runWorker(later), "conflict")
		if cache.writes != 2 {
			t.Errorf("the cache had %d writes, for two passwords", cache.writes)
		}
	})
}

func TestNodesOver64ChangesApartConflictUntilAForce(t *testing.T) {
	for changes, want := range map[int]string{64: "COMMITTED", 65: "conflict"} {
		simulate(t, func(t *testing.T, terminal *node) {
			server := newNode(t)
			terminal.addPeer("server", server, "terminal")
			task := terminal.sync("password 0")
			for i := range changes {
				task = terminal.reset(fmt.Sprint("password ", i+1))
			}
			if terminal.expect(terminal.runWorker(task), want).Open {
				terminal.runWorker(terminal.retry(task, true))
			}
			server.expectPassword(fmt.Sprint("password ", changes), terminal.status().Version)
			if history := terminal.status().History; len(history) != 20 {
				t.Errorf("%d changes in the history", len(history))
			}
		})
	}
}

func TestOnlyAWebhookIsSkippedForHavingTheSourcesName(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		cache := n.addCache(till.Name)
		n.receive("m1", plain("none", "A"), "")
		if n.expect(n.runWorker(*n.status().Task), "COMMITTED"); cache.held.Fingerprint != cacheMark("A") {
			t.Errorf("the cache holds %+v", cache.held)
		}
	})
	simulate(t, func(t *testing.T, n *node) {
		n.addDirectory(till.Name)
		n.receive("m1", plain("none", "A"), "")
		n.expect(n.runWorker(*n.status().Task), "needs_plaintext")
	})
}
