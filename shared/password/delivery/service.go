// Package delivery carries each password change to the user's targets.
//
// Service.Start makes the task, in the change's own transaction. A Worker claims
// it, calls the targets and records the results. Service.Sweep finds the tasks that
// were left behind, and the rest of Service is for operators.
package delivery

import (
	"errors"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Service starts, lists, retries, cancels and sweeps tasks.
type Service struct {
	DB       *txn.DB
	Queue    queue.Sender
	Log      *slog.Logger
	Metrics  metrics.Recorder
	Settings Settings
}

// Settings are the operator's choices.
type Settings struct {
	// MaxRetries is how many more attempts follow the first.
	MaxRetries int
	// RetryDelay is the wait before the first retry.
	RetryDelay time.Duration
	// InFlightTimeout is how long a worker has to report on a task.
	InFlightTimeout time.Duration
}

// DefaultSettings returns the documented defaults.
func DefaultSettings() Settings {
	return Settings{MaxRetries: 3, RetryDelay: 5 * time.Second, InFlightTimeout: 30 * time.Second}
}

// Validate names a setting that is out of range.
func (s Settings) Validate() error {
	switch {
	case s.MaxRetries < 0:
		return errors.New("max-retries must not be negative")
	case s.RetryDelay <= 0:
		return errors.New("retry-delay must be positive")
	case s.InFlightTimeout <= 0:
		return errors.New("inflight-timeout must be positive")
	}
	return nil
}
