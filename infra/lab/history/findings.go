package history

import (
	"maps"
	"math"
	"slices"
)

// Breach is a way to break the contract.
type Breach string

// The breaches. Each is proof: a call that some order of events could explain
// is never counted.
const (
	// LostUpdate is a refresh answered with a version that another refresh was
	// answered with too, with another value. One overwrote the other.
	LostUpdate Breach = "lost update"
	// Rollback is a refresh answered with a version below one that had been
	// answered before it began.
	Rollback Breach = "rollback"
	// EmptyRead is a verify of an issued value that is told there is no token.
	EmptyRead Breach = "empty read"
	// FalseRefusal is a refusal of a value although no refresh to a higher
	// version, and no unanswered one, began a full grace before the refusal.
	FalseRefusal Breach = "false refusal"
	// StaleAccept is an acceptance of a value although a higher version had been
	// answered, and the grace had run out, before the verify began.
	StaleAccept Breach = "stale accept"
	// DoubleSpend is each acceptance of a one-time code after its first.
	DoubleSpend Breach = "double spend"
)

// Counts are the figures that add up from round to round.
type Counts struct {
	Refreshes int `json:"refreshes"`
	// Verifies is Accepted + RightRefusals + FalseRefusals + EmptyReads.
	Verifies int `json:"verifies"`
	Accepted int `json:"accepted"`
	// RightRefusals are of values that may have been replaced. They keep the
	// contract, yet a user sees a failure.
	RightRefusals int `json:"rightRefusals"`
	FalseRefusals int `json:"falseRefusals"`
	EmptyReads    int `json:"emptyReads"`
	StaleAccepts  int `json:"staleAccepts"`
	LostUpdates   int `json:"lostUpdates"`
	Rollbacks     int `json:"rollbacks"`
	Codes         int `json:"codes"`
	DoubleSpends  int `json:"doubleSpends"`
	// Unanswered calls are in no other count.
	Unanswered int `json:"unanswered"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Refreshes += other.Refreshes
	c.Verifies += other.Verifies
	c.Accepted += other.Accepted
	c.RightRefusals += other.RightRefusals
	c.FalseRefusals += other.FalseRefusals
	c.EmptyReads += other.EmptyReads
	c.StaleAccepts += other.StaleAccepts
	c.LostUpdates += other.LostUpdates
	c.Rollbacks += other.Rollbacks
	c.Codes += other.Codes
	c.DoubleSpends += other.DoubleSpends
	c.Unanswered += other.Unanswered
}

// Rate is the share of answered verifies that were accepted, or 0 without any.
func (c *Counts) Rate() float64 { return float64(c.Accepted) / float64(max(c.Verifies, 1)) }

// Breaches lists the kinds of breach.
func Breaches() []Breach {
	return []Breach{LostUpdate, Rollback, EmptyRead, FalseRefusal, StaleAccept, DoubleSpend}
}

// Of is the count of one kind of breach.
func (c *Counts) Of(breach Breach) int { return *c.counter(breach) }

func (c *Counts) counter(breach Breach) *int {
	return map[Breach]*int{
		LostUpdate: &c.LostUpdates, Rollback: &c.Rollbacks, EmptyRead: &c.EmptyReads,
		FalseRefusal: &c.FalseRefusals, StaleAccept: &c.StaleAccepts, DoubleSpend: &c.DoubleSpends,
	}[breach]
}

// Findings is all that a round's history shows.
type Findings struct {
	Counts
	SuccessRate float64 `json:"successRate"`
	// Linearizable is Porcupine's result for the whole history.
	Linearizable Result `json:"linearizable"`
	// Latency is that of refreshes and verifies together.
	Latency
	Verify   Latency `json:"verify"`
	Refresh  Latency `json:"refresh"`
	LockWait Latency `json:"lockWait"`
	// Offsets sorts verifies by the time from the nearest answer to a refresh
	// until their own answer.
	Offsets []Bucket `json:"byRefreshOffset"`
	// Slices sorts verifies by when in the round they began.
	Slices []Bucket `json:"overTime"`
	// Examples holds the first breach of each kind.
	Examples []Example `json:"examples"`
	// FirstError is the error of the first unanswered call.
	FirstError string `json:"firstError,omitzero"`
}

// Bucket counts the verifies of a span of time. An open end is null.
type Bucket struct {
	FromMs   *float64 `json:"fromMs"`
	ToMs     *float64 `json:"toMs"`
	Verifies int      `json:"verifies"`
	Refused  int      `json:"refused"`
}

// Example is a breach with the calls that prove it.
type Example struct {
	Breach Breach `json:"breach"`
	Calls  []Call `json:"calls"`
}

// Latency holds two percentiles, each right to 1%.
type Latency struct {
	P50Ms float64 `json:"p50Ms"`
	P99Ms float64 `json:"p99Ms"`
}

const bucketGrowth = 1.01

// histogram counts times in buckets that each are 1% wider than the one before,
// so an hour takes under 3,000 of them.
type histogram struct {
	counts map[int]int
	total  int
}

func (h *histogram) add(took Nanos) {
	if h.counts == nil {
		h.counts = map[int]int{}
	}
	h.counts[int(math.Round(math.Log1p(float64(took))/math.Log(bucketGrowth)))]++
	h.total++
}

func (h *histogram) latency() Latency {
	return Latency{P50Ms: h.percentile(50), P99Ms: h.percentile(99)}
}

func (h *histogram) percentile(p int) float64 {
	seen := 0
	for _, bucket := range slices.Sorted(maps.Keys(h.counts)) {
		if seen += h.counts[bucket]; seen*100 >= h.total*p {
			return Nanos(math.Pow(bucketGrowth, float64(bucket)) - 1).Millis()
		}
	}
	return 0
}
