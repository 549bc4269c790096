package clock

import "time"

// LeapHold is how long the system clock must run evenly before Steady believes a leap forward.
const LeapHold = time.Hour

// Steady is a time to delete by when there is no second clock to ask. It never
// gets ahead of the system clock, and follows a leap forward only after LeapHold.
// Until then it counts on from where it was. It is not safe for concurrent use.
type Steady struct {
	wall func() time.Time
	// trusted and seen are its own time and the system's at the last look.
	trusted, seen time.Time
	// lookedAt and evenSince are monotonic.
	lookedAt, evenSince time.Time
}

// NewSteady resumes from the last time that an earlier process trusted, or zero if
// none is known. Time spent stopped can't be told from a leap, and counts as one.
func NewSteady(trusted time.Time, wall func() time.Time) *Steady {
	now := time.Now()
	return &Steady{wall: wall, trusted: trusted.Round(0), seen: wall().Round(0), lookedAt: now, evenSince: now}
}

// Now returns the trusted time, and how far the system clock has leapt since the
// last call, which is zero within MaxSkew.
func (s *Steady) Now() (trusted time.Time, leap time.Duration) {
	now, wall := time.Now(), s.wall().Round(0)
	elapsed := now.Sub(s.lookedAt)
	if off := wall.Sub(s.seen.Add(elapsed)); off.Abs() > MaxSkew {
		leap, s.evenSince = off, now
	}
	s.trusted, s.seen, s.lookedAt = s.trusted.Add(elapsed), wall, now
	if wall.Sub(s.trusted) <= MaxSkew || now.Sub(s.evenSince) >= LeapHold {
		s.trusted = wall
	}
	return s.trusted, leap
}
