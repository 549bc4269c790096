// Package lockout bounds guesses at codes, authenticators and passwords.
package lockout

import (
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// DefaultMaxAttempts is how many wrong guesses in a row cause a lock.
const DefaultMaxAttempts = 5

const (
	firstLock   = 5 * time.Minute
	longestLock = 24 * time.Hour
	quietPeriod = 30 * 24 * time.Hour
	// endlessAfter failures in a row, only an operator can lift the lock.
	endlessAfter = 100
)

// State is a run of wrong guesses. The zero value has none, and assigning it is
// an unlock.
type State struct {
	// Failures counts the whole run; Strikes counts those since the last lock.
	Failures int `json:"failures,omitzero"`
	Strikes  int `json:"strikes,omitzero"`
	Locks    int `json:"locks,omitzero"`
	// MaxAttempts is the lowest limit asked for during the run.
	MaxAttempts int       `json:"maxAttempts,omitzero"`
	LastFailure time.Time `json:"lastFailure,omitzero"`
	LockedUntil time.Time `json:"lockedUntil,omitzero"`
}

// Endless reports whether only an unlock or a new password lifts the lock.
func (s State) Endless() bool { return s.Failures >= endlessAfter }

// Check returns a "locked" refusal if no guess may be checked at now.
func (s State) Check(now time.Time) error {
	switch {
	case s.Endless():
		return problem.New(problem.Locked, "locked after %d wrong guesses in a row, until an operator unlocks it", endlessAfter)
	case now.Before(s.LockedUntil):
		return problem.New(problem.Locked, "locked after too many wrong guesses").After(s.LockedUntil.Sub(now))
	}
	return nil
}

// Counting reports whether there is a lock, or a count of wrong guesses that is not yet forgotten.
func (s State) Counting(now time.Time) bool { return s.Endless() || now.Before(s.KeepUntil()) }

// Running returns the running lock, as a list of one, or nil.
func (s State) Running(kind, purpose string, now time.Time) []wire.Lock {
	switch {
	case s.Endless():
		return []wire.Lock{{Kind: kind, Purpose: purpose}}
	case now.Before(s.LockedUntil):
		return []wire.Lock{{Kind: kind, Purpose: purpose, Until: s.LockedUntil}}
	}
	return nil
}

// Fail counts a wrong guess, and returns how many more there may be before a
// lock; with none left, the lock has begun. A maxAttempts above the one that
// the run began with is ignored.
func (s *State) Fail(now time.Time, maxAttempts int) (attemptsLeft int) {
	if !s.Counting(now) {
		*s = State{MaxAttempts: maxAttempts}
	}
	s.MaxAttempts = min(s.MaxAttempts, maxAttempts)
	s.Failures++
	s.Strikes++
	s.LastFailure = now
	if s.Strikes < s.MaxAttempts {
		return max(0, min(s.MaxAttempts-s.Strikes, endlessAfter-s.Failures))
	}
	s.LockedUntil = now.Add(min(firstLock<<min(s.Locks, 16), longestLock))
	s.Locks++
	s.Strikes = 0
	return 0
}

// KeepUntil is when a timed run is forgotten. It is in the past if there is none.
func (s State) KeepUntil() time.Time { return s.LastFailure.Add(quietPeriod) }

// PurgeAt returns when a record that holds s, and is otherwise needed until
// needed, may be purged. It is zero, for never, under an endless lock.
func (s State) PurgeAt(needed time.Time) time.Time {
	switch {
	case s.Endless():
		return time.Time{}
	case s.KeepUntil().After(needed):
		return s.KeepUntil()
	}
	return needed
}
