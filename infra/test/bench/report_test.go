package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var (
	rounds     = flag.Int("rounds", 9, "turns for each contender, after one to warm up")
	turnLength = flag.Duration("turn", 2*time.Second, "length of a turn")
)

// series has a figure for each round.
type series []float64

// alternate gives the contenders their turns. Each round begins with the next one.
func alternate[Result any](contenders ...func() Result) [][]Result {
	results := make([][]Result, len(contenders))
	for round := range *rounds + 1 {
		for i := range contenders {
			who := (round + i) % len(contenders)
			if result := contenders[who](); round > 0 {
				results[who] = append(results[who], result)
			}
		}
	}
	return results
}

func figure[Result any](results []Result, of func(Result) float64) (s series) {
	for _, result := range results {
		s = append(s, of(result))
	}
	return s
}

func rates(trials []trial) series { return figure(trials, func(t trial) float64 { return t.rate }) }

func quantiles(trials []trial, q float64) series {
	return figure(trials, func(t trial) float64 { return t.latencies.ms(q) })
}

func (s series) over(other series) (ratios series) {
	for i := range s {
		ratios = append(ratios, s[i]/other[i])
	}
	return ratios
}

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s series) String() string {
	digits := 2
	if s.median() >= 100 {
		digits = 0
	}
	if len(s) == 1 {
		return fmt.Sprintf("%9.*f", digits, s[0])
	}
	return fmt.Sprintf("%9.*f  (%.*f to %.*f)", digits, s.median(), digits, slices.Min(s), digits, slices.Max(s))
}

// heading also drops Go's own figure, which would be the time of a whole benchmark.
func heading(b *testing.B, title string) {
	b.ReportMetric(0, "ns/op")
	fmt.Printf("\n%s\n", title)
}

func show(name string, s series) { fmt.Printf("  %-50s %s\n", name, s) }

func showAtLeast(name string, s series, goal float64) {
	showGoal(name, s, fmt.Sprint("at least ", goal), s.median() >= goal)
}

func showAtMost(name string, s series, goal float64) {
	showGoal(name, s, fmt.Sprint("at most ", goal), s.median() <= goal)
}

func showGoal(name string, s series, goal string, reached bool) {
	verdict := "MISSED"
	if reached {
		verdict = "reached"
	}
	fmt.Printf("  %-50s %-32s %s: %s\n", name, s, goal, verdict)
}
