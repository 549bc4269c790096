package clock

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const year = 365 * 24 * time.Hour

// machine is a system clock that a test can set, beside a store whose clock is right.
type machine struct {
	off time.Duration
	// there and back are the two legs of a call to the store.
	there, back time.Duration
}

func (m *machine) now() time.Time { return time.Now().Add(m.off) }

func (m *machine) Time(ctx context.Context) (earliest, latest time.Time, err error) {
	read := time.Now().Add(m.there)
	select {
	case <-time.After(m.there + m.back):
		return read, read, nil
	case <-ctx.Done():
		return earliest, latest, ctx.Err()
	}
}

func (m *machine) guard(t *testing.T) *Guard {
	t.Helper()
	g, err := NewGuard(t.Context(), m, m.now)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// wantVerdict checks the words of a refusal; "" is for none.
func wantVerdict(t *testing.T, g *Guard, words string) {
	t.Helper()
	err := g.Check()
	refusal, _ := errors.AsType[*problem.Error](err)
	if words == "" && err != nil || words != "" && (refusal == nil || refusal.Code != problem.Unavailable || !strings.Contains(refusal.Detail, words)) {
		t.Errorf("want %q, got %v", words, err)
	}
}

func TestSkewIsSeenAtTheStartAndAtOnceAfterAJump(t *testing.T) {
	for off, words := range map[time.Duration]string{
		0: "", MaxSkew: "", -MaxSkew: "", 11 * time.Second: "clock is 11s ahead", -11 * time.Second: "clock is 11s behind", year: "8760h0m0s ahead",
	} {
		synctest.Test(t, func(t *testing.T) {
			m := &machine{off: off}
			g := m.guard(t)
			wantVerdict(t, g, words)
			m.off = 0
			wantVerdict(t, g, "")
			time.Sleep(time.Hour)
			m.off = off
			wantVerdict(t, g, words)

			want := m.now()
			if words != "" {
				want = time.Now()
			}
			if !g.Now().Equal(want) {
				t.Errorf("at a skew of %s the time is %s, want %s", off, g.Now(), want)
			}
		})
	}
}

func TestASlowOrFrozenStoreIsNotSkew(t *testing.T) {
	for _, slow := range []machine{{there: 4 * time.Second}, {back: 4 * time.Second}, {there: 27 * time.Second}, {back: 27 * time.Second}} {
		for off, words := range map[time.Duration]string{9 * time.Second: "", -9 * time.Second: "", 12 * time.Second: "ahead", -12 * time.Second: "behind"} {
			synctest.Test(t, func(t *testing.T) {
				m := &machine{off: off}
				g := m.guard(t)
				m.there, m.back = slow.there, slow.back
				for range 10 {
					_ = g.Refresh(t.Context())
					wantVerdict(t, g, words)
				}
				if words == "" && m.there+m.back < readTimeout {
					wantVerdict(t, m.guard(t), "")
				}
			})
		}
	}
}

func TestAStartNeedsAReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{there: time.Hour}
		if _, err := NewGuard(t.Context(), m, m.now); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheGuardFollowsTheStoresClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, storeClock := &machine{}, &settable{off: -time.Minute}
		g, err := NewGuard(t.Context(), storeClock, m.now)
		wantVerdict(t, g, "1m0s ahead")
		storeClock.off = 0
		if err := errors.Join(err, g.Refresh(t.Context())); err != nil {
			t.Fatal(err)
		}
		wantVerdict(t, g, "")
	})
}

type settable struct{ off time.Duration }

func (s *settable) Time(context.Context) (earliest, latest time.Time, err error) {
	return time.Now().Add(s.off), time.Now().Add(s.off), nil
}

// run looks at s each minute for a while, and wants it this far from the true time throughout.
func run(t *testing.T, s *Steady, length, want time.Duration) (last time.Time) {
	t.Helper()
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Minute) {
		if last, _ = s.Now(); time.Until(last) != want {
			t.Fatalf("with %s to go it is off by %s, want %s", time.Until(end), time.Until(last), want)
		}
	}
	return last
}

func TestSteadyTrustsAJumpForwardAfterAnEvenHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{}
		s := NewSteady(time.Now(), m.now)
		run(t, s, 2*time.Hour, 0)
		m.off = year
		if _, jump := s.Now(); jump != year {
			t.Errorf("the jump is %s", jump)
		}
		run(t, s, JumpDelay/2, 0)
		m.off = 2 * year // The hour begins again.
		run(t, s, JumpDelay, 0)
		run(t, s, time.Hour, 2*year)
		m.off = -year
		run(t, s, time.Minute, -year)
	})
}

func TestRestartsDoNotMakeSteadyTrustAJump(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, saved := &machine{off: year}, time.Now()
		for restarts := range 5 { // Each loses the minute since the last look.
			saved = run(t, NewSteady(saved, m.now), JumpDelay/2, -time.Duration(restarts)*time.Minute)
		}
		s := NewSteady(time.Time{}, m.now)
		if trusted, _ := s.Now(); !trusted.IsZero() {
			t.Errorf("with nothing saved it trusts %s", trusted)
		}
		time.Sleep(JumpDelay)
		run(t, s, time.Minute, year)
	})
}
