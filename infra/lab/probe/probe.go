// Package probe looks for races in a running HTTP service, from the outside.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/lockstep/lockstep/infra/lab/scenario"
)

// Name names a probe.
type Name string

// The probes.
const (
	DoubleSpend           Name = "double-spend"
	ParallelGuesses       Name = "parallel-guesses"
	GuessesAfterResend    Name = "guesses-after-resend"
	RefusalsDuringRefresh Name = "refusals-during-refresh"
)

var names = []Name{DoubleSpend, ParallelGuesses, GuessesAfterResend, RefusalsDuringRefresh}

// Config is a run of probes.
type Config struct {
	URL      *url.URL
	Scenario *scenario.Scenario
	// Probes is all that the scenario describes, if it is empty.
	Probes []Name
	// Workers is the size of a burst, and the most requests under way at once.
	Workers int
	// Trials is how many subjects each probe tries, unless one shows a violation.
	Trials int
	// Rate is the most requests a second, over time.
	Rate int
	// Progress is told of each probe as it starts, unless it is nil.
	Progress func(Name)

	// dial lets tests run on simulated time, which a real socket does not follow.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Validate names the first flag that is out of range.
func (c Config) Validate() error {
	for _, name := range c.Probes {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--probes: %q is not one of %v", name, names)
		}
		if !c.describes(name) {
			return fmt.Errorf("--probes: %s needs a %q section in the scenario", name, section(name))
		}
	}
	switch {
	case c.Workers < 2 || c.Workers > 200:
		return fmt.Errorf("--workers must be from 2 to 200, not %d", c.Workers)
	case c.Trials < 1 || c.Trials > 200:
		return fmt.Errorf("--trials must be from 1 to 200, not %d", c.Trials)
	case c.Rate < 1 || c.Rate > 5000:
		return fmt.Errorf("--rate must be from 1 to 5000, not %d", c.Rate)
	case c.runs(ParallelGuesses) && c.Workers <= int(*c.Scenario.Code.MaxAttempts):
		return fmt.Errorf("--workers must be above the limit of %d guesses for %s to test it", *c.Scenario.Code.MaxAttempts, ParallelGuesses)
	}
	return nil
}

func section(name Name) string {
	if name == RefusalsDuringRefresh {
		return "token"
	}
	return "code"
}

func (c Config) describes(name Name) bool {
	if name == RefusalsDuringRefresh {
		return c.Scenario.Token != nil
	}
	return c.Scenario.Code != nil
}

func (c Config) runs(name Name) bool {
	return c.describes(name) && (len(c.Probes) == 0 || slices.Contains(c.Probes, name))
}

type runner struct {
	Config
	client *client
	pace   pace
}

func (r *runner) codeSubject() subject {
	return subject{flow: &r.Scenario.Code.Flow, wrong: r.Scenario.Code.Wrong}
}

func (r *runner) subjectFor(name Name) subject {
	if name == RefusalsDuringRefresh {
		return subject{flow: &r.Scenario.Token.Flow}
	}
	return r.codeSubject()
}

// Run runs the probes of a valid config. After an error the result holds those
// that had ended.
func Run(ctx context.Context, config Config) (Result, error) {
	r := &runner{Config: config, client: newClient(config)}
	defer r.client.transport.CloseIdleConnections()
	result := Result{URL: config.URL.String(), Workers: config.Workers, Verdict: Undecided}
	controlled := map[string]bool{}
	for _, name := range names {
		if !r.runs(name) {
			result.Probes = append(result.Probes, r.skip(name))
			continue
		}
		if r.Progress != nil {
			r.Progress(name)
		}
		if kind := section(name); !controlled[kind] {
			controlled[kind] = true
			if err := r.control(ctx, r.subjectFor(name)); err != nil {
				return result, cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w", kind, err))
			}
		}
		outcome := r.probe(ctx, name)
		if err := context.Cause(ctx); err != nil {
			return result, err
		}
		if result.Probes = append(result.Probes, outcome); outcome.Verdict == Violation {
			result.Verdict = Violation
		}
	}
	if !slices.ContainsFunc(result.Probes, func(o Outcome) bool { return o.Verdict == Violation || o.Verdict == Undecided }) {
		result.Verdict = Passed
	}
	return result, nil
}

func (r *runner) skip(name Name) Outcome {
	if r.describes(name) {
		return Outcome{Probe: name, Verdict: Skipped, Detail: "not named in --probes"}
	}
	return Outcome{Probe: name, Verdict: Skipped, Detail: fmt.Sprintf("the scenario has no %q section", section(name))}
}

// maxErrors ends a probe on a service that has stopped working.
const maxErrors = 3

func (r *runner) probe(ctx context.Context, name Name) Outcome {
	trial := map[Name]func(context.Context, subject, int) (finding, error){
		DoubleSpend: r.doubleSpend, ParallelGuesses: r.parallelGuesses,
		GuessesAfterResend: r.guessesAfterResend, RefusalsDuringRefresh: r.refusalsDuringRefresh,
	}[name]
	outcome := Outcome{Probe: name}
	found, failures := tally{}, 0
	for ; outcome.Trials < r.Trials && len(found[Violation]) == 0 && failures < maxErrors; outcome.Trials++ {
		err := r.asSubject(ctx, r.subjectFor(name), func(s subject) error {
			f, err := trial(ctx, s, outcome.Trials)
			found.add(f)
			outcome.RightRefusals += f.rightRefusals
			return err
		})
		if err != nil {
			failures++
			found.add(unclear("%v", err))
		}
		if ctx.Err() != nil {
			return outcome
		}
	}
	sum := found.sum(outcome.Trials < r.Trials)
	if name == ParallelGuesses && sum.verdict == Passed && r.Scenario.Code.Wrong == nil {
		var err error
		if sum, err = r.hiddenGuesses(ctx); err != nil {
			sum = unclear("%v", err)
		}
	}
	outcome.Verdict, outcome.Detail = sum.verdict, sum.detail
	outcome.Requests, outcome.Unanswered = r.client.requests.Swap(0), r.client.unanswered.Swap(0)
	if outcome.RightRefusals > 0 {
		outcome.Detail += fmt.Sprintf("; %d verifies were refused after a refresh may have ended their value", outcome.RightRefusals)
	}
	if outcome.Unanswered > 0 {
		outcome.Detail += fmt.Sprintf("; %d requests failed, the last with %s", outcome.Unanswered, r.client.lastFailure.Load())
	}
	return outcome
}

// control checks, one request at a time, that the scenario tells a right value
// from a wrong one. Without that, a probe would pass whatever the service did.
func (r *runner) control(ctx context.Context, kind subject) error {
	err := r.asSubject(ctx, kind, func(s subject) error {
		right, err := s.issue(ctx)
		if err != nil {
			return err
		}
		if got := s.send(ctx, s.flow.Verify, right); s.meaning(got) != accepted {
			return fmt.Errorf(`a right value got %s, which is not what "success" describes`, got)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.asSubject(ctx, kind, func(s subject) error {
		right, err := s.issue(ctx)
		if err != nil {
			return err
		}
		guesses, err := wrongGuesses(right, 1)
		if err != nil {
			return err
		}
		switch got := s.send(ctx, s.flow.Verify, guesses[0]); {
		case s.meaning(got) == accepted:
			return fmt.Errorf(`a wrong value got %s, which is what "success" describes`, got)
		case s.meaning(got) == refused:
			return nil
		case s.wrong != nil:
			return fmt.Errorf(`a wrong value got %s, which is not what "wrong" describes`, got)
		default:
			return fmt.Errorf("a wrong value got %s, and not a refusal", got)
		}
	})
}
