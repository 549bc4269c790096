package history

import (
	"slices"
	"sort"
	"time"
)

const sliceCount = 40

// offsetEdges are the bounds of the offset buckets, in milliseconds.
var offsetEdges = []float64{-100, -10, -1, -0.1, 0, 0.1, 1, 10, 100}

// Judge takes a round's history a window at a time, and keeps only counts and
// what the next window needs. So its memory does not grow with the round.
type Judge struct {
	grace      Grace
	sliceEdges []float64
	limits     limits
	found      Findings

	all, verify, refresh, lockWait histogram

	// last is the highest refresh of earlier windows, and pending are their
	// unanswered refreshes that may yet take effect.
	last    Call
	pending []Call
}

// NewJudge returns a judge for a round of the given length on a new token.
func NewJudge(grace Grace, length time.Duration) *Judge {
	j := &Judge{grace: grace, limits: defaultLimits}
	for i := range sliceCount - 1 {
		j.sliceEdges = append(j.sliceEdges, Nanos(length).Millis()*float64(i+1)/sliceCount)
	}
	j.found = Findings{Linearizable: Passed, Offsets: buckets(offsetEdges), Slices: buckets(j.sliceEdges)}
	j.found.Slices[0].FromMs = new(0.0)
	return j
}

// Window judges calls that all began after those of the window before had
// returned. All spends of one code must be in one window.
func (j *Judge) Window(calls []Call) {
	earlier, floor := j.pending, int64(0)
	if j.last.Outcome == OK {
		earlier, floor = append(earlier, j.last), j.last.Version-1
	}
	index := indexRefreshes(slices.Concat(earlier, calls))
	spends := map[int64][]Call{}
	for _, call := range calls {
		if call.Op == Spend {
			spends[call.Version] = append(spends[call.Version], call)
		}
		j.count(call, index)
	}
	j.findLostUpdates(index)
	for _, attempts := range spends {
		j.findDoubleSpends(attempts)
		j.found.Linearizable = j.found.Linearizable.And(checkCode(attempts, j.limits))
	}
	var steps []step
	steps, j.pending = refreshSteps(index, floor)
	if j.found.Linearizable != Failed {
		j.found.Linearizable = j.found.Linearizable.And(checkToken(floor, steps, verifySteps(calls, j.grace), j.limits))
	}
	j.last = index.highestBefore(never)
}

// Last is the last refresh so far: of those with the highest version, the one
// answered last.
func (j *Judge) Last() Call { return j.last }

// Findings sums up the windows so far.
func (j *Judge) Findings() Findings {
	found := j.found
	found.SuccessRate = found.Rate()
	found.Latency, found.Verify = j.all.latency(), j.verify.latency()
	found.Refresh, found.LockWait = j.refresh.latency(), j.lockWait.latency()
	return found
}

// FinalIsLast reports whether the token ended at Last, from two calls made after
// all others and not yet judged: a verify of Last, and then a refresh. It is nil
// if an unanswered call leaves that open.
func (j *Judge) FinalIsLast(verify, refresh Call) *bool {
	is := verify.Outcome == OK && refresh.Version == j.last.Version+1
	if !is && (len(j.pending) > 0 || verify.Outcome == Unanswered || refresh.Outcome == Unanswered) {
		return nil
	}
	return &is
}

func (j *Judge) count(call Call, index *refreshes) {
	switch {
	case call.Outcome == Unanswered:
		if j.found.Unanswered++; j.found.FirstError == "" {
			j.found.FirstError = call.Error
		}
	case call.Op == Refresh:
		j.found.Refreshes++
		j.all.add(call.End - call.Start)
		j.refresh.add(call.End - call.Start)
		j.lockWait.add(call.LockWait)
		if higher := index.highestBefore(call.Start); higher.Version > call.Version {
			j.breach(Rollback, higher, call)
		}
	case call.Op == Verify:
		j.found.Verifies++
		j.all.add(call.End - call.Start)
		j.verify.add(call.End - call.Start)
		place(j.found.Offsets, offsetEdges, index.offset(call.End), call)
		place(j.found.Slices, j.sliceEdges, call.Start, call)
		j.classify(call, index)
	}
}

func (j *Judge) classify(verify Call, index *refreshes) {
	switch {
	case verify.Outcome == OK:
		j.found.Accepted++
		if higher := index.highestBefore(j.grace.currentAt(verify)); higher.Version > verify.Version {
			j.breach(StaleAccept, higher, verify)
		}
	case verify.Outcome == Empty:
		j.breach(EmptyRead, verify)
	case index.firstReplacement(verify.Version) > j.grace.replacedBy(verify):
		j.breach(FalseRefusal, verify)
	default:
		j.found.RightRefusals++
	}
}

func (j *Judge) findLostUpdates(index *refreshes) {
	var first Call
	values := map[string]bool{}
	for i, call := range index.byVersion {
		switch {
		case i == 0 || call.Version != first.Version:
			first = call
			clear(values)
		case !values[call.Value]:
			j.breach(LostUpdate, first, call)
		}
		values[call.Value] = true
	}
}

func (j *Judge) findDoubleSpends(attempts []Call) {
	j.found.Codes++
	accepted := slices.DeleteFunc(slices.Clone(attempts), func(c Call) bool { return c.Outcome != OK })
	for i := 1; i < len(accepted); i++ {
		j.breach(DoubleSpend, accepted[0], accepted[i])
	}
}

func (j *Judge) breach(kind Breach, proof ...Call) {
	count := j.found.counter(kind)
	if *count++; *count == 1 {
		j.found.Examples = append(j.found.Examples, Example{Breach: kind, Calls: proof})
	}
}

func buckets(edges []float64) []Bucket {
	made := make([]Bucket, len(edges)+1)
	for i, edge := range edges {
		made[i].ToMs, made[i+1].FromMs = &edge, &edge
	}
	return made
}

func place(into []Bucket, edges []float64, at Nanos, verify Call) {
	bucket := &into[sort.Search(len(edges), func(i int) bool { return at.Millis() < edges[i] })]
	bucket.Verifies++
	if verify.Outcome != OK {
		bucket.Refused++
	}
}
