package password_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// receiver is a webhook written as the docs say: it keeps the highest version,
// and confirms every message.
type receiver struct {
	target.Target
	version int64
	hash    string
}

func (r *receiver) Deliver(_ context.Context, delivery target.Delivery) error {
	if delivery.Delta.Version > r.version {
		r.version, r.hash = delivery.Delta.Version, delivery.Delta.NewHash
	}
	return nil
}

// pairWithReceiver returns a second node, and a receiver of both. It takes a format
// that only the node which sees the password can make, so no relay covers up a drop.
func pairWithReceiver(a *node) (b *node, toB *peer, r *receiver) {
	b, r = newNode(a.t), &receiver{}
	toB = a.addPeer("b", b, "a")
	b.addPeer("a", a, "b")
	for _, n := range []*node{a, b} {
		n.addTarget("app", wire.TargetSettings{Type: wire.TargetWebhook, URL: "http://127.0.0.1:1", HashFormat: string(verifier.SHA256)}, r)
	}
	return b, toB, r
}

func (r *receiver) expect(t *testing.T, password string) {
	t.Helper()
	if r.hash != sha(password) {
		t.Fatalf("at version %d, the receiver does not hold %q", r.version, password)
	}
}

func TestAReceiverOfBothNodesOfAPairEndsOnTheNewest(t *testing.T) {
	simulate(t, func(t *testing.T, a *node) {
		b, toB, r := pairWithReceiver(a)
		toB.fault = errDown
		for i := range 3 {
			a.attempt(a.reset(fmt.Sprint("missed by b ", i)))
		}
		toB.fault = nil
		a.sync("changed on a")
		b.expectPassword("changed on a", 4)
		b.sync("changed on b")
		r.expect(t, "changed on b")
		a.expectPassword("changed on b", 5)
	})
}

func TestAForceOutranksBothHistories(t *testing.T) {
	simulate(t, func(t *testing.T, a *node) {
		b, _, r := pairWithReceiver(a)
		onA := a.reset("password of a")
		for i := range 5 {
			b.expect(b.runWorker(b.reset(fmt.Sprint("password of b ", i))), "conflict")
		}
		a.expect(a.runWorker(onA), "conflict")
		r.expect(t, "password of b 4")

		a.expect(a.runWorker(a.retry(onA, true)), "COMMITTED")
		r.expect(t, "password of a")
		a.expectPassword("password of a", 6)
		b.expectPassword("password of a", 6)
	})
}

func TestANodeLearnsThatItsPeerCountsHigher(t *testing.T) {
	simulate(t, func(t *testing.T, a *node) {
		b := newNode(t)
		a.addPeer("b", b, "a")
		load := func(n *node) {
			_, err := n.Import(t.Context(), fixture.Caller, wire.ImportPasswordRequest{UserID: user, Hash: sha("imported")})
			require.NoError(t, err)
		}
		for range 3 {
			load(b)
			_, err := b.Delete(t.Context(), fixture.Caller, wire.UserRequest{UserID: user})
			require.NoError(t, err)
		}
		load(a)
		load(b)
		a.sync("password 2")
		b.expectPassword("password 2", 5)
		a.sync("password 3")
		a.expectPassword("password 3", 6)
		b.expectPassword("password 3", 6)
	})
}

func TestAChangeKeepsItsVersionOnANodeThatWasBehind(t *testing.T) {
	simulate(t, func(t *testing.T, a *node) {
		b := newNode(t)
		a.addPeer("b", b, "a")
		deltas := []wire.Delta{chained("d1", "A"), chained("d2", "B", "d1"), chained("d3", "C", "d2", "d1")}
		for _, delta := range deltas {
			b.receive(delta.DeltaID, delta, "")
		}
		for _, delta := range deltas {
			a.receive(delta.DeltaID, delta, "")
			a.expect(a.runWorker(*a.status().Task), "COMMITTED")
		}
		a.expectPassword("C", 3)
	})
}

func TestAKnownChangeWithAHigherVersionRaisesTheNext(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		delta := chained("d1", "A")
		n.receive("m1", delta, "")
		delta.Version = 9
		n.receive("m2", delta, "")
		n.expectPassword("A", 1)
		if task := n.reset("password 2"); task.Version != 10 {
			t.Errorf("got version %d", task.Version)
		}
	})
}

func TestATimestampIsNotTakenForAVersion(t *testing.T) {
	for _, version := range []func() int64{func() int64 { return time.Now().Unix() }, func() int64 { return 1<<63 - 1 }} {
		simulate(t, func(t *testing.T, n *node) {
			delta := chained("d1", "A")
			delta.Version = version()
			n.receive("m1", delta, "")
			n.receive("m2", delta, "")
			n.reset("password 2")
			n.expectPassword("password 2", 2)
		})
	}
}
