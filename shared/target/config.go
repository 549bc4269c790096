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

// Type is the target's descriptor. It is zero for a type that this release does not know.
func (c Config) Type() Type {
	t, _ := typeNamed(c.Settings.Type)
	return t
}

// TakesDeltas is Type.TakesDeltas.
func (c Config) TakesDeltas() bool { return c.Type().TakesDeltas }

// FencedByValue reports whether the target stores no version, so that a late write is
// stopped only if each version has a different value. Drivers store a version beside
// an unsalted format only.
func (c Config) FencedByValue() bool { return !c.TakesDeltas() && c.Format().Salted() }

// HoldsImported reports whether an imported hash is assumed to have come from this target.
func (c Config) HoldsImported(hash string) bool {
	prefix := c.Type().ImportPrefix
	return prefix != "" && strings.HasPrefix(hash, prefix)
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
