// Package clock keeps a wrong system clock from expiring or deleting what is
// still live. It measures elapsed time on the monotonic clock, which nobody sets.
package clock

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	// MaxSkew is how far the system clock may be from the store's, or jump, and still be trusted.
	MaxSkew = 10 * time.Second

	// readTimeout bounds a reading's round trip, and so its error.
	readTimeout = 5 * time.Second
	// firstReadAttempts lets a start survive a brief stall of the store.
	firstReadAttempts = 4
)

// Source is a store with a clock of its own.
type Source interface {
	// Time returns a range that the store's clock was in at some moment of the call.
	Time(ctx context.Context) (earliest, latest time.Time, err error)
}

// Guard compares the system clock with the store's. It carries the last reading forward,
// so it notices a jump at once, even while the store is slow or down.
type Guard struct {
	source Source
	wall   func() time.Time
	last   atomic.Pointer[reading]
}

// reading is the range that the store's clock was in, at a monotonic moment.
type reading struct{ earliest, latest, at time.Time }

func (r reading) carriedTo(moment time.Time) reading {
	elapsed := moment.Sub(r.at)
	return reading{r.earliest.Add(elapsed), r.latest.Add(elapsed), moment}
}

// NewGuard takes the first reading. wall is the system clock.
func NewGuard(ctx context.Context, source Source, wall func() time.Time) (*Guard, error) {
	g := &Guard{source: source, wall: wall}
	for attempt := 1; ; attempt++ {
		err := g.Refresh(ctx)
		if err == nil {
			return g, nil
		}
		if attempt == firstReadAttempts || !errors.Is(err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("read the store's clock: %w", err)
		}
	}
}

// Refresh reads the store's clock again. If that fails, the last reading stands.
func (g *Guard) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	began := time.Now()
	earliest, latest, err := g.source.Time(ctx)
	if err != nil {
		return err
	}
	ended := time.Now()
	took := ended.Sub(began)
	if took > readTimeout { // This process was paused.
		return context.DeadlineExceeded
	}
	next := reading{earliest.Round(0), latest.Round(0).Add(took), ended}
	// Intersect the two ranges if they overlap, so that a slow reading doesn't widen a precise one.
	if last := g.last.Load(); last != nil {
		both := last.carriedTo(ended)
		if next.earliest.After(both.earliest) {
			both.earliest = next.earliest
		}
		if next.latest.Before(both.latest) {
			both.latest = next.latest
		}
		if !both.latest.Before(both.earliest) {
			next = both
		}
	}
	g.last.Store(&next)
	return nil
}

// Check returns an "unavailable" refusal if the system clock is certainly more than MaxSkew off.
func (g *Guard) Check() error {
	_, skew := g.compare()
	if skew.Abs() <= MaxSkew {
		return nil
	}
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	return problem.New(problem.Unavailable, "this machine's clock is %s %s the store's, and the limit is %s; set whichever is wrong",
		skew.Abs().Round(100*time.Millisecond), direction, MaxSkew).After(time.Second)
}

// Now is the system's time, or the store's while Check refuses. So work that is under
// way when the clock jumps finishes with the right time.
func (g *Guard) Now() time.Time {
	wall, skew := g.compare()
	if skew.Abs() <= MaxSkew {
		return wall
	}
	return g.StoreTime()
}

// StoreTime is a time that the store's clock has reached.
func (g *Guard) StoreTime() time.Time { return g.last.Load().carriedTo(time.Now()).earliest }

// compare returns the system's time, and the least that it can be off by.
func (g *Guard) compare() (wall time.Time, skew time.Duration) {
	// The order of the reads keeps a pause between them from looking like skew.
	last := g.last.Load()
	earliest := last.carriedTo(time.Now()).earliest
	wall = g.wall().Round(0)
	if wall.Before(earliest) {
		return wall, wall.Sub(earliest)
	}
	return wall, max(wall.Sub(last.carriedTo(time.Now()).latest), 0)
}

// JumpDelay is how long the system clock must run evenly before Steady trusts a jump forward.
const JumpDelay = time.Hour

// Steady is the purge's clock when the store has none of its own. It never gets ahead of
// the system clock, and follows a jump forward only after JumpDelay. Until then it counts
// on from where it was. It is not safe for concurrent use.
type Steady struct {
	wall func() time.Time
	// trusted and seen are its own time and the system's at the last call of Now.
	trusted, seen time.Time
	// lookedAt and evenSince are monotonic.
	lookedAt, evenSince time.Time
}

// NewSteady resumes from the last time that an earlier process trusted, or zero if none
// is known. Time spent stopped can't be told from a jump, and counts as one.
func NewSteady(trusted time.Time, wall func() time.Time) *Steady {
	now := time.Now()
	return &Steady{wall: wall, trusted: trusted.Round(0), seen: wall().Round(0), lookedAt: now, evenSince: now}
}

// Now returns the trusted time, and how far the system clock has jumped since the last
// call, which is zero within MaxSkew.
func (s *Steady) Now() (trusted time.Time, jump time.Duration) {
	now, wall := time.Now(), s.wall().Round(0)
	elapsed := now.Sub(s.lookedAt)
	if off := wall.Sub(s.seen.Add(elapsed)); off.Abs() > MaxSkew {
		jump, s.evenSince = off, now
	}
	s.trusted, s.seen, s.lookedAt = s.trusted.Add(elapsed), wall, now
	if wall.Sub(s.trusted) <= MaxSkew || now.Sub(s.evenSince) >= JumpDelay {
		s.trusted = wall
	}
	return s.trusted, jump
}
