// Package passwordsync changes and checks passwords, and carries each change to
// the user's targets. Service is the trigger, the operator's moves and the
// sweeper; Worker delivers.
package passwordsync

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Service holds what every part of the sync needs.
type Service struct {
	DB *txn.DB
	// Hasher may be nil in a process that never sees a plaintext password.
	Hasher   Hasher
	Queue    queue.Sender
	Log      *slog.Logger
	Metrics  metrics.Recorder
	Settings Settings
}

// Hasher makes and checks slow hashes. Package passhash has the real one.
type Hasher interface {
	// Admit waits for a turn to run a request that hashes, or refuses it.
	Admit(ctx context.Context, costly bool) (release func(), err error)
	// Costly reports whether a request that checks hash needs a costly turn.
	Costly(hash string) bool
	Hash(ctx context.Context, password string) (string, error)
	// Check costs the same for any guess, and for the empty hash of an unknown
	// user. The witness is a slow hash of the guess.
	Check(ctx context.Context, hash, guess string) (ok bool, witness string, err error)
}

// Settings are the operator's choices.
type Settings struct {
	// MaxRetries is how many more attempts follow the first.
	MaxRetries int
	// RetryDelay is the wait before the first retry.
	RetryDelay time.Duration
	// InFlightTimeout is how long a worker has to report on a task.
	InFlightTimeout   time.Duration
	MinPasswordLength int
}

// DefaultSettings are those of the contract.
func DefaultSettings() Settings {
	return Settings{MaxRetries: 3, RetryDelay: 5 * time.Second, InFlightTimeout: 30 * time.Second, MinPasswordLength: 8}
}

// Validate names a setting that the sync cannot work with.
func (s Settings) Validate() error {
	switch {
	case s.MaxRetries < 0:
		return errors.New("max-retries must not be negative")
	case s.RetryDelay <= 0:
		return errors.New("retry-delay must be positive")
	case s.InFlightTimeout <= 0:
		return errors.New("inflight-timeout must be positive")
	case s.MinPasswordLength < 1 || s.MinPasswordLength > 256:
		return errors.New("min-password-length must be from 1 to 256")
	}
	return nil
}
