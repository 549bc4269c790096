package token

import (
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	maxLiveCodes = 10
	// sendWindow is the time within which maxRefreshes counts.
	sendWindow = 10 * time.Minute
)

// codes is the state of a token of kind "code".
type codes struct {
	// Unspent codes, oldest first. Some may have run out of time.
	Unspent []code `json:"unspent,omitempty"`
	// Ended is the refusal to give while Unspent is empty.
	Ended problem.Code `json:"ended,omitzero"`
	// Sends are the times of the recent refreshes since the last success.
	Sends []time.Time `json:"sends,omitempty"`
}

type code struct {
	Version   int64     `json:"version"`
	Digits    int       `json:"digits"`
	Context   string    `json:"context,omitzero"`
	ExpiresAt time.Time `json:"expiresAt"`
	// EndsAt is ExpiresAt, or the end of the code's grace if that comes first.
	EndsAt time.Time `json:"endsAt"`
}

func (c *codes) live(now time.Time) []code {
	return slices.DeleteFunc(slices.Clone(c.Unspent), func(c code) bool { return !now.Before(c.EndsAt) })
}

func (c *codes) end(reason problem.Code) { c.Unspent, c.Ended = nil, reason }

func (c *codes) revoke(now time.Time) bool {
	switch {
	case len(c.Unspent) == 0:
		return false
	case len(c.live(now)) == 0:
		c.end(problem.Expired)
	default:
		c.end(problem.Revoked)
	}
	return true
}

// countSend records a refresh, unless there were too many.
func (c *codes) countSend(limit int, now time.Time) error {
	recent := slices.DeleteFunc(slices.Clone(c.Sends), func(at time.Time) bool { return !now.Before(at.Add(sendWindow)) })
	if len(recent) >= limit {
		slices.SortFunc(recent, time.Time.Compare)
		return problem.New(problem.RateLimited, "%d codes were issued in 10 minutes and none was used", len(recent)).
			After(recent[len(recent)-limit].Add(sendWindow).Sub(now))
	}
	c.Sends = append(recent, now)
	return nil
}

func (r *record) issueCode(o options, now time.Time) error {
	if err := r.Codes.countSend(o.MaxRefreshes, now); err != nil {
		return err
	}
	var kept []code
	if o.GraceSeconds > 0 {
		kept = r.Codes.live(now)
		kept = kept[max(0, len(kept)-(maxLiveCodes-1)):]
	}
	for i := range kept {
		kept[i].EndsAt = earlier(kept[i].EndsAt, now.Add(o.grace()))
	}
	r.advance(o, now)
	r.Codes.Unspent = append(kept, code{
		Version: r.Version, Digits: o.Digits, Context: o.Context, ExpiresAt: r.ExpiresAt, EndsAt: r.ExpiresAt,
	})
	r.Codes.Ended = ""
	return nil
}

func (r *record) verifyCode(presented Presented, now time.Time) verdict {
	if locked, ok := errors.AsType[*problem.Error](r.Lockout.Check(now)); ok {
		return verdict{refusal: locked}
	}
	if presented.Rotate {
		return verdict{refusal: problem.Invalid("rotate", "is for rotating tokens only, and this is a code")}
	}
	live := r.Codes.live(now)
	switch {
	case r.Codes.Ended == problem.Used:
		return refuse(problem.Used, "the code has been used")
	case r.Codes.Ended == problem.Revoked:
		return refuse(problem.Revoked, "the code was revoked, by request or by a lock")
	case len(live) == 0:
		return refuse(problem.Expired, "the code has expired")
	}

	// Every live code is compared, so the time taken does not tell which matched.
	// Two may be equal by chance; the answer then names the newer.
	var matched int64
	typed := field.Code(presented.Value)
	for _, c := range live {
		if equal(presented.Context+"\x00"+typed, c.Context+"\x00"+r.Seed.code(c.Version, c.ExpiresAt, c.Digits)) {
			matched = c.Version
		}
	}
	if matched == 0 {
		return r.countWrongGuess(now)
	}
	r.Codes, r.Lockout = codes{Ended: problem.Used}, lockout.State{}
	return verdict{version: matched, changed: true}
}

func (r *record) countWrongGuess(now time.Time) verdict {
	left := r.Lockout.Fail(now, r.Options.MaxAttempts)
	if left == 0 {
		r.Codes.end(problem.Revoked)
	}
	v := refuse(problem.Mismatch, "the code is wrong, or was issued for another context")
	v.refusal.AttemptsLeft, v.changed = &left, true
	return v
}
