package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/remote"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	// MaxPerUser is the most targets on one user's list, and the most that are for everyone.
	MaxPerUser = 16
	// maxListBytes keeps the list within one DynamoDB item.
	maxListBytes = 300 << 10
)

var (
	targets = kind.Declare("target", restore, kind.Nameless)
	// The list is one record, so that a transaction reads it consistently, without an index.
	listKey = targets.Key("all", "list")
)

func restore(item *kind.Item, gap kind.Gap) (keep bool, err error) {
	if item.Key.Sort == stampSort {
		return false, nil // It is of the list before this edit.
	}
	return kind.Edit(func(configs *Configs, _ kind.Gap) {
		for i := range *configs {
			(*configs)[i].Restored = true
		}
	})(item, gap)
}

// Load reads the list of targets.
func Load(tx *txn.Tx) (Configs, error) {
	var configs Configs
	_, err := tx.Get(listKey, &configs)
	return configs, err
}

// Registry manages the list of targets.
type Registry struct {
	DB *txn.DB
	// RefuseLocal refuses a URL on a loopback or link-local address.
	RefuseLocal bool
}

// Put creates a target, or replaces its settings.
func (r Registry) Put(ctx context.Context, name string, request wire.TargetRequest) (wire.Target, error) {
	if err := field.Name("name", name); err != nil {
		return wire.Target{}, err
	}
	return txn.Run(ctx, r.DB, func(tx *txn.Tx) (wire.Target, error) {
		configs, err := Load(tx)
		if err != nil {
			return wire.Target{}, err
		}
		old, _ := configs.Named(name)
		config, err := replacement(old, name, request)
		if err != nil {
			return wire.Target{}, err
		}
		if r.RefuseLocal {
			endpoint, err := ParseEndpoint(config.Settings)
			if err = cmp.Or(err, endpoint.CheckNotLocal()); err != nil {
				return wire.Target{}, err
			}
		}
		configs = append(configs.without(name), config)
		slices.SortFunc(configs, func(a, b Config) int { return cmp.Compare(a.Name, b.Name) })
		if err := configs.checkLimits(); err != nil {
			return wire.Target{}, err
		}
		return config.View(), save(tx, configs)
	})
}

func replacement(old Config, name string, request wire.TargetRequest) (Config, error) {
	// A kept secret must not follow a changed URL to a server that never had it.
	if request.Secret == nil && old.Secret != "" && old.Settings.URL == request.URL {
		request.Secret = &old.Secret
	}
	settings, err := Normalize(request)
	config := Config{ID: cmp.Or(old.ID, rand.Text()[:16]), Name: name, Settings: settings, Restored: old.Restored}
	if request.Secret != nil {
		config.Secret = *request.Secret
	}
	return config, err
}

func (cs Configs) checkLimits() error {
	defaults, forEveryone := 0, 0
	for _, c := range cs {
		if c.Settings.Default {
			defaults++
		}
		if c.Settings.Everyone {
			forEveryone++
		}
	}
	switch {
	case defaults > MaxPerUser:
		return problem.Invalid("default", "is already set on %d targets, the most that a user can have", MaxPerUser)
	case forEveryone > MaxPerUser:
		return problem.Invalid("everyone", "is already set on %d targets, the most that may have it", MaxPerUser)
	}
	encoded, err := json.Marshal(cs)
	if len(encoded) > maxListBytes {
		return problem.New(problem.InvalidRequest, "the settings of all targets together would be over 300 KiB")
	}
	return err
}

func (cs Configs) without(name string) Configs {
	return slices.DeleteFunc(cs, func(c Config) bool { return c.Name == name })
}

// View is the target without its secret.
func (c Config) View() wire.Target {
	return wire.Target{Name: c.Name, TargetSettings: withDefaults(c.Settings), WriteOnly: c.TakesDeltas()}
}

// Delete removes a target. Users' lists name it by ID, so it leaves them too.
func (r Registry) Delete(ctx context.Context, name string) error {
	return r.DB.Update(ctx, func(tx *txn.Tx) error {
		configs, _, err := LoadNamed(tx, name)
		if err != nil {
			return err
		}
		return save(tx, configs.without(name))
	})
}

// Check tests a target without changing any user.
func (r Registry) Check(ctx context.Context, connector Connector, name string) (wire.TargetCheck, error) {
	config, err := txn.Run(ctx, r.DB, func(tx *txn.Tx) (Config, error) {
		_, config, err := LoadNamed(tx, name)
		return config, err
	})
	if err != nil {
		return wire.TargetCheck{}, err
	}
	return config.Check(ctx, connector), nil
}

// Check is Registry.Check for a target that has been read.
func (c Config) Check(ctx context.Context, connector Connector) wire.TargetCheck {
	target, err := connector.Connect(c)
	if err != nil {
		return remote.Verdict([]wire.Finding{remote.NewFinding(remote.StepConnection, err, "", "")})
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout())
	defer cancel()
	return remote.Verdict(target.Check(ctx))
}

// LoadNamed is Load, and also returns the target that a caller has named.
func LoadNamed(tx *txn.Tx, name string) (Configs, Config, error) {
	if err := field.Name("name", name); err != nil {
		return nil, Config{}, err
	}
	configs, err := Load(tx)
	config, ok := configs.Named(name)
	if err == nil && !ok {
		err = problem.New(problem.NotFound, "no target is named %s", name)
	}
	return configs, config, err
}
