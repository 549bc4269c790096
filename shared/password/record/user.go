package record

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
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

const (
	recordSort = "record"
	deltaSort  = "delta"
)

// Key is where a user's record is stored.
func Key(userID string) store.Key { return passwords.Key(store.Digest(userID), recordSort) }

func deltaKey(userID string) store.Key { return passwords.Key(store.Digest(userID), deltaSort) }

// Get reads only a user's record. It is the zero Record for an unknown user.
func Get(tx *txn.Tx, userID string) (r Record, err error) {
	_, err = tx.Get(Key(userID), &r)
	return r, err
}

// Put writes a record that came from Get.
func Put(tx *txn.Tx, userID string, r Record) { tx.Put(Key(userID), r, store.Schedule{}) }

// Prefix starts the partition of every user's record.
func Prefix() string { return passwords.Partition("") }

// DigestOf returns the digest of the ID of the user whose record has this key, if it is a user's record.
func DigestOf(key store.Key) (string, bool) {
	digest, ok := passwords.ID(key)
	return digest, ok && key.Sort == recordSort
}

// Peek reports whether the user whose ID has this digest has a password. It also returns the ID,
// which only a delta holds: a user who was imported and has not changed it has none.
func Peek(tx *txn.Tx, digest string) (userID string, exists bool, err error) {
	var u User
	_, err = tx.List(passwords.Partition(digest))
	if err == nil {
		_, err = tx.Get(passwords.Key(digest, recordSort), &u.Record)
	}
	if err == nil {
		_, err = tx.Get(passwords.Key(digest, deltaSort), &u.Delta)
	}
	return u.Delta.UserID, u.Exists(), err
}

// Load reads a user, who need not exist.
func Load(tx *txn.Tx, userID string) (*User, error) { return LoadWith(tx, userID, nil) }

// LoadWith is Load, and takes the list of targets from a mirror.
func LoadWith(tx *txn.Tx, userID string, targets *target.Mirror) (*User, error) {
	if _, err := tx.List(Key(userID).Partition); err != nil { // One round trip for both records.
		return nil, err
	}
	u := &User{ID: userID}
	found, err := tx.Get(Key(userID), &u.Record)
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
	if u.AllTargets, err = targets.Load(tx, userID); err != nil {
		return nil, err
	}
	u.expectRelease1Import()
	return u, nil
}

// View is a user without their delta, made of what has been read already. It must not be saved.
func View(userID string, r Record, all target.Configs) *User {
	r.TargetStates = maps.Clone(r.TargetStates)
	u := &User{Record: r, ID: userID, AllTargets: all}
	u.expectRelease1Import()
	return u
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
	Put(tx, u.ID, u.Record)
}

// SaveDelta writes the delta.
func (u *User) SaveDelta(tx *txn.Tx) { tx.Put(deltaKey(u.ID), u.Delta, store.Schedule{}) }

// Advance is Apply, and also notes the change in the account's state, from which the delta takes
// what it tells peers. The caller saves the user.
func (u *User) Advance(tx *txn.Tx, change Change) (Delta, error) {
	replaced, previous := change.Hash != u.Hash, u.Version
	delta := u.Apply(tx.Now(), u.ID, change)
	account, err := accountstate.Edit(tx, u.ID, func(s *accountstate.State) {
		if s.Disabled() || change.Action == wire.ActionDisable {
			s.Disables.See(change.DeltaID)
		}
		switch {
		case s.Disabled() && change.Source == "":
			s.Disables.Enforce(change.DeltaID, s.Disables.InForce)
		case s.Disabled():
			s.Disables.Enforce(change.DeltaID, change.Ancestors)
		}
		if replaced || s.Password.Through != previous {
			s.ReplacePassword(u.Version)
		}
		s.Password.Through, s.Password.DeltaID = u.Version, change.DeltaID
	})
	delta.Disables = account.Disables.Recent()
	if account.Disabled() || change.Action == wire.ActionEnable {
		delta.Disabled = new(account.Disabled())
	}
	return delta, err
}

// CatchUp makes a new task the current change's. An import gets its delta then.
func (u *User) CatchUp(taskID string) {
	u.TaskID, u.CatchUps = taskID, append([]string{taskID}, u.CatchUps[:min(len(u.CatchUps), keptCatchUps-1)]...)
	if ids := u.IDs(); u.Delta.ID != ids[0] {
		u.Delta = Delta{
			UserID: u.ID, OldHash: u.Hash, NewHash: u.Hash, Timestamp: u.Timestamp, Operator: wire.DefaultOperator,
			ID: ids[0], Ancestors: ids[1:], Version: u.Version,
		}
	}
}

// Track brings the account's state up to date with a password that a node of release 1 has set.
// The transaction must have read that state before the record, or it could go back.
func Track(tx *txn.Tx, userID string, r Record) error {
	account, err := accountstate.Get(tx, userID)
	if err == nil && r.Exists() && account.Password.Through != r.Version {
		_, err = accountstate.Edit(tx, userID, func(s *accountstate.State) {
			s.ReplacePassword(r.Version)
			s.Password.DeltaID = r.Chain[0].ID
		})
	}
	return err
}

// Import writes the user with a hash that was made elsewhere.
func (u *User) Import(tx *txn.Tx, hash string, origin Origin) error {
	change := u.Next(tx.Now(), hash, origin)
	change.Imported = true
	_, err := u.Advance(tx, change)
	u.FirstHash = hash
	for _, config := range u.TargetConfigs() {
		u.expectImportedHash(config)
	}
	u.Save(tx)
	return err
}

// Delete removes a user's hashes and delta.
func Delete(tx *txn.Tx, userID string, r Record) error {
	r.erase()
	Put(tx, userID, r)
	tx.Delete(deltaKey(userID))
	accountstate.Unlist(tx, userID)
	_, err := accountstate.Edit(tx, userID, func(s *accountstate.State) { s.DeletePassword(r.Version) })
	return err
}

// expectImportedHash records an imported hash as held by a target that it may
// have come from, so that a password set there later is a conflict.
func (u *User) expectImportedHash(config target.Config) {
	if config.HoldsImported(u.Hash) && !u.NotFromDirectory {
		u.expect(config.ID, u.Hash)
	}
}

// expectRelease1Import does what release 1's import did not, for the targets that came with it.
func (u *User) expectRelease1Import() {
	if !u.Imported || u.TaskID != "" {
		return
	}
	for _, id := range u.Targets {
		if config, exists := u.AllTargets.WithID(id); exists && !u.TargetStates[id].Wanted {
			u.expectImportedHash(config)
		}
	}
}

// TargetConfigs returns the targets on the user's list that still exist, and then those for everyone.
func (u *User) TargetConfigs() target.Configs {
	var configs target.Configs
	for _, id := range u.Targets {
		if config, ok := u.AllTargets.WithID(id); ok {
			configs = append(configs, config)
		}
	}
	for _, config := range u.AllTargets {
		if config.Covers(u.ID) && !slices.Contains(u.Targets, config.ID) {
			configs = append(configs, config)
		}
	}
	return configs
}

// HasTarget reports whether a target is one of TargetConfigs.
func (u *User) HasTarget(config target.Config) bool {
	return slices.Contains(u.Targets, config.ID) || config.Covers(u.ID)
}

// FormerTargets returns the targets that the user has no longer, and that may hold a password of ours.
func (u *User) FormerTargets() target.Configs {
	return slices.DeleteFunc(slices.Clone(u.AllTargets), func(config target.Config) bool {
		s := u.TargetStates[config.ID]
		return s.Known == "" && s.Version == 0 && len(s.Sent) == 0 && !s.Missed || u.HasTarget(config)
	})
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
	return u.AddTargets("targets", names)
}

// AddTargets puts targets on the user's list. field is the request's field that names them.
func (u *User) AddTargets(field string, names []string) error {
	u.Targets = slices.DeleteFunc(u.Targets, func(id string) bool {
		_, exists := u.AllTargets.WithID(id)
		return !exists
	})
	for _, name := range names {
		config, ok := u.AllTargets.Named(name)
		switch {
		case !ok:
			return problem.Invalid(field, "names %.64q, which is not a target", name)
		case !config.Accepts(u.ID):
			return problem.Invalid(field, "names %s, whose accounts do not include this user", name)
		case !slices.Contains(u.Targets, config.ID):
			u.Targets = append(u.Targets, config.ID)
		}
	}
	if len(u.Targets) > target.MaxPerUser {
		return problem.Invalid(field, "would put more than %d targets on the user's list", target.MaxPerUser)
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
