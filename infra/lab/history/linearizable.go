package history

import (
	"sort"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

// Result is the outcome of a check.
type Result string

// The results. A check that ran out of time or memory is Undecided.
const (
	Passed    Result = "passed"
	Failed    Result = "failed"
	Undecided Result = "undecided"
)

// And is the result of two checks that must both pass.
func (r Result) And(other Result) Result {
	if r == Failed || other == Passed {
		return r
	}
	return other
}

// limits bound each search.
type limits struct {
	// writes is how many versions one search covers.
	writes int
	// states bounds memory: Porcupine keeps about 200 bytes for each.
	states  int64
	timeout time.Duration
}

var defaultLimits = limits{writes: 128, states: 250_000, timeout: 30 * time.Second}

var tokenModel = porcupine.Model{
	Step: func(state, input, _ any) (bool, any) {
		version, s := state.(int64), input.(step)
		switch s.kind {
		case makes:
			return s.version == version+1, s.version
		case stillGood:
			return version <= s.version, version
		case alreadyGone:
			return version > s.version, version
		case missing:
		}
		return false, version
	},
}

// checkToken checks a run of versions at a time. The only constraint that carries over
// is that the next run cannot begin before this one's latest start.
func checkToken(floor int64, writes, verifies []step, within limits) Result {
	var carried []step
	for {
		run := writes[:min(len(writes), within.writes)]
		writes = writes[len(run):]
		due := len(verifies)
		if len(writes) > 0 {
			due = sort.Search(due, func(i int) bool { return verifies[i].version >= run[len(run)-1].version })
		}
		var operations []porcupine.Operation
		latest := -never
		for _, steps := range [][]step{carried, run, verifies[:due]} {
			for _, s := range steps {
				operations = append(operations, porcupine.Operation{Input: s, Call: int64(s.start), Return: int64(s.end)})
				if s.kind != alreadyGone {
					latest = max(latest, s.start)
				}
			}
		}
		if result := search(tokenModel, floor, operations, within); result != Passed || len(writes) == 0 {
			return result
		}
		floor, verifies = run[len(run)-1].version, verifies[due:]
		carried = []step{{stillGood, floor, latest, latest}}
	}
}

var codeModel = porcupine.Model{
	Step: func(spent, _, outcome any) (bool, any) {
		return outcome == Unanswered || (outcome == OK) != spent.(bool), true
	},
}

// checkCode checks the attempts to spend one code.
func checkCode(attempts []Call, within limits) Result {
	operations := make([]porcupine.Operation, len(attempts))
	for i, call := range attempts {
		if call.Outcome == Unanswered {
			call.End = never
		}
		operations[i] = porcupine.Operation{Output: call.Outcome, Call: int64(call.Start), Return: int64(call.End)}
	}
	return search(codeModel, false, operations, within)
}

func search(model porcupine.Model, initial any, operations []porcupine.Operation, within limits) Result {
	var states atomic.Int64
	bounded := porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, output any) (bool, any) {
			// Once the budget is spent no step is legal, and the search unwinds.
			legal, next := model.Step(state, input, output)
			return legal && states.Add(1) <= within.states, next
		},
	}
	switch result := porcupine.CheckOperationsTimeout(bounded, operations, within.timeout); {
	case result == porcupine.Ok:
		return Passed
	case result == porcupine.Illegal && states.Load() <= within.states:
		return Failed
	}
	return Undecided
}
