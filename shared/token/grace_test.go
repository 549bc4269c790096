package token

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// span is what the contract says of one value: it must be accepted before
// surely, and must be refused from atMost on.
type span struct {
	value          string
	surely, atMost time.Time
}

// graceModel keeps every value, which the record must not.
type graceModel struct {
	record record
	now    time.Time
	spans  []span
}

func (m *graceModel) endAllWithin(grace time.Duration) {
	for i := range m.spans {
		s := &m.spans[i]
		s.surely, s.atMost = earlier(s.surely, m.now.Add(grace)), earlier(s.atMost, m.now.Add(grace+grace/4))
	}
}

func (m *graceModel) replaced() {
	m.endAllWithin(m.record.Options.grace())
	expiry := m.now.Add(m.record.Options.ttl())
	m.spans = append(m.spans, span{m.record.current().Value, expiry, expiry})
}

func (m *graceModel) act(t *rapid.T) {
	switch action := rapid.IntRange(0, 20).Draw(t, "action"); {
	case action < 9:
		scale := rapid.SampledFrom([]time.Duration{time.Millisecond, 250 * time.Millisecond, time.Second}).Draw(t, "scale")
		m.now = m.now.Add(scale * time.Duration(rapid.IntRange(1, 12).Draw(t, "wait")))
	case action < 17 || len(m.spans) == 0:
		o := options{Kind: wire.KindRotating}
		o.TTLSeconds = rapid.SampledFrom([]int{3600, 20, 2}).Draw(t, "ttl")
		o.GraceSeconds = rapid.SampledFrom([]int{10, 11, 9, 4, 1, 30, 3600, 0}).Draw(t, "grace")
		if err := m.record.refresh(refreshRequest{Options: o}, m.now); err != nil {
			t.Fatal(err)
		}
		m.replaced()
	case action < 20:
		if m.record.verify(Presented{Value: m.record.current().Value, Rotate: true}, m.now).next != nil {
			m.replaced()
		}
	default:
		m.record.revoke(m.now)
		m.endAllWithin(0)
	}
}

func (m *graceModel) check(t *rapid.T) {
	anyLive := false
	for i := range m.spans {
		s := &m.spans[i]
		live := m.record.verify(Presented{Value: s.value}, m.now).refusal == nil
		if live && !m.now.Before(s.atMost) || !live && m.now.Before(s.surely) {
			t.Fatalf("version %d: live is %v at %v; it should end from %v to %v", i+1, live, m.now, s.surely, s.atMost)
		}
		if !live {
			s.atMost = m.now // It must never come back.
		}
		anyLive = anyLive || live
	}
	if got := m.record.hasLiveValue(m.now); got != anyLive {
		t.Fatalf("hasLiveValue is %v", got)
	}
}

func TestGraceKeepsToTheContract(t *testing.T) {
	if chosen := flag.Lookup("rapid.seed").Value; chosen.String() == "0" { // -rapid.seed=N tries other histories.
		if err := chosen.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		m := graceModel{record: record{Seed: seed("fixed")}, now: start}
		for range 60 {
			m.act(t)
			m.check(t)
		}
	})
}

func TestCheckpointsStayFewAtAnyRate(t *testing.T) {
	most := func(refreshes int, gap time.Duration, grace func(i int) time.Duration) int {
		var g graces
		most := 0
		for i := range refreshes {
			g.replace(int64(i+1), grace(i), start.Add(time.Duration(i)*gap))
			most = max(most, len(g.Checkpoints))
		}
		return most
	}
	for _, gap := range []time.Duration{0, 7 * time.Millisecond, time.Second, 6001 * time.Millisecond} {
		if got := most(20_000, gap, func(int) time.Duration { return 30 * time.Second }); got > 7 {
			t.Errorf("a steady grace, every %v: %d checkpoints", gap, got)
		}
		if got := most(3600, gap, func(i int) time.Duration { return time.Duration(i+1) * time.Second }); got >= 60 {
			t.Errorf("a rising grace, every %v: %d checkpoints", gap, got)
		}
	}
}
