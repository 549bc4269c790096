package bench

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	clients     = 64
	refreshPath = "/v1/tokens/refresh"
	verifyPath  = "/v1/tokens/verify"
)

// issue returns the body of a verify of a new value.
func issue(c *caller, subject, options string) (string, error) {
	token, err := callJSON[wire.Token](c, http.MethodPost, refreshPath, "", `{"subject":"`+subject+`"`+options+`}`)
	return verifyBody(subject, token.Value), err
}

func verifyBody(subject, value string) string {
	return `{"subject":"` + subject + `","value":"` + value + `"}`
}

func issueAndVerify(c *caller, subject string) error {
	body, err := issue(c, subject, "")
	if err != nil {
		return err
	}
	return c.post(verifyPath, body)
}

// pairs is a turn of issues and verifies.
func pairs(b *testing.B, s endpoint) func() trial {
	return func() trial {
		return drive(b, s, clients, *turnLength, func(c *caller) error { return issueAndVerify(c, rand.Text()) })
	}
}

func BenchmarkPairs(b *testing.B) {
	got := alternate(
		pairs(b, serverOf(harness.Start(b))),
		pairs(b, serverOf(release1(b))),
		pairs(b, baseline(b, "floor", filepath.Join(testenv.Dir(b), "floor.db"))),
		pairs(b, baseline(b, "redis", testenv.StartRedis(b, "--appendonly", "yes", "--appendfsync", "always").Address())),
		pairs(b, baseline(b, "redis", testenv.StartRedis(b).Address())),
	)
	heading(b, "Issue-and-verify pairs a second, 64 clients, a new subject each")
	for i, name := range []string{"Lockstep on SQLite", "release 1", "floor", "Redis, appendfsync always", "Redis, no persistence"} {
		show(name, rates(got[i]))
	}
	showAtLeast("Lockstep / release 1", rates(got[0]).over(rates(got[1])), 1.4)
	showAtLeast("Lockstep / floor", rates(got[0]).over(rates(got[2])), 0.75)
	showAtLeast("Lockstep / durable Redis", rates(got[0]).over(rates(got[3])), 1)
	show("Lockstep / Redis without persistence", rates(got[0]).over(rates(got[4])))
}

func BenchmarkPostgresPairs(b *testing.B) {
	server := testenv.StartPostgres(b, "fsync=on")
	got := alternate(pairs(b, serverOf(harness.Start(b, "--store", server.Database(b)))), pairs(b, serverOf(release1(b, "--store", server.Database(b)))))
	heading(b, "Issue-and-verify pairs a second on PostgreSQL, 64 clients, a new subject each")
	show("Lockstep", rates(got[0]))
	show("release 1", rates(got[1]))
	showAtLeast("Lockstep / release 1", rates(got[0]).over(rates(got[1])), 1.5)
}

func BenchmarkRotatingVerify(b *testing.B) {
	issueAll := func(s endpoint) []string {
		setup, bodies := s.dial(b, 0), make([]string, 10_000)
		defer setup.conn.Close()
		for i := range bodies {
			var err error
			bodies[i], err = issue(setup, rand.Text(), `,"kind":"rotating"`)
			require.NoError(b, err)
		}
		return bodies
	}
	verifies := func(s endpoint, bodies []string) func() trial {
		return func() trial {
			return drive(b, s, clients, *turnLength, func(c *caller) error { return c.post(verifyPath, bodies[mathrand.N(len(bodies))]) })
		}
	}
	ours, old := serverOf(harness.Start(b)), serverOf(release1(b))
	bodies := issueAll(ours)
	got := alternate(verifies(ours, bodies), verifies(old, issueAll(old)), verifies(baseline(b, "empty"), bodies))
	heading(b, "Verifies of a rotating token a second, 64 clients, 10,000 tokens")
	for i, name := range []string{"Lockstep on SQLite", "release 1", "empty handler"} {
		show(name, rates(got[i]))
	}
	showAtLeast("Lockstep / release 1", rates(got[0]).over(rates(got[1])), 1.5)
	showAtLeast("Lockstep / empty handler", rates(got[0]).over(rates(got[2])), 0.6)
}

func BenchmarkHotToken(b *testing.B) {
	for _, store := range []struct{ name, url string }{{"SQLite", ""}, {"PostgreSQL", testenv.StartPostgres(b, "fsync=on").Database(b)}} {
		s := serverOf(harness.Start(b, "--store", store.url))
		got := alternate(func() [2]trial { return contend(b, s, 1) }, func() [2]trial { return contend(b, s, 50) })
		heading(b, "50 refreshers and 50 verifiers on "+store.name+"; a refusal would fail the run")
		for role, name := range []string{"refresh", "verify"} {
			p99 := func(trials [2]trial) float64 { return trials[role].latencies.ms(0.99) }
			show(name+" p99 on one token, ms", figure(got[0], p99))
			show(name+" p99 on 50 tokens, ms", figure(got[1], p99))
			showAtMost(name+" p99, hot / spread", figure(got[0], p99).over(figure(got[1], p99)), 3)
			// A starved caller adds too few samples to move a p99.
			slowest, rate := func(trials [2]trial) float64 { return trials[role].latencies.ms(1) }, func(trials [2]trial) float64 { return trials[role].rate }
			show("slowest "+name+" on one token, ms", figure(got[0], slowest))
			show(name+" rate, hot / spread", figure(got[0], rate).over(figure(got[1], rate)))
		}
	}
}

// contend returns the results of the refreshers, and of verifiers that send the latest value they know.
func contend(b *testing.B, s endpoint, tokens int) (trials [2]trial) {
	latest, prefix := make([]atomic.Pointer[string], tokens), rand.Text()
	refresh := func(c *caller) error {
		body, err := issue(c, fmt.Sprint(prefix, c.id%tokens), `,"kind":"rotating"`)
		latest[c.id%tokens].Store(&body)
		return err
	}
	drive(b, s, tokens, 0, refresh)
	wait := inBackground(func() { trials[0] = drive(b, s, 50, *turnLength, refresh) })
	trials[1] = drive(b, s, 50, *turnLength, func(c *caller) error { return c.post(verifyPath, *latest[c.id%tokens].Load()) })
	wait()
	return trials
}

func inBackground(work func()) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return func() { <-done }
}
