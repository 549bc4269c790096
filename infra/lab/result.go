package lab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/lab/history"
)

// Result is what --json prints.
type Result struct {
	Settings Settings `json:"settings"`
	// Complete is false if the experiment was cut short.
	Complete bool      `json:"complete"`
	Modes    []Summary `json:"modes"`
	Rounds   []Round   `json:"rounds"`
}

// Settings is what every round had in common.
type Settings struct {
	Store        string  `json:"store"`
	Workers      int     `json:"workers"`
	Refreshers   int     `json:"refreshers"`
	Verifiers    int     `json:"verifiers"`
	DurationMs   float64 `json:"durationMs"`
	Repeats      int     `json:"repeats"`
	Seed         uint64  `json:"seed"`
	PauseMs      float64 `json:"pauseMs"`
	TransitMs    float64 `json:"transitMs"`
	DelayMs      float64 `json:"delayMs"`
	GraceSeconds int     `json:"graceSeconds"`
	DeleteFirst  bool    `json:"deleteFirst"`
	Codes        int     `json:"codes"`
}

// String names the load, and every delay or gap that was put in.
func (s Settings) String() string {
	text := fmt.Sprintf("%s; %d workers refresh and %d verify; %s of %g s a mode; seed %d; "+
		"mean pause %g ms; transit %g ms; injected delay %g ms; grace %d s in lockstep mode",
		s.Store, s.Refreshers, s.Verifiers, plural(s.Repeats, "round"), s.DurationMs/1000, s.Seed,
		s.PauseMs, s.TransitMs, s.DelayMs, s.GraceSeconds)
	if s.DeleteFirst {
		text += "; naive and lock delete before they write"
	}
	return text
}

// Round is one run of one mode.
type Round struct {
	Number  int        `json:"round"`
	Mode    guard.Mode `json:"mode"`
	Repeat  int        `json:"repeat"`
	Verdict Verdict    `json:"verdict"`
	// FinalIsLast is whether the token ended at the last value generated. It is
	// null if an unanswered call leaves that open.
	FinalIsLast *bool `json:"finalIsLast"`
	// Throughput is answered refreshes and verifies per second.
	Throughput float64 `json:"throughput"`
	history.Findings
}

// Summary is all rounds of one mode.
type Summary struct {
	Mode guard.Mode `json:"mode"`
	// Verdict is the worst of any round, and Reason explains it in a sentence or two.
	Verdict     Verdict `json:"verdict"`
	Reason      string  `json:"reason"`
	SuccessRate float64 `json:"successRate"`
	history.Counts
}

// Settings returns the experiment's settings as results show them.
func (e *Experiment) Settings() Settings {
	millis := func(d time.Duration) float64 { return history.Nanos(d).Millis() }
	return Settings{
		Store: e.Store.Name, Workers: e.Workers, Refreshers: e.refreshers(), Verifiers: e.Workers - e.refreshers(),
		DurationMs: millis(e.Duration), Repeats: e.Repeats, Seed: e.Seed, PauseMs: millis(e.Pause),
		TransitMs: millis(e.Transit), DelayMs: millis(e.Delay), GraceSeconds: int(e.Grace / time.Second),
		DeleteFirst: e.DeleteFirst, Codes: e.Codes,
	}
}

func (e *Experiment) result(rounds []Round) Result {
	result := Result{Settings: e.Settings(), Complete: len(rounds) == e.Repeats*len(e.Modes), Rounds: rounds}
	for _, mode := range e.Modes {
		if own := result.RoundsOf(mode); len(own) > 0 {
			result.Modes = append(result.Modes, summarize(own))
		}
	}
	return result
}

// RoundsOf returns one mode's rounds.
func (r Result) RoundsOf(mode guard.Mode) []Round {
	var rounds []Round
	for _, round := range r.Rounds {
		if round.Mode == mode {
			rounds = append(rounds, round)
		}
	}
	return rounds
}

// Verdict is the result of a round or a mode.
type Verdict string

// The verdicts.
const (
	// Clean means no breach and no refusal.
	Clean Verdict = "clean"
	// Refuses means no breach, but values were refused because they had been replaced.
	Refuses Verdict = "refuses"
	// Undecided means that no breach was found, but too little was seen or checked.
	Undecided Verdict = "undecided"
	// Broken means a breach of the contract.
	Broken Verdict = "broken"
)

var bestToWorst = []Verdict{Clean, Refuses, Undecided, Broken}

// verdict takes the counts from before the round's closing calls.
func (r Round) verdict(collided history.Counts) Verdict {
	switch {
	case len(breaches(r.Counts)) > 0, r.Linearizable == history.Failed, r.FinalIsLast != nil && !*r.FinalIsLast:
		return Broken
	case r.Linearizable != history.Passed, r.FinalIsLast == nil,
		collided.Verifies == 0, collided.Refreshes <= 1, // The first refresh only issues the token.
		r.Unanswered > min(r.Refreshes, r.Verifies):
		return Undecided
	case r.RightRefusals > 0:
		return Refuses
	}
	return Clean
}

func summarize(rounds []Round) Summary {
	var summary Summary
	for _, round := range rounds {
		summary.Add(round.Counts)
	}
	worst := slices.MaxFunc(rounds, func(a, b Round) int {
		return slices.Index(bestToWorst, a.Verdict) - slices.Index(bestToWorst, b.Verdict)
	})
	summary.Mode, summary.Verdict, summary.SuccessRate = worst.Mode, worst.Verdict, summary.Rate()
	summary.Reason = explain(summary.Counts, worst)
	if i := slices.IndexFunc(rounds, func(r Round) bool { return r.Unanswered > 0 }); i >= 0 {
		summary.Reason += fmt.Sprintf(" %s got no answer; the first: %s.", plural(summary.Unanswered, "call"), rounds[i].FirstError)
	}
	return summary
}

func explain(total history.Counts, worst Round) string {
	found := breaches(total)
	switch {
	case len(found) > 0:
		return "Breaks the contract: " + strings.Join(found, ", ") + "."
	case worst.Linearizable == history.Failed:
		return fmt.Sprintf("Breaks the contract: no order of the calls of round %d explains their answers.", worst.Number)
	case worst.Verdict == Broken:
		return fmt.Sprintf("Breaks the contract: round %d did not end at the last value generated.", worst.Number)
	case worst.Linearizable == history.Undecided:
		return fmt.Sprintf("Not a pass: the check of round %d ran out of time or memory.", worst.Number)
	case worst.Verdict == Undecided:
		return fmt.Sprintf("Not a pass: too few calls of round %d were answered to judge it.", worst.Number)
	case worst.Verdict == Refuses:
		cause := "it has no grace"
		if worst.Mode == guard.Lockstep {
			cause = "their grace was over"
		}
		return fmt.Sprintf("Keeps the contract, yet refused %d of %d verifies: a refresh had replaced the values, and %s.",
			total.RightRefusals, total.Verifies, cause)
	}
	return fmt.Sprintf("Keeps the contract, and accepted all %d verifies.", total.Verifies)
}

func breaches(counts history.Counts) []string {
	var found []string
	for _, breach := range history.Breaches() {
		if n := counts.Of(breach); n > 0 {
			found = append(found, plural(n, string(breach)))
		}
	}
	return found
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
