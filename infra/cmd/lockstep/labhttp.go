package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/lockstep/lockstep/infra/cli"
	"github.com/lockstep/lockstep/infra/lab/probe"
	"github.com/lockstep/lockstep/infra/lab/scenario"
	"github.com/lockstep/lockstep/shared/platform/textfile"
)

type labHTTPCommand struct {
	URL        string       `required:"" placeholder:"URL" help:"The service to probe. Nothing else is called."`
	APIKeyFile string       `name:"api-key-file" predictor:"file" placeholder:"FILE" help:"A file with a Lockstep key that has the tokens scope, in place of LOCKSTEP_API_KEY. Neither is used with --scenario."`
	Scenario   string       `placeholder:"FILE" help:"Description of a service other than Lockstep, in YAML or JSON."`
	Probes     []probe.Name `placeholder:"PROBE" help:"Any of double-spend, parallel-guesses, guesses-after-resend and refusals-during-refresh (default: all that the scenario describes)."`
	Workers    int          `default:"20" help:"Requests in one burst, 2 to 200."`
	Trials     int          `default:"20" help:"Bursts for each probe, each with a new subject, up to 200."`
	Rate       int          `default:"200" help:"Most requests a second, up to 5000."`
	JSON       bool         `help:"Print the result as JSON."`
}

func (c *labHTTPCommand) Run(ctx context.Context) error {
	config, err := c.config()
	if err != nil {
		return usageError(err)
	}
	config.Progress = func(name probe.Name) { fmt.Fprintf(os.Stderr, "probing %s for %s\n", config.URL, name) }
	result, err := probe.Run(ctx, config)
	if err != nil && len(result.Probes) == 0 {
		return err
	}
	var printErr error
	if c.JSON {
		printErr = printLabJSON(result)
	} else {
		_, printErr = fmt.Print(result.Table())
	}
	switch {
	case result.Verdict == probe.Violation:
		err = errors.Join(err, cli.WithStatus(exitViolation, errors.New("the service has a violation")))
	case result.Verdict == probe.Undecided && err == nil:
		err = cli.WithStatus(exitUndecided, errors.New("a probe is undecided, which is not a pass"))
	}
	return errors.Join(err, printErr)
}

func (c *labHTTPCommand) config() (config probe.Config, err error) {
	config = probe.Config{Probes: c.Probes, Workers: c.Workers, Trials: c.Trials, Rate: c.Rate}
	if config.URL, err = probe.ParseURL(c.URL); err != nil {
		return config, err
	}
	if config.Scenario, err = c.readScenario(); err != nil {
		return config, err
	}
	return config, config.Validate()
}

// apiKey is never an argument, because other users of a machine can read those.
func (c *labHTTPCommand) apiKey() (string, error) {
	if c.APIKeyFile == "" {
		return strings.TrimSpace(os.Getenv("LOCKSTEP_API_KEY")), nil
	}
	return textfile.ReadSecret(c.APIKeyFile)
}

func (c *labHTTPCommand) readScenario() (*scenario.Scenario, error) {
	if c.Scenario == "" {
		key, err := c.apiKey()
		if err != nil {
			return nil, err
		}
		if key == "" {
			return nil, errors.New("set LOCKSTEP_API_KEY or --api-key-file to probe Lockstep, or give --scenario for another service")
		}
		return scenario.Lockstep(key)
	}
	file, err := os.Open(c.Scenario)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	described, err := scenario.Read(file, os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Scenario, err)
	}
	return described, nil
}
