package lockout_test

import (
	"errors"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

const day = 24 * time.Hour

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// lockOf returns whether s is locked at now, and how long it tells a caller to wait.
func lockOf(s lockout.State, now time.Time) (wait time.Duration, locked bool) {
	refusal, ok := errors.AsType[*problem.Error](s.Check(now))
	if !ok {
		return 0, false
	}
	return refusal.RetryAfter, refusal.Code == problem.Locked
}

func TestLocksDoubleUpToADayAndThenHaveNoEnd(t *testing.T) {
	var s lockout.State
	now, want := start, 5*time.Minute
	for round := 1; ; round++ {
		for left := 4; left >= 0; left-- {
			if err := s.Check(now); err != nil {
				t.Fatalf("round %d: %v with %d guesses to go", round, err, left+1)
			}
			if got := s.Fail(now, 5); got != left {
				t.Fatalf("round %d: %d attempts left, want %d", round, got, left)
			}
		}
		if round == 20 {
			break
		}
		if wait, _ := lockOf(s, now); wait != want {
			t.Fatalf("lock %d lasts %v, want %v", round, wait, want)
		}
		if _, locked := lockOf(s, now.Add(want-time.Millisecond)); !locked {
			t.Fatalf("lock %d ends early", round)
		}
		now, want = now.Add(want), min(2*want, day)
	}
	if wait, locked := lockOf(s, now.Add(1000*day)); !locked || wait != 0 {
		t.Errorf("after 100 failures: locked %v for %v, want a lock without end", locked, wait)
	}
	if at := s.PurgeAt(now); !at.IsZero() {
		t.Errorf("an endless lock is purged at %v", at)
	}
}

func TestEveryLimitAllowsExactly100GuessesAndAnnouncesEachLock(t *testing.T) {
	for limit := 1; limit <= 10; limit++ {
		var s lockout.State
		guesses := 0
		for now := start; s.Check(now) == nil && guesses <= 100; now = now.Add(day) {
			guesses++
			left := s.Fail(now, limit)
			if _, locked := lockOf(s, now); locked != (left == 0) {
				t.Fatalf("limit %d, guess %d: %d attempts left, and locked is %v", limit, guesses, left, locked)
			}
		}
		if guesses != 100 {
			t.Errorf("limit %d allowed %d guesses", limit, guesses)
		}
	}
}

func TestTheLimitCanFallButNotRiseDuringARun(t *testing.T) {
	var s lockout.State
	for i, guess := range []struct{ limit, left int }{{4, 3}, {10, 2}, {2, 0}, {10, 1}} {
		if left := s.Fail(start.Add(time.Duration(i)*time.Hour), guess.limit); left != guess.left {
			t.Fatalf("guess %d under limit %d leaves %d, want %d", i+1, guess.limit, left, guess.left)
		}
	}
}

func TestThirtyQuietDaysClearATimedRun(t *testing.T) {
	var run lockout.State
	run.Fail(start, 1)

	almost := run
	at := start.Add(30*day - time.Millisecond)
	almost.Fail(at, 5)
	if wait, _ := lockOf(almost, at); wait != 10*time.Minute {
		t.Errorf("within 30 days the second lock lasts %v, want 10m", wait)
	}
	if left := run.Fail(start.Add(30*day), 5); left != 4 {
		t.Errorf("after 30 days %d attempts are left, want 4", left)
	}
}

func TestPurgeWaitsForTheRunAndForTheRecord(t *testing.T) {
	var s lockout.State
	if got := s.PurgeAt(start); !got.Equal(start) {
		t.Errorf("without failures: %v, want %v", got, start)
	}
	s.Fail(start, 5)
	for needed, want := range map[time.Duration]time.Duration{day: 30 * day, 90 * day: 90 * day} {
		if got := s.PurgeAt(start.Add(needed)).Sub(start); got != want {
			t.Errorf("needed for %v: purged after %v, want %v", needed, got, want)
		}
	}
}
