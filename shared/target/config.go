package target

import (
	"strings"
	"time"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// Config is a stored target, with every default filled in.
type Config struct {
	// ID tells this target from an earlier or later one of the same name.
	ID       string              `json:"id"`
	Name     string              `json:"name"`
	Settings wire.TargetSettings `json:"settings"`
	Secret   string              `json:"secret"`
}

// Timeout bounds one delivery.
func (c Config) Timeout() time.Duration {
	return time.Duration(*c.Settings.TimeoutSeconds) * time.Second
}

// Format is the form in which the target holds a password.
func (c Config) Format() verifier.Format { return verifier.Format(c.Settings.HashFormat) }

// Accepts reports whether the target may hold this user's password.
func (c Config) Accepts(userID string) bool {
	return c.Settings.Accounts == nil || field.Matches(c.Settings.Accounts, userID)
}

// FencedByValue reports whether the target keeps no version, so that only a
// value that is unique to its version keeps a late write out.
func (c Config) FencedByValue() bool {
	return c.Settings.Type != wire.TargetWebhook && (c.Settings.Type == wire.TargetLDAP || c.Format().Salted())
}

// TakesDeltas reports whether the target is sent deltas. It can't be read, so
// Lockstep remembers the last hash that it took, and it may be a source too.
func (c Config) TakesDeltas() bool { return c.Settings.Type == wire.TargetWebhook }

// HoldsImported reports whether an imported hash is taken to have come from this target.
func (c Config) HoldsImported(hash string) bool {
	return c.Settings.Type == wire.TargetLDAP && strings.HasPrefix(hash, "{")
}

// Configs is the list of all targets, ordered by name.
type Configs []Config

// Named returns the target with this name.
func (cs Configs) Named(name string) (Config, bool) {
	return cs.find(func(c Config) bool { return c.Name == name })
}

// WithID returns the target with this ID, unless it has been deleted.
func (cs Configs) WithID(id string) (Config, bool) {
	return cs.find(func(c Config) bool { return c.ID == id })
}

func (cs Configs) find(match func(Config) bool) (Config, bool) {
	for _, c := range cs {
		if match(c) {
			return c, true
		}
	}
	return Config{}, false
}
