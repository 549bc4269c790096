package server

import (
	"time"

	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/delivery"
)

// Config is the flags of lockstep serve. Defaults gives their defaults.
type Config struct {
	Listen string `default:"127.0.0.1:8080" placeholder:"ADDRESS" help:"Address of the API; port 0 takes a free one (default: ${default})."`
	Location
	Queue           string `placeholder:"URL" help:"SQS queue that wakes the workers (default: a queue in memory)."`
	DeadLetterQueue string `placeholder:"URL" help:"SQS queue that gets a letter for each task that the worker fails."`

	MaxRetries        int           `default:"3" help:"Attempts at a sync after the first."`
	RetryDelay        time.Duration `default:"5s" help:"Wait before the first retry; it grows fourfold each time, up to 15m."`
	InflightTimeout   time.Duration `default:"30s" help:"Time that a worker has to report on a task."`
	MinPasswordLength int           `default:"8" help:"Fewest characters in a new password."`

	TLS
	Monitoring
}

// Defaults is the configuration of a node with the given data folder, on a free loopback port.
func Defaults(data string) Config {
	s := delivery.DefaultSettings()
	return Config{
		Listen: "127.0.0.1:0", Location: Location{Data: data},
		MaxRetries: s.MaxRetries, RetryDelay: s.RetryDelay, InflightTimeout: s.InFlightTimeout, MinPasswordLength: password.DefaultPolicy().MinLength,
	}
}

func (c Config) settings() delivery.Settings {
	return delivery.Settings{MaxRetries: c.MaxRetries, RetryDelay: c.RetryDelay, InFlightTimeout: c.InflightTimeout}
}

func (c Config) policy() password.Policy { return password.Policy{MinLength: c.MinPasswordLength} }
