// Package report shows an experiment's result as text and as a web page.
package report

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lockstep/lockstep/infra/lab"
	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/lab/history"
)

// Text writes the tables and a verdict for each mode.
func Text(w io.Writer, result lab.Result) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s.\n", result.Settings)
	if !result.Complete {
		fmt.Fprintln(&text, "The experiment was cut short. These are the rounds that ended.")
	}
	for _, t := range tables(result) {
		fmt.Fprintf(&text, "\n%s\n", t.Title)
		writeRows(&text, append([][]string{t.Head}, t.Rows...))
	}
	fmt.Fprintln(&text, "\nVerdicts")
	var verdicts [][]string
	for _, mode := range result.Modes {
		verdicts = append(verdicts, []string{string(mode.Mode), strings.ToUpper(string(mode.Verdict)), mode.Reason})
	}
	writeRows(&text, verdicts)
	_, err := text.WriteTo(w)
	return err
}

func writeRows(text *bytes.Buffer, rows [][]string) {
	columns := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A bytes.Buffer takes everything.
}

type table struct {
	Title string
	Head  []string
	Rows  [][]string
}

func tables(result lab.Result) []table {
	safety := table{Title: "Correctness", Head: []string{
		"mode", "round", "success", "replaced", "false", "empty", "stale", "lost", "rollbacks", "spent twice", "final is last", "Porcupine",
	}}
	speed := table{Title: "Speed (times in ms)", Head: []string{
		"mode", "round", "calls/s", "verify p50", "p99", "refresh p50", "p99", "lock wait p50", "p99", "unanswered",
	}}
	timing := table{Title: "Verifies refused, by ms from the nearest answer to a refresh", Head: []string{"mode"}}
	for _, mode := range result.Modes {
		rounds := result.RoundsOf(mode.Mode)
		for _, round := range rounds {
			safety.Rows = append(safety.Rows, safetyRow(round))
			speed.Rows = append(speed.Rows, speedRow(round))
		}
		row := []string{string(mode.Mode)}
		timing.Head = timing.Head[:1]
		for _, bucket := range pool(rounds, byOffset) {
			timing.Head, row = append(timing.Head, span(bucket)), append(row, percent(bucket.Refused, bucket.Verifies))
		}
		timing.Rows = append(timing.Rows, row)
	}
	return []table{safety, speed, timing}
}

func safetyRow(r lab.Round) []string {
	row := []string{string(r.Mode), strconv.Itoa(r.Number), percent(r.Accepted, r.Verifies)}
	for _, count := range []int{r.RightRefusals, r.FalseRefusals, r.EmptyReads, r.StaleAccepts, r.LostUpdates, r.Rollbacks, r.DoubleSpends} {
		row = append(row, strconv.Itoa(count))
	}
	final := "unknown"
	if r.FinalIsLast != nil {
		final = map[bool]string{true: "yes", false: "no"}[*r.FinalIsLast]
	}
	return append(row, final, string(r.Linearizable))
}

func speedRow(r lab.Round) []string {
	waitP50, waitP99 := none, none
	if r.Mode == guard.Lock {
		waitP50, waitP99 = figure(r.LockWait.P50Ms), figure(r.LockWait.P99Ms)
	}
	return []string{
		string(r.Mode), strconv.Itoa(r.Number), figure(r.Throughput), figure(r.Verify.P50Ms), figure(r.Verify.P99Ms),
		figure(r.Refresh.P50Ms), figure(r.Refresh.P99Ms), waitP50, waitP99, strconv.Itoa(r.Unanswered),
	}
}

func byOffset(r lab.Round) []history.Bucket { return r.Offsets }
func overTime(r lab.Round) []history.Bucket { return r.Slices }

// pool adds up the same buckets of several rounds.
func pool(rounds []lab.Round, of func(lab.Round) []history.Bucket) []history.Bucket {
	pooled := make([]history.Bucket, len(of(rounds[0])))
	for _, round := range rounds {
		for i, bucket := range of(round) {
			bucket.Verifies += pooled[i].Verifies
			bucket.Refused += pooled[i].Refused
			pooled[i] = bucket
		}
	}
	return pooled
}

func span(b history.Bucket) string {
	switch {
	case b.FromMs == nil:
		return fmt.Sprintf("<%g", *b.ToMs)
	case b.ToMs == nil:
		return fmt.Sprintf(">%g", *b.FromMs)
	}
	return fmt.Sprintf("%g..%g", *b.FromMs, *b.ToMs)
}

const none = "-"

// percent never rounds to 0% or 100%: one refusal in a million is the finding.
func percent(part, whole int) string {
	share := 100 * float64(part) / float64(whole)
	switch {
	case whole == 0:
		return none
	case part == 0, part == whole:
		return fmt.Sprintf("%.0f%%", share)
	case share < 0.1:
		return "<0.1%"
	case share > 99.9:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", share)
}

// figure keeps two significant digits, and all of a whole number's.
func figure(value float64) string {
	if value <= 0 {
		return "0"
	}
	return strconv.FormatFloat(value, 'f', min(max(1-int(math.Floor(math.Log10(value))), 0), 3), 64)
}

// logEvery spaces the lines of a long round where they cannot overwrite each other.
const logEvery = 15 * time.Second

// Progress shows where an experiment stands.
type Progress struct {
	out      io.Writer
	terminal bool
	nextLine time.Duration
}

// NewProgress keeps one line up to date on a terminal, and elsewhere writes a log.
func NewProgress(out io.Writer, terminal bool) *Progress {
	return &Progress{out: out, terminal: terminal}
}

// Show reports the experiment's progress.
func (p *Progress) Show(state lab.Progress) {
	p.Clear()
	round := fmt.Sprintf("round %d of %d, %s on %s", state.Round, state.Rounds, state.Mode, state.Store)
	running := fmt.Sprintf("%s: %v, %d calls", round, state.Elapsed.Round(time.Second), state.Calls)
	switch {
	case state.Done != nil:
		p.nextLine = 0
		p.write(fmt.Sprintf("%s: %s, %s accepted\n", round, state.Done.Verdict, percent(state.Done.Accepted, state.Done.Verifies)))
	case p.terminal:
		p.write(running)
	case state.Elapsed >= p.nextLine:
		p.nextLine += logEvery
		p.write(running + "\n")
	}
}

// Clear takes an unfinished line off the terminal.
func (p *Progress) Clear() {
	if p.terminal {
		p.write("\r\x1b[K")
	}
}

// write drops an error: an experiment need not end because nobody is watching.
func (p *Progress) write(text string) { _, _ = io.WriteString(p.out, text) }
