// Package history judges a run of concurrent calls on one token by their
// inputs, outputs and times alone. It knows nothing of stores or guards.
//
// The contract that it holds them to: each refresh makes the next version, with
// a new value; a value is accepted until a higher version replaces it, and for
// the grace after that; a one-time code is accepted exactly once.
package history

import "time"

// Op is what a call asked for.
type Op string

// The operations.
const (
	Refresh Op = "refresh"
	Verify  Op = "verify"
	// Spend presents a one-time code, which is separate from the shared token.
	Spend Op = "spend"
)

// Outcome is the answer that the caller got.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Refused Outcome = "refused"
	// Empty is a refusal because there is no token at all.
	Empty Outcome = "empty"
	// Unanswered is an error or a timeout. The call may have taken effect, or
	// may yet do so.
	Unanswered Outcome = "unanswered"
)

// Call is one request and its answer.
type Call struct {
	Worker int `json:"worker"`
	Op     Op  `json:"op"`
	// Start and End are counted from the start of the round.
	Start Nanos `json:"startNs"`
	End   Nanos `json:"endNs"`
	// Version and Value are what a refresh answered, or what a verify showed. A
	// verify shows only what a refresh has already answered. For a spend,
	// Version numbers the code.
	Version  int64   `json:"version,omitzero"`
	Value    string  `json:"value,omitzero"`
	Outcome  Outcome `json:"outcome"`
	LockWait Nanos   `json:"lockWaitNs,omitzero"`
	Error    string  `json:"error,omitzero"`
}

// Nanos is a time.Duration that is a plain number in JSON.
type Nanos int64

// Millis is the same time in milliseconds.
func (n Nanos) Millis() float64 { return float64(n) / float64(time.Millisecond) }

// Grace is how long a replaced value stays good.
type Grace time.Duration

// clockSlack allows for rules that keep time to the millisecond.
const clockSlack = Nanos(2 * time.Millisecond)

// replacedBy is the latest moment at which a value can have been replaced, if
// the refusal is right.
func (g Grace) replacedBy(refusal Call) Nanos {
	if g == 0 {
		return refusal.End
	}
	return refusal.End - Nanos(g) + clockSlack
}

// currentAt is a moment at which a value cannot yet have been replaced, if the
// acceptance is right. A grace may run a quarter over.
func (g Grace) currentAt(acceptance Call) Nanos {
	if g == 0 {
		return acceptance.Start
	}
	return acceptance.Start - Nanos(g+g/4) - clockSlack
}
