package record

import (
	"slices"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// maxUnsent bounds a terminal's own changes in a chain, so that the server's change under them stays in it.
const maxUnsent = MaxAncestors / 2

// Following is what a terminal knows of a user whom its server lists, or once did. The record's own chain
// won't do, since it also has the random passwords with which the terminal shuts a user out.
type Following struct {
	// Listed means that the user is one of the terminal's.
	Listed bool `json:"listed,omitzero"`
	// Stamp names what the server last said of the user.
	Stamp string `json:"stamp,omitzero"`

	// Chain is the change that is held, and then its ancestors. The server has yet to take the first Unsent.
	Chain  []string `json:"chain,omitempty"`
	Unsent int      `json:"unsent,omitzero"`
	// Version and Timestamp are those of the last change that the server has shown.
	Version   int64 `json:"version,omitzero"`
	Timestamp int64 `json:"timestamp,omitzero"`
	// Own is set if the change that is held was made here.
	Own *OwnChange `json:"own,omitzero"`

	// Bar is set from when the server stops the user's logins, until it knowingly lets them in again.
	Bar Bar `json:"bar,omitzero"`
	// ErasedAt is the last erase that the server has shown.
	ErasedAt int64 `json:"erasedAt,omitzero"`
	// Ahead means that the server offers something older, and the terminal can't put that right.
	Ahead bool `json:"ahead,omitzero"`

	// Formats are those that the user's targets on the server take. It lacks the password of Own in Wanted.
	Formats []string `json:"formats,omitempty"`
	Wanted  []string `json:"wanted,omitempty"`
}

// Bar is what the server knew when it stopped a user's logins: their last disable, and the version of their last removal.
type Bar struct {
	Disable string `json:"disable,omitzero"`
	Removal int64  `json:"removal,omitzero"`
	// Epoch stands for the disable of an account without a password, which has no ID.
	Epoch int64 `json:"epoch,omitzero"`
}

// BarOf returns the zero Bar unless the server has stopped the user's logins.
func BarOf(from wire.PolledUser) (b Bar) {
	if from.State == wire.PolledDisabled || from.State == wire.PolledSuspended || from.State == wire.PolledRemoved {
		if b.Removal = from.RemovedVersion; len(from.Disables) > 0 {
			b.Disable = from.Disables[0]
		}
		if from.Version == from.RemovedVersion {
			b.Epoch = from.DisabledEpoch
		}
	}
	return b
}

// KnownTo reports whether the server still knows of the bar, as a restored one may not. Ancestors
// would be no proof, since another terminal can bring them.
func (b Bar) KnownTo(from wire.PolledUser) bool {
	return from.RemovedVersion >= b.Removal && from.DisabledEpoch >= b.Epoch && (b.Disable == "" || slices.Contains(from.Disables, b.Disable))
}

// Outdates reports whether the server shows only the earlier part of the bar: the removal without the
// disable that followed it, or the disable without the removal.
func (b Bar) Outdates(from wire.PolledUser) bool {
	sameDisable := from.Version > from.RemovedVersion && len(from.Disables) > 0 && from.Disables[0] == b.Disable
	return (from.State == wire.PolledRemoved || sameDisable) && from.RemovedVersion <= b.Removal && !b.KnownTo(from)
}

// OwnChange is what a terminal sends with its own change, besides the hash.
type OwnChange struct {
	Timestamp int64  `json:"timestamp"`
	Operator  string `json:"operator"`
	// Undone means that the server took it, and then lost it in a restore.
	Undone bool `json:"undone,omitzero"`
	// Verifiers are by format, and are erased once the server has them.
	Verifiers map[string]string `json:"verifiers,omitempty"`
}

// Followed reports whether this node is a terminal, and the user is one of its own.
func (r *Record) Followed() bool { return r.Following != nil && r.Following.Listed }

// TakeRehash replaces a weak hash on a terminal with the server's rehash of the same password. That is no change.
func (u *User) TakeRehash(tx *txn.Tx, hash string) {
	if hash != "" && hash != u.Hash {
		u.Hash, u.Rehash, u.Delta.NewHash = hash, "", hash
		u.SaveDelta(tx)
	}
}

// Head is the ID of the change that is held, if any.
func (f *Following) Head() string {
	if len(f.Chain) == 0 {
		return ""
	}
	return f.Chain[0]
}

// MadeHere puts a terminal's own change on top.
func (f *Following) MadeHere(deltaID string, own OwnChange) {
	if f.Unsent == maxUnsent {
		f.Chain, f.Unsent = slices.Delete(f.Chain, f.Unsent-1, f.Unsent), f.Unsent-1
	}
	f.Chain = slices.Concat([]string{deltaID}, f.Chain[:min(len(f.Chain), MaxAncestors)])
	f.Own, f.Unsent, f.Wanted = &own, f.Unsent+1, nil
}

// Waiting reports whether the server lacks the terminal's own change.
func (f *Following) Waiting() bool { return f.Own != nil && (f.Unsent > 0 || f.Own.Undone) }

// HasNews reports whether there is something to send up: a change, or verifiers for one.
func (f *Following) HasNews() bool { return f.Waiting() || f.Own != nil && len(f.Own.Verifiers) > 0 }

// DropOwn forgets the changes that the server has never taken.
func (f *Following) DropOwn() { f.Chain, f.Unsent, f.Own, f.Wanted = f.Chain[f.Unsent:], 0, nil, nil }

// Take makes the server's change the one that is held.
func (f *Following) Take(from wire.PolledUser) {
	f.Chain, f.Version, f.Timestamp = slices.Concat([]string{from.DeltaID}, from.Ancestors), from.Version, from.Timestamp
	f.Bar = BarOf(from)
}

// KnownTo reports whether the server's change is the one that is held, or builds on it.
func (f *Following) KnownTo(from wire.PolledUser) bool {
	return len(f.Chain) > 0 && (from.DeltaID == f.Head() || slices.Contains(from.Ancestors, f.Head()))
}

// Outdates reports whether the server's change is an ancestor of the one that is held.
func (f *Following) Outdates(from wire.PolledUser) bool {
	if at := slices.Index(f.Chain, from.DeltaID); at >= 0 {
		return at > 0
	}
	// A full chain may have lost it. A change made after a restore is later by the clock, at least.
	return len(f.Chain) > MaxAncestors && from.Version < f.Version && from.Timestamp <= f.Timestamp && !slices.Contains(from.Ancestors, f.Chain[f.Unsent])
}
