package bench

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/token"
)

var soak = flag.Duration("soak", 10*time.Minute, "length of the soak")

// population is a SQLite folder full of rotating tokens.
type population struct {
	data   string
	state  *server.State
	bodies []string
}

func populate(b *testing.B, records int) population {
	p := population{data: testenv.Dir(b), bodies: make([]string, records)}
	var err error
	p.state, err = server.Location{Data: p.data}.OpenOrCreate(b.Context())
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, p.state.Close()) })
	var group errgroup.Group
	group.SetLimit(512)
	for i := range records {
		group.Go(func() error {
			subject := fmt.Sprint("subject", i)
			issued, err := token.Service{DB: p.state.DB}.Refresh(b.Context(), fixture.Caller, wire.RefreshRequest{Subject: subject, Kind: new(wire.KindRotating), TTLSeconds: new(86400)})
			p.bodies[i] = verifyBody(subject, issued.Value)
			return err
		})
	}
	require.NoError(b, group.Wait())
	return p
}

func (p population) verify(c *caller) error {
	return c.post(verifyPath, p.bodies[rand.N(len(p.bodies))])
}

func BenchmarkScale(b *testing.B) {
	small, large := populate(b, 100_000), populate(b, 1_000_000)
	smallNode, largeNode := harness.Launch(b, harness.Config{Data: small.data}).Await(b), harness.Launch(b, harness.Config{Data: large.data}).Await(b)
	got := alternate(
		func() trial { return drive(b, serverOf(smallNode), clients, *turnLength, small.verify) },
		func() trial { return drive(b, serverOf(largeNode), clients, *turnLength, large.verify) },
		func() trial { return drive(b, serverOf(smallNode), 1, *turnLength/4, small.verify) },
		func() trial { return drive(b, serverOf(largeNode), 1, *turnLength/4, large.verify) },
	)
	// With one client, no time in a queue pulls the ratio towards 1.
	for i, callers := range []string{"64 clients", "one client"} {
		among100k, among1M := quantiles(got[2*i], 0.99), quantiles(got[2*i+1], 0.99)
		heading(b, "Verifies of any one of the records on SQLite, "+callers)
		show("p99 among 100,000, ms", among100k)
		show("p99 among 1,000,000, ms", among1M)
		showAtMost("1,000,000 / 100,000", among1M.over(among100k), 1.5)
	}
	smallNode.Stop(b)
	largeNode.Stop(b)

	heading(b, "One sweep, ms")
	for _, overdue := range []int{0, 100, 1000} {
		sweeps := alternate(func() float64 { return small.sweep(b, overdue) }, func() float64 { return large.sweep(b, overdue) })
		show(fmt.Sprintf("%d overdue tasks among 100,000 records", overdue), sweeps[0])
		show(fmt.Sprintf("%d overdue tasks among 1,000,000 records", overdue), sweeps[1])
		showAtMost("1,000,000 / 100,000", series(sweeps[1]).over(sweeps[0]), 1.5)
	}
}

// sweep times a sweep that finds tasks whose messages were lost a minute ago, and then cancels them.
func (p population) sweep(b *testing.B, overdue int) float64 {
	db, ctx := *p.state.DB, b.Context()
	sent := new(sentMessages)
	sync := fixture.Passwords(&db, nil, sent, metrics.Discard{})
	unused := harness.Webhook("http://127.0.0.1/never-called", signing.NewSecret())
	unused.Default = true
	_, err := target.Registry{DB: &db}.Put(ctx, "unused", unused)
	require.NoError(b, err)
	db.Clock = func() time.Time { return time.Now().Add(-time.Minute) }
	for range overdue {
		user := harness.Name("user")
		delta := wire.Delta{UserID: user, OldHash: new(""), NewHash: fmt.Sprintf("sha256:%064d", 0), Timestamp: 1, Operator: "user"}
		_, err := sync.Receive(ctx, wire.Source{Name: "feed", Users: []string{"*"}}, user, delta)
		require.NoError(b, err)
		status, err := sync.Status(ctx, fixture.Caller, wire.UserRequest{UserID: user})
		require.NoError(b, err)
		defer func() {
			_, err := sync.Delivery.Cancel(ctx, fixture.Named("bench"), status.Task.TaskID)
			require.NoError(b, err)
		}()
	}
	db.Clock = nil
	sent.Store(0)
	began := time.Now()
	require.NoError(b, sync.Delivery.Sweep(ctx, nil))
	took := time.Since(began)
	if sent.Load() != int64(overdue) {
		b.Fatalf("the sweep sent %d messages for %d overdue tasks", sent.Load(), overdue)
	}
	return took.Seconds() * 1000
}

// sentMessages is a queue that counts messages and loses them.
type sentMessages struct{ atomic.Int64 }

func (s *sentMessages) Send(_ context.Context, messages ...queue.Message) error {
	s.Add(int64(len(messages)))
	return nil
}

func BenchmarkSoak(b *testing.B) {
	p, receiver := populate(b, 1_000_000), harness.Start(b)
	node := harness.Launch(b, harness.Config{Data: p.data}).Await(b)
	peer := harness.Webhook(receiver.URL+"/v1/deltas/peer", addSource(b, receiver, "peer"))
	peer.Default = true
	node.AddTarget(b, peer)
	secret := addSource(b, node, "feed")
	mix := func(c *caller) error {
		switch {
		case c.id < 4:
			return sendDelta(c, secret, harness.Name("user"))
		case c.id < clients/2:
			return issueAndVerify(c, harness.Name("subject"))
		}
		return p.verify(c)
	}
	const steps = 60
	var resident, rate series
	for range steps {
		rate = append(rate, drive(b, serverOf(node), clients, *soak/steps, mix).rate)
		resident = append(resident, mebibytes(b, node, "VmRSS"))
	}
	heading(b, fmt.Sprintf("%s of verifies, pairs and relayed changes, from 1,000,000 records", *soak))
	show("operations a second", rate)
	tenths := slices.Collect(slices.Chunk(resident, steps/10))
	show("resident MiB in the second tenth", tenths[1])
	show("resident MiB in the last tenth", tenths[9])
	showAtMost("last / second", series{tenths[9].median() / tenths[1].median()}, 1.1)
}
