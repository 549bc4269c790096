package sim

import (
	"fmt"
	"slices"
)

var (
	accountChanges = []verb{revokesAll, disables, enables, erases, recovers, resets}
	accountUses    = []verb{logsIn, verifies, rotates, provesFactor, refreshes, enrols, recovers}
)

// accountCases are the counts that show the judge of an account to have had work to do.
func accountCases() []string {
	cases := []string{
		"refused after the closing of the account", "refused after the disable", "refused after the erase",
		"refused after the recover", "refused after the revoke all", "refused after the new password",
		"spared value accepted", "later value accepted", "second factor accepted after a disable",
		"stall", "repeated recover", "code accepted after a refused recover", "overwrite by a disable", "erase finished after the faults",
	}
	for _, change := range accountChanges {
		for _, use := range accountUses {
			cases = append(cases, overlapOf(change, use))
		}
	}
	return cases
}

func overlapOf(change, use verb) string { return fmt.Sprint(change, "/", use) }

// countCases counts those of accountCases that a call is part of. The caller holds mu.
func (h *holder) countCases(c *call) {
	for _, other := range h.calls {
		if other != c && other.is(accountChanges...) && other.effect.certain && c.is(accountUses...) && other.began < c.answered && c.began < other.answered {
			h.counts[overlapOf(other.verb, c.verb)]++
		}
	}
	if c.shows == nil {
		return
	}
	if c.refusal != "" {
		if why, by := h.forbids(c, acceptance{began: c.began, ended: c.answered}); by != nil {
			h.counts["refused after the "+why]++
		}
		return
	}
	issuer := c.shows.from
	for _, earlier := range h.calls {
		switch since := issuer.answered <= earlier.began; {
		case earlier.answered > c.began:
		case since && slices.Contains(earlier.except, issuer.purpose):
			h.counts["spared value accepted"]++
		case since && earlier.is(disables) && c.is(provesFactor):
			h.counts["second factor accepted after a disable"]++
		case earlier.is(recovers) && earlier.shows == c.shows:
			h.counts["code accepted after a refused recover"]++
		case earlier.answered <= issuer.began && earlier.ends(issuer) && c.is(verifies):
			h.counts["later value accepted"]++
		}
	}
}
