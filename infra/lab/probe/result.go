package probe

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// Verdict is the result of a probe.
type Verdict string

// The verdicts.
const (
	// Passed means that the trials showed no violation, not that none can happen.
	Passed    Verdict = "passed"
	Violation Verdict = "violation"
	// Undecided means that too few trials could be judged, or that one may have shown a violation.
	Undecided Verdict = "undecided"
	Skipped   Verdict = "skipped"
)

// Result is what --json prints.
type Result struct {
	URL     string `json:"url"`
	Workers int    `json:"workers"`
	// Verdict is the worst of the probes that ran.
	Verdict Verdict   `json:"verdict"`
	Probes  []Outcome `json:"probes"`
}

// Outcome is one probe's result.
type Outcome struct {
	Probe      Name    `json:"probe"`
	Verdict    Verdict `json:"verdict"`
	Detail     string  `json:"detail"`
	Trials     int     `json:"trials"`
	Requests   int64   `json:"requests"`
	Unanswered int64   `json:"unanswered"`
	// RightRefusals are of values whose grace may have been over.
	RightRefusals int `json:"rightRefusals"`
}

// Table returns the result as text.
func (r Result) Table() string {
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(columns, "probe\tverdict\ttrials\trequests\tfinding")
	for _, o := range r.Probes {
		_, _ = fmt.Fprintf(columns, "%s\t%s\t%d\t%d\t%s\n", o.Probe, strings.ToUpper(string(o.Verdict)), o.Trials, o.Requests, o.Detail)
	}
	_ = columns.Flush() // A bytes.Buffer takes everything.
	return text.String()
}

// finding is what one trial showed. The zero finding counts neither way.
type finding struct {
	verdict       Verdict
	detail        string
	rightRefusals int
	// suspect marks what may be a violation, which no number of passes outweighs.
	suspect bool
}

func passed(format string, args ...any) finding {
	return finding{verdict: Passed, detail: fmt.Sprintf(format, args...)}
}

func violated(format string, args ...any) finding {
	return finding{verdict: Violation, detail: fmt.Sprintf(format, args...)}
}

func unclear(format string, args ...any) finding {
	return finding{verdict: Undecided, detail: fmt.Sprintf(format, args...)}
}

func suspected(format string, args ...any) finding {
	return finding{verdict: Undecided, detail: fmt.Sprintf(format, args...), suspect: true}
}

// tally is a probe's findings by verdict.
type tally map[Verdict][]finding

func (t tally) add(f finding) { t[f.verdict] = append(t[f.verdict], f) }

// sum passes a probe only if it ran to its end, and most trials could be judged.
func (t tally) sum(cutShort bool) finding {
	passes, undecided := t[Passed], t[Undecided]
	switch suspect := slices.IndexFunc(undecided, func(f finding) bool { return f.suspect }); {
	case len(t[Violation]) > 0:
		return t[Violation][0]
	case suspect >= 0:
		return undecided[suspect]
	case len(passes) > len(undecided) && !cutShort:
		return passes[0]
	case len(undecided) > 0:
		return undecided[len(undecided)-1]
	}
	return unclear("no trial could be judged")
}
