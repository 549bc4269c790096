package record

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

// User is a password record with its latest delta, as read in one transaction.
type User struct {
	Record
	ID    string
	Delta Delta
	// AllTargets are all the targets that exist, whether or not the user has them.
	AllTargets target.Configs
}

const recordSort = "record"

func recordKey(userID string) store.Key { return passwords.Key(store.Digest(userID), recordSort) }
func deltaKey(userID string) store.Key  { return passwords.Key(store.Digest(userID), "delta") }

// Get reads only a user's record. It is the zero Record for an unknown user.
func Get(tx *txn.Tx, userID string) (r Record, err error) {
	_, err = tx.Get(recordKey(userID), &r)
	return r, err
}

// Load reads a user, who need not exist.
func Load(tx *txn.Tx, userID string) (*User, error) {
	if _, err := tx.List(recordKey(userID).Partition); err != nil { // One round trip for both records.
		return nil, err
	}
	u := &User{ID: userID}
	found, err := tx.Get(recordKey(userID), &u.Record)
	if err != nil {
		return nil, err
	}
	if !found {
		var floor versionFloor
		if _, err := tx.Get(floorKey, &floor); err != nil {
			return nil, err
		}
		u.MinNextVersion = floor.Version
	}
	if _, err := tx.Get(deltaKey(userID), &u.Delta); err != nil {
		return nil, err
	}
	if u.AllTargets, err = target.Load(tx); err != nil {
		return nil, err
	}
	u.expectImportedHash() // Release 1 stored its imports without this.
	return u, nil
}

// LoadExisting is Load for a route that does not create a user.
func LoadExisting(tx *txn.Tx, userID string) (*User, error) {
	u, err := Load(tx, userID)
	if err == nil && !u.Exists() {
		return nil, problem.New(problem.NotFound, "no user has this userId")
	}
	return u, err
}

// Save writes the record, without what it knew of targets that have been deleted.
func (u *User) Save(tx *txn.Tx) {
	maps.DeleteFunc(u.TargetStates, func(targetID string, _ TargetState) bool {
		_, exists := u.AllTargets.WithID(targetID)
		return !exists
	})
	tx.Put(recordKey(u.ID), u.Record, store.Schedule{})
}

// SaveDelta writes the delta.
func (u *User) SaveDelta(tx *txn.Tx) { tx.Put(deltaKey(u.ID), u.Delta, store.Schedule{}) }

// Import writes the user with a hash that was made elsewhere.
func (u *User) Import(tx *txn.Tx, hash string, origin Origin) {
	now := tx.Now()
	u.Apply(now, u.ID, u.Next(now, hash, origin))
	u.FirstHash = hash
	u.expectImportedHash()
	u.Save(tx)
}

// Delete removes the user's hashes and delta.
func (u *User) Delete(tx *txn.Tx) {
	u.erase()
	u.Save(tx)
	tx.Delete(deltaKey(u.ID))
}

// expectImportedHash records an imported hash as held by the targets that it may
// have come from, so that a password set there later is a conflict.
func (u *User) expectImportedHash() {
	if !u.Imported {
		return
	}
	for _, config := range u.TargetConfigs() {
		if config.HoldsImported(u.Hash) {
			u.expect(config.ID, u.Hash)
		}
	}
}

// TargetConfigs returns the user's targets that still exist.
func (u *User) TargetConfigs() target.Configs {
	var configs target.Configs
	for _, id := range u.Targets {
		if config, ok := u.AllTargets.WithID(id); ok {
			configs = append(configs, config)
		}
	}
	return configs
}

// ChooseTargets replaces the user's list with the named targets. With no names
// the list stays, and a new user gets the defaults.
func (u *User) ChooseTargets(names []string) error {
	if names == nil && u.Exists() {
		return nil
	}
	if len(names) > target.MaxPerUser {
		return problem.Invalid("targets", "must list at most %d targets", target.MaxPerUser)
	}
	u.Targets = nil
	for _, config := range u.AllTargets {
		if names == nil && config.Settings.Default && config.Accepts(u.ID) {
			u.Targets = append(u.Targets, config.ID)
		}
	}
	for _, name := range names {
		config, ok := u.AllTargets.Named(name)
		switch {
		case !ok:
			return problem.Invalid("targets", "names %.64q, which is not a target", name)
		case !config.Accepts(u.ID):
			return problem.Invalid("targets", "names %s, whose accounts do not include this user", name)
		case !slices.Contains(u.Targets, config.ID):
			u.Targets = append(u.Targets, config.ID)
		}
	}
	return nil
}

// CheckVersion checks a request's ifVersion. A deleted user counts as none.
func (u *User) CheckVersion(ifVersion *int64) error {
	var current int64
	if u.Exists() {
		current = u.Version
	}
	if ifVersion != nil && *ifVersion != current {
		return problem.New(problem.VersionConflict, "the password is at version %d, not %d", current, *ifVersion)
	}
	return nil
}
