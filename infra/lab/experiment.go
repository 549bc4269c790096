// Package lab runs a controlled collision: the same workers on one shared token, in
// rounds that differ only in how the token is guarded.
//
// Below it, guard has the ways of guarding the token, history checks a round's calls,
// and report prints the result. Packages probe and scenario are `lockstep lab http`,
// which tests a running service and shares no code with the experiment.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/lab/history"
)

const removeTimeout = time.Minute

// Experiment is a Config on a store.
type Experiment struct {
	Config
	Store Store
	// Timeline receives every call as a line of JSON, unless it is nil.
	Timeline io.Writer
	// Progress is called about once a second, and when a round ends, unless it is nil.
	Progress func(Progress)

	// windowSize replaces defaultWindowSize, unless it is zero.
	windowSize int
}

// Progress is where an experiment stands.
type Progress struct {
	Round, Rounds int
	Mode          guard.Mode
	Store         string
	Elapsed       time.Duration
	Calls         int64
	// Done is the round's result, once it has one.
	Done *Round
}

// New returns the experiment that a valid config describes on a store.
func New(config Config, store Store) (*Experiment, error) {
	if len(config.Modes) == 0 {
		config.Modes = store.Modes()
	}
	for _, mode := range config.Modes {
		if !slices.Contains(store.Modes(), mode) {
			return nil, fmt.Errorf("--modes: %s cannot run on %s, which is not one of Lockstep's stores", mode, store.Name)
		}
	}
	return &Experiment{Config: config, Store: store}, nil
}

// Run runs every round. After an error, which may be that ctx ended, the result
// holds the rounds that were complete. Either way the scratch records are gone,
// or the error says that they are not.
func (e *Experiment) Run(ctx context.Context) (Result, error) {
	var rounds []Round
	for repeat := range e.Repeats {
		for turn := range e.Modes {
			// Each repeat starts one mode later, so none always meets a cold store.
			mode := e.Modes[(repeat+turn)%len(e.Modes)]
			done, err := e.runRound(ctx, Round{Number: len(rounds) + 1, Mode: mode, Repeat: repeat + 1})
			if err != nil {
				return e.result(rounds), fmt.Errorf("round %d (%s): %w", len(rounds)+1, mode, err)
			}
			rounds = append(rounds, done)
		}
	}
	return e.result(rounds), nil
}

func (e *Experiment) runRound(ctx context.Context, result Round) (_ Round, err error) {
	token, remove, err := e.Store.Scratch(result.Mode, e.Options)
	if err != nil {
		return Round{}, err
	}
	defer func() {
		removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		if failure := remove(removing); failure != nil {
			err = errors.Join(err, fmt.Errorf("scratch records are left under lab#, and expire in a day: %w", failure))
		}
	}()
	var grace history.Grace
	if result.Mode == guard.Lockstep {
		grace = history.Grace(e.Grace)
	}
	r := &round{Experiment: e, result: result, token: token, judge: history.NewJudge(grace, e.Duration), began: time.Now()}
	if err := r.run(ctx); err != nil {
		return Round{}, cmp.Or(context.Cause(ctx), err)
	}
	r.report(&r.result)
	return r.result, nil
}

// Config is an experiment. Each field is the flag of the same name.
type Config struct {
	// Modes is all that the store can run, if it is empty.
	Modes   []guard.Mode
	Workers int
	// Ratio is the share of the workers that refresh.
	Ratio    float64
	Duration time.Duration
	Repeats  int
	Seed     uint64
	// Pause is a worker's mean wait between calls.
	Pause time.Duration
	// Transit is the time from a verifier getting a value until it shows it.
	Transit time.Duration
	// Codes is how many one-time codes are raced for at the end of each round.
	Codes int
	guard.Options
}

func (c Config) refreshers() int { return int(math.Round(float64(c.Workers) * c.Ratio)) }

// Validate names the first flag that is out of range.
func (c Config) Validate() error {
	if err := cmp.Or(
		within("workers", c.Workers, 2, 1000),
		within("ratio", c.Ratio, 0, 1),
		within("duration", c.Duration, 100*time.Millisecond, 10*time.Minute),
		within("repeats", c.Repeats, 1, 100),
		within("seed", c.Seed, 0, 1<<53), // Any reader of the JSON keeps it exact.
		within("pause", c.Pause, 0, 10*time.Second),
		within("transit", c.Transit, 0, time.Minute),
		within("codes", c.Codes, 1, 1000),
		within("delay", c.Delay, 0, time.Second),
		within("grace", c.Grace, 0, time.Hour),
	); err != nil {
		return err
	}
	if n := c.refreshers(); n == 0 || n == c.Workers {
		return fmt.Errorf("--ratio %v makes %d of %d workers refresh; at least one must refresh and one verify", c.Ratio, n, c.Workers)
	}
	if c.Grace%time.Second != 0 {
		return fmt.Errorf("--grace must be whole seconds, not %v", c.Grace)
	}
	for i, mode := range c.Modes {
		if mode.Describe() == "" {
			return fmt.Errorf("--modes: %q is not naive, lock, atomic or lockstep", mode)
		}
		if slices.Contains(c.Modes[:i], mode) {
			return fmt.Errorf("--modes names %s twice; --repeats runs a mode again", mode)
		}
	}
	return nil
}

func within[T cmp.Ordered](flag string, value, least, most T) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("--%s must be from %v to %v, not %v", flag, least, most, value)
}
