package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	oneAccount = "one account"
	never      = time.Duration(math.MaxInt64)
)

// effect says when a call changed the account, if it did. Its zero value is no effect.
type effect struct {
	possible, certain bool
	earliest, latest  time.Duration
}

// mayFall reports whether the effect may have come between two times.
func (e effect) mayFall(from, until time.Duration) bool {
	return e.possible && e.latest > from && e.earliest < until
}

func (c *call) is(verbs ...verb) bool { return slices.Contains(verbs, c.verb) }

// ends reports whether c ends the credentials that an earlier call made.
func (c *call) ends(issuer *call) bool {
	switch c.verb {
	case erases:
		return true
	case disables:
		return !issuer.is(enrols)
	case recovers, revokesAll:
		return issuer.is(refreshes, issuesCode) && !slices.Contains(c.except, issuer.purpose)
	}
	return false
}

// judge checks every answer against the others. It knows nothing of the account's state or epochs.
func (h *holder) judge() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.calls {
		h.placeEffect(c)
	}
	for _, c := range h.calls {
		if !c.is(revokesAll, disables, enables, erases) {
			h.judgeAcceptances(c)
		}
		if c.shows != nil && c.refusal != "" {
			h.judgeRefusal(c)
		}
		h.countCases(c)
	}
}

func (h *holder) placeEffect(c *call) {
	switch {
	case c.is(recovers):
		h.placeRecover(c)
	case c.refusal == "":
		c.effect = effect{possible: true, certain: true, earliest: c.began, latest: c.answered}
	case c.attempts > 1 || c.refusal == problem.Reused: // Another attempt may have worked, even after it failed.
		c.effect = effect{possible: true, earliest: c.began, latest: c.lastEnded + longestPause}
	}
}

// placeRecover makes a recover all or nothing. If its password was stored, it spent its code and
// ended the tokens at that very moment. If not, it is no excuse for any refusal.
func (h *holder) placeRecover(c *call) {
	var stored version
	if i := slices.IndexFunc(h.versions[ann], func(v version) bool { return v.Key == c.intent }); i >= 0 {
		stored = h.versions[ann][i]
	}
	if (c.refusal == "" || c.attempts == 1) && stored.Version != c.version {
		h.violate(oneAccount, "%v was answered with %q and version %d, and stored version %d", c, c.refusal, c.version, stored.Version)
	}
	if slices.ContainsFunc(c.accepted, func(a acceptance) bool { return a.replayed }) {
		h.counts["repeated recover"]++
	}
	if c.accepted = nil; stored.Version != 0 {
		c.version, c.accepted = stored.Version, []acceptance{{began: c.began, ended: stored.committed}}
		c.effect = effect{possible: true, certain: true, earliest: stored.committed, latest: stored.committed}
	}
}

func (h *holder) judgeAcceptances(c *call) {
	for _, a := range c.accepted {
		if why, by := h.forbids(c, a); by != nil {
			h.violate(oneAccount, "%v was accepted at %.6f%s, after the %s: %v", c, a.ended.Seconds(), c.shown(), why, by)
		}
	}
	if c.is(logsIn) && c.refusal == "" && c.version != c.shows.from.version {
		h.violate(oneAccount, "%v was answered with version %d%s", c, c.version, c.shown())
	}
	spentToo := func(other *call) bool { return other != c && other.shows == c.shows && other.accepted != nil }
	if c.accepted != nil && c.shows != nil && c.shows.from.is(issuesCode) && slices.ContainsFunc(h.calls, spentToo) {
		h.violate(oneAccount, "%v was not the only call to be accepted%s", c, c.shown())
	}
}

func (c *call) shown() string {
	if c.shows == nil {
		return ""
	}
	return fmt.Sprint(" with what came from ", c.shows.from)
}

// forbids returns a call after whose answer an attempt must be refused, or nil.
func (h *holder) forbids(c *call, a acceptance) (why string, by *call) {
	for _, by := range h.calls {
		closes, began := by.is(disables, erases), a.began
		// A replay repeats an earlier success. Only a disable voids that, and only if it is as good as a login.
		if a.replayed && (!closes || !c.is(logsIn, verifies, rotates, provesFactor)) {
			began = c.began
		}
		if !by.effect.certain || by.effect.latest > began {
			continue
		}
		var closedUntil time.Duration
		if closes {
			closedUntil = h.reopening(by)
		}
		switch {
		case a.ended <= closedUntil:
			return "closing of the account", by
		case c.shows == nil:
		case by.ends(c.shows.from) && c.shows.from.answered <= max(by.effect.earliest, closedUntil):
			return string(by.verb), by
		case c.shows.from.version != 0 && c.shows.from.version < by.version:
			return "new password", by
		}
	}
	return "", nil
}

// reopening returns the earliest time at which an account may be usable again after a disable or an erase.
func (h *holder) reopening(closer *call) time.Duration {
	first := func(verbs ...verb) time.Duration {
		began := never
		for _, c := range h.calls {
			if c.is(verbs...) && c.effect.mayFall(closer.began, never) {
				began = min(began, c.began)
			}
		}
		return began
	}
	return min(first(enables), max(first(erases), first(resets, recovers, issuesCode)))
}

// judgeRefusal wants a reason for it among the calls that may have come between the credential's making and the answer.
func (h *holder) judgeRefusal(c *call) {
	switch {
	case c.is(logsIn) && c.refusal == problem.Locked,
		c.is(rotates) && slices.Contains([]problem.Code{problem.Superseded, problem.Reused}, c.refusal),
		c.is(recovers) && slices.Contains([]problem.Code{problem.PasswordPolicy, problem.NotFound, problem.VersionConflict}, c.refusal),
		c.refusal == problem.Used && c.attempts > 1 && !c.is(recovers): // Its own success is forgotten after five minutes.
		return
	}
	if !slices.ContainsFunc(h.calls, func(by *call) bool { return h.excuses(by, c) }) {
		h.violate(oneAccount, "%v was refused as %s%s, which nothing had ended", c, c.refusal, c.shown())
	}
}

func (h *holder) excuses(by, refused *call) bool {
	issuer := refused.shows.from
	switch {
	case by == issuer || by == refused || !by.effect.mayFall(issuer.began, refused.answered):
		return false
	case by.ends(issuer):
		return true
	case issuer.is(issuesCode):
		return by.shows == refused.shows
	case issuer.is(enrols):
		return by.is(enrols) || by.is(disables) && !h.enabledBetween(by.effect.latest, refused.began)
	case by.is(rotates): // A value that is rotated twice ends its token.
		return by.refusal != "" && by.purpose == issuer.purpose
	}
	return by.is(resets, recovers, enables) && (issuer.version != 0 || h.tiedLater(issuer, refused.answered))
}

func (h *holder) enabledBetween(from, until time.Duration) bool {
	return slices.ContainsFunc(h.calls, func(c *call) bool {
		return c.is(enables) && c.effect.certain && from <= c.began && c.answered <= until
	})
}

// tiedLater reports whether a refresh with a password may have replaced a value. The value then ends with that password.
func (h *holder) tiedLater(issuer *call, until time.Duration) bool {
	return slices.ContainsFunc(h.calls, func(c *call) bool {
		return c.is(refreshes) && c.purpose == issuer.purpose && c.version != 0 && c.effect.mayFall(issuer.began, until)
	})
}
