package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/lockstep/lockstep/infra/cli"
	"github.com/lockstep/lockstep/infra/lab"
	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/lab/report"
)

// Any other error is cli.ExitFault, so CI can tell a race from a service that is down.
const (
	exitViolation = cli.ExitRefused
	exitUndecided = 4
)

type labCommand struct {
	Run  labRunCommand  `cmd:"" default:"withargs" help:"Compare ways to guard one shared token."`
	HTTP labHTTPCommand `cmd:"" name:"http" help:"Probe a running service for races."`
}

// BeforeReset makes "lab --help" show the flags that a bare "lab" takes.
func (*labCommand) BeforeReset(parsed *kong.Context) error {
	if selected := parsed.Selected(); selected.DefaultCmd != nil {
		parsed.Path = append(parsed.Path, &kong.Path{Parent: selected, Command: selected.DefaultCmd, Flags: selected.DefaultCmd.Flags})
	}
	return nil
}

type labRunCommand struct {
	// Not LOCKSTEP_STORE, which on a server names the store that holds real logins.
	Store       string        `env:"LOCKSTEP_LAB_STORE" placeholder:"URL" help:"postgres://..., dynamodb://TABLE or redis://... (default: SQLite in a temporary folder)."`
	Modes       []guard.Mode  `placeholder:"MODE" help:"Any of naive, lock, atomic and lockstep (default: all that the store can run)."`
	Workers     int           `default:"100" help:"Workers that share the token, 2 to 1000."`
	Ratio       float64       `default:"0.5" help:"Share of the workers that refresh; the others verify."`
	Duration    time.Duration `default:"10s" help:"Length of a round, up to 10m."`
	Repeats     int           `default:"3" help:"Rounds for each mode."`
	Seed        uint64        `default:"1" help:"Seed of the workers' pauses."`
	Pause       time.Duration `default:"10ms" help:"A worker's mean wait between calls."`
	Transit     time.Duration `default:"0s" help:"Time from a verifier getting a value until it shows it."`
	Delay       time.Duration `default:"0s" help:"Delay injected into every read of the store, in all modes."`
	Grace       time.Duration `default:"30s" help:"How long a replaced value stays good in lockstep mode."`
	DeleteFirst bool          `help:"In naive and lock mode, delete the old value before writing the new one."`
	Codes       int           `default:"20" help:"One-time codes that workers race to spend after each round."`
	JSON        bool          `help:"Print the result as JSON."`
	Timeline    string        `placeholder:"FILE" help:"Write every call to this file, as JSON Lines."`
	Report      string        `placeholder:"FILE" help:"Write a self-contained HTML report to this file."`
}

func (*labRunCommand) Help() string {
	return `The word "run" may be left out. To probe a running service instead, see "lockstep lab http --help".`
}

func (c *labRunCommand) config() lab.Config {
	return lab.Config{
		Modes: c.Modes, Workers: c.Workers, Ratio: c.Ratio, Duration: c.Duration, Repeats: c.Repeats, Seed: c.Seed,
		Pause: c.Pause, Transit: c.Transit, Codes: c.Codes,
		Options: guard.Options{Delay: c.Delay, DeleteFirst: c.DeleteFirst, Grace: c.Grace},
	}
}

func (c *labRunCommand) Validate() error {
	if c.Report != "" && c.Report == c.Timeline {
		return errors.New("--report and --timeline name the same file")
	}
	return c.config().Validate()
}

func (c *labRunCommand) Run(ctx context.Context) (err error) {
	// A closed terminal or pipe must not leave scratch records behind either.
	if !signal.Ignored(syscall.SIGHUP) { // It is under nohup.
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	signal.Ignore(syscall.SIGPIPE)
	if c.Store == "sqlite" { // As serve names it.
		c.Store = ""
	}
	store, err := lab.OpenStore(ctx, c.Store, c.Workers)
	if errors.Is(err, lab.ErrUnknownStore) {
		return usageError(err)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	experiment, err := lab.New(c.config(), store)
	if err != nil {
		return usageError(err)
	}
	// The files are made first, so that a wrong path costs no experiment.
	var page io.Writer
	for path, writer := range map[string]*io.Writer{c.Report: &page, c.Timeline: &experiment.Timeline} {
		if path == "" {
			continue
		}
		file, failure := os.Create(path)
		if failure != nil {
			return usageError(failure)
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		*writer = file
	}
	progress := report.NewProgress(os.Stderr, term.IsTerminal(int(os.Stderr.Fd())))
	experiment.Progress = progress.Show
	result, err := experiment.Run(ctx)
	progress.Clear()
	return errors.Join(err, c.show(result, page), lockstepVerdict(result))
}

func (c *labRunCommand) show(result lab.Result, page io.Writer) (err error) {
	if page != nil {
		err = report.HTML(page, result)
	}
	switch {
	case c.JSON:
		return errors.Join(err, printLabJSON(result))
	case len(result.Rounds) > 0:
		return errors.Join(err, report.Text(os.Stdout, result))
	}
	return err
}

// lockstepVerdict fails the command in lockstep mode only: a violation in another
// mode is what the experiment is there to show.
func lockstepVerdict(result lab.Result) error {
	for _, summary := range result.Modes {
		switch {
		case summary.Mode != guard.Lockstep:
		case summary.Verdict == lab.Broken:
			return cli.WithStatus(exitViolation, errors.New("lockstep mode broke the contract"))
		case summary.Verdict == lab.Undecided:
			return cli.WithStatus(exitUndecided, errors.New("lockstep mode is undecided"))
		}
	}
	return nil
}

func printLabJSON[T any](result T) error {
	text, err := json.Marshal(result, jsontext.WithIndent("  "))
	if err == nil {
		_, err = fmt.Printf("%s\n", text)
	}
	return err
}
