package passwordsync

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/target"
)

// user is a password record with its delta and the targets that exist.
type user struct {
	password.Record
	id      string
	delta   password.Delta
	configs target.Configs
}

func recordKey(userID string) store.Key {
	return store.Key{Partition: "pwd#" + store.Digest(userID), Sort: "record"}
}

func deltaKey(userID string) store.Key {
	return store.Key{Partition: recordKey(userID).Partition, Sort: "delta"}
}

// errStaleRead makes a decision start again when its reads straddle a change.
var errStaleRead = fmt.Errorf("a newer change arrived between two reads: %w", store.ErrConflict)

// user reads a user, who need not exist.
func (u *unit) user(id string) (*user, error) {
	keys, err := u.List(recordKey(id).Partition)
	if err != nil {
		return nil, err
	}
	usr := &user{id: id}
	if slices.Contains(keys, recordKey(id)) {
		if _, err := u.Get(recordKey(id), &usr.Record); err != nil {
			return nil, err
		}
	} else {
		var floor versionFloor
		if _, err := u.Get(floorKey, &floor); err != nil {
			return nil, err
		}
		usr.MinNextVersion = floor.Version
	}
	if slices.Contains(keys, deltaKey(id)) {
		if _, err := u.Get(deltaKey(id), &usr.delta); err != nil {
			return nil, err
		}
	}
	if usr.configs, err = target.Load(u.Tx); err != nil {
		return nil, err
	}
	usr.expectImportedHash() // Release 1 stored its imports without this.
	return usr, nil
}

// expectImportedHash takes a hash that was imported in an LDAP scheme for what
// the user's directories hold, so that a password set there later is a conflict.
func (usr *user) expectImportedHash() {
	if !usr.Imported || !strings.HasPrefix(usr.Hash, "{") {
		return
	}
	for _, config := range usr.targets() {
		if config.Settings.Type == wire.TargetLDAP {
			usr.Expect(config.ID, usr.Hash)
		}
	}
}

// existingUser is user for a route that does not create one.
func (u *unit) existingUser(id string) (*user, error) {
	usr, err := u.user(id)
	if err == nil && !usr.Exists() {
		return nil, problem.New(problem.NotFound, "no user has this userId")
	}
	return usr, err
}

func (u *unit) saveRecord(usr *user) {
	maps.DeleteFunc(usr.Fences, func(targetID string, _ password.Fence) bool {
		_, exists := usr.configs.WithID(targetID)
		return !exists
	})
	u.Put(recordKey(usr.id), &usr.Record, store.Schedule{})
}

func (u *unit) saveDelta(usr *user) { u.Put(deltaKey(usr.id), &usr.delta, store.Schedule{}) }

// targets are the user's targets that still exist.
func (usr *user) targets() target.Configs {
	var configs target.Configs
	for _, id := range usr.Targets {
		if config, ok := usr.configs.WithID(id); ok {
			configs = append(configs, config)
		}
	}
	return configs
}

// chooseTargets replaces the user's list with the named targets. With no names
// the list stays, and a new user gets the defaults.
func (usr *user) chooseTargets(names []string) error {
	if names == nil && usr.Exists() {
		return nil
	}
	if len(names) > target.MaxPerUser {
		return problem.Invalid("targets", "must list at most %d targets", target.MaxPerUser)
	}
	usr.Targets = nil
	for _, config := range usr.configs {
		if names == nil && config.Settings.Default && config.Accepts(usr.id) {
			usr.Targets = append(usr.Targets, config.ID)
		}
	}
	for _, name := range names {
		config, ok := usr.configs.Named(name)
		switch {
		case !ok:
			return problem.Invalid("targets", "names %.64q, which is not a target", name)
		case !config.Accepts(usr.id):
			return problem.Invalid("targets", "names %s, whose accounts do not include this user", name)
		case !slices.Contains(usr.Targets, config.ID):
			usr.Targets = append(usr.Targets, config.ID)
		}
	}
	return nil
}

// checkVersion is the compare of a compare-and-set. A deleted user counts as none.
func (usr *user) checkVersion(ifVersion *int64) error {
	var current int64
	if usr.Exists() {
		current = usr.Version
	}
	if ifVersion != nil && *ifVersion != current {
		return problem.New(problem.VersionConflict, "the password is at version %d, not %d", current, *ifVersion)
	}
	return nil
}
