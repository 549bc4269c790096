package token

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// rotating is the state of a token of kind "rotating". Each value carries its
// own version and expiry, so this only says which versions have ended early.
type rotating struct {
	// Refreshed is the version that the last refresh made. Rotations made the rest.
	Refreshed int64 `json:"refreshed,omitzero"`
	// RevokedThrough is the newest version that a revoke has ended.
	RevokedThrough int64  `json:"revokedThrough,omitzero"`
	Graces         graces `json:"graces,omitzero"`
	// ReplacedLiveUntil is when the last of the replaced values ends. One of them
	// may outlive a newer value that has a shorter lifetime.
	ReplacedLiveUntil time.Time `json:"replacedLiveUntil,omitzero"`
}

func (s *rotating) revoked(version int64) bool { return version <= s.RevokedThrough }

func (s *rotating) revoke(newest int64) bool {
	if s.revoked(newest) {
		return false
	}
	*s = rotating{RevokedThrough: newest}
	return true
}

func (r *record) issueRotating(o options, now time.Time) {
	if r.singleUse() {
		r.Codes.end(problem.Expired)
	}
	r.RefreshedAt = now
	r.replaceRotating(o, now)
	r.Rotating.Refreshed = r.Version
}

// replaceRotating starts the grace of the newest value, and makes the next.
func (r *record) replaceRotating(o options, now time.Time) {
	s, grace := &r.Rotating, o.grace()
	if r.Options.Kind != o.Kind || s.revoked(r.Version) {
		grace = 0 // No earlier value is live.
	}
	graceEnds := s.Graces.replace(r.Version, grace, now)
	s.ReplacedLiveUntil = earlier(later(s.ReplacedLiveUntil, r.ExpiresAt), graceEnds)
	r.advance(o, now)
}

func (r *record) verifyRotating(presented Presented, now time.Time) verdict {
	if presented.Context != "" {
		// Ignoring it would let the caller believe that it had been checked.
		return verdict{refusal: notFor("context", wire.KindRotating)}
	}
	version, expiresAt, genuine := r.Seed.readRotatingValue(presented.Value)
	switch {
	case !genuine, version > r.Version: // A restored backup does not know the later values.
		return refuse(problem.Mismatch, "the value is not one of this token's")
	case r.Rotating.revoked(version):
		return refuse(problem.Revoked, "the value was revoked")
	case !now.Before(expiresAt):
		return refuse(problem.Expired, "the value has expired")
	case presented.Rotate:
		return r.rotate(version, now)
	case r.Rotating.Graces.ended(version, now):
		return refuse(problem.Superseded, "the value was replaced, and its grace is over")
	}
	return verdict{version: version}
}

// rotate takes the version of a genuine value that is neither revoked nor expired.
func (r *record) rotate(version int64, now time.Time) verdict {
	switch {
	case version < r.Rotating.Refreshed:
		return refuse(problem.Superseded, "a refresh has replaced the value, so it cannot be rotated")
	case version == r.Version:
		r.replaceRotating(r.Options, now)
		return verdict{version: version, next: new(r.current()), changed: true}
	case version == r.Version-1 && !r.Rotating.Graces.ended(version, now):
		return verdict{version: version, next: new(r.current())}
	}
	v := refuse(problem.Reused, "the value was rotated before, so someone else may hold a copy; the token is now revoked")
	v.changed = r.Rotating.revoke(r.Version)
	return v
}

// slackDivisor sets how far a grace may be stretched: by a fifth, which leaves
// room for a slow commit within the quarter that the API allows.
const slackDivisor = 5

// graces says when each replaced version ends, in little space at any rate of
// refreshes. Versions whose graces end close together share a checkpoint.
//
// A checkpoint is added only more than a fifth of its grace after the one before.
// So a steady grace needs 7 checkpoints at most, and as the gaps grow with the
// distance from now, any mix of graces up to an hour needs fewer than 60.
type graces struct {
	// EndedThrough is the newest version that has ended on every clock.
	EndedThrough int64 `json:"endedThrough,omitzero"`
	// Checkpoints rise in both of their fields.
	Checkpoints []checkpoint `json:"checkpoints,omitempty"`
}

// checkpoint says that the versions up to Through end no later than EndsAt.
type checkpoint struct {
	Through int64     `json:"through"`
	EndsAt  time.Time `json:"endsAt"`
}

func (g *graces) ended(version int64, now time.Time) bool {
	return version <= g.EndedThrough ||
		slices.ContainsFunc(g.Checkpoints, func(c checkpoint) bool { return version <= c.Through && !now.Before(c.EndsAt) })
}

// replace ends version after grace, and every older one by then too. It returns
// when that is, or the zero time if it is at once.
func (g *graces) replace(version int64, grace time.Duration, now time.Time) time.Time {
	if grace == 0 {
		*g = graces{EndedThrough: version}
		return time.Time{}
	}
	soonest := now.Add(grace)
	newest := checkpoint{Through: version, EndsAt: soonest.Add(grace / slackDivisor)}
	var kept []checkpoint
	for _, c := range g.Checkpoints {
		switch {
		case !now.Before(c.EndsAt):
			g.EndedThrough = c.Through
		case c.EndsAt.Before(soonest):
			kept = append(kept, c)
		default: // The newest takes its place, and must not prolong it.
			newest.EndsAt = earlier(newest.EndsAt, c.EndsAt)
		}
	}
	g.Checkpoints = append(kept, newest)
	return newest.EndsAt
}
