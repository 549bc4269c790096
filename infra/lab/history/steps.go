package history

import (
	"cmp"
	"maps"
	"slices"
)

// A search over the orders of a hundred overlapping calls never ends. This file
// restates a history so that few orders are left to try:
//
//   - A verify shows a value that already exists, and a dead value stays dead. So
//     an acceptance is easiest to explain at its start and a refusal at its end,
//     and only each version's last acceptance and first refusal can matter.
//   - Overlapping refreshes that share a version and a value are one write.
//   - Unanswered refreshes differ only in when they began, so the earliest ones
//     are the best to explain the versions that nobody was answered with.

type stepKind int

const (
	makes       stepKind = iota // the token goes to this version, from the one before
	stillGood                   // the token has not passed this version
	alreadyGone                 // the token has passed this version
	missing                     // there is no token, which is never legal
)

// step takes effect at some moment from start to end.
type step struct {
	kind       stepKind
	version    int64
	start, end Nanos
}

// refreshSteps returns the writes above floor in order of version, and the
// unanswered refreshes that are not needed to explain a gap among them.
func refreshSteps(index *refreshes, floor int64) (steps []step, pending []Call) {
	pending = index.unanswered
	version := floor
	var first Call
	for _, call := range index.byVersion {
		if call.Version == first.Version && call.Value == first.Value && call.Start <= first.End {
			shared := &steps[len(steps)-1]
			shared.start = min(shared.start, call.Start)
			continue
		}
		for version++; version < call.Version && len(pending) > 0; version++ {
			steps = append(steps, step{makes, version, pending[0].Start, never})
			pending = pending[1:]
		}
		first, version = call, call.Version
		steps = append(steps, step{makes, version, call.Start, call.End})
	}
	if len(pending) > 0 {
		// It may have replaced the last value. Ordered after all else, it has not.
		steps = append(steps, step{makes, version + 1, pending[0].Start, never})
	}
	return steps, pending
}

// verifySteps returns the verifies that matter, in order of version.
func verifySteps(calls []Call, grace Grace) []step {
	type claim struct {
		kind    stepKind
		version int64
	}
	strongest := map[claim]step{}
	for _, call := range calls {
		if call.Op != Verify || call.Outcome == Unanswered {
			continue
		}
		kind, at := alreadyGone, grace.replacedBy(call)
		switch call.Outcome {
		case OK:
			kind, at = stillGood, grace.currentAt(call)
		case Empty:
			kind = missing
		}
		key := claim{kind, call.Version}
		if held, ok := strongest[key]; !ok || (at > held.start) == (kind == stillGood) {
			strongest[key] = step{kind, call.Version, at, at}
		}
	}
	return slices.SortedFunc(maps.Values(strongest), func(a, b step) int { return cmp.Compare(a.version, b.version) })
}
