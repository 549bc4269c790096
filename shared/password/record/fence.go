package password

import (
	"cmp"
	"slices"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
)

// keptSends bounds a fence during a long outage. Forgetting a value is safe: at
// worst the target is reported as a conflict.
const keptSends = 32

// Fence is what this node knows about one user on one target. Marks are kept as
// keyed digests.
type Fence struct {
	// Held is the last mark confirmed or observed there; empty before first contact.
	Held string `json:"held,omitzero"`
	// Expected marks a Held that came from an import, and has not been seen there.
	Expected bool `json:"expected,omitzero"`
	// Version is the last version known to have been there.
	Version int64 `json:"version,omitzero"`
	// Sent are the marks that may have landed since; the last is of SentVersion.
	Sent        []string `json:"sent,omitempty"`
	SentVersion int64    `json:"sentVersion,omitzero"`
	// Offset is added to the versions written to a target whose own count was
	// ahead when it was observed, as it is after a restore from a backup.
	Offset int64 `json:"offset,omitzero"`
	// LastHash is the next oldHash for a webhook.
	LastHash string `json:"lastHash,omitzero"`
}

func (f Fence) knows(digest string) bool { return digest == f.Held || slices.Contains(f.Sent, digest) }

func (r *Record) editFence(targetID string, edit func(*Fence)) {
	if r.Fences == nil {
		r.Fences = map[string]Fence{}
	}
	fence := r.Fences[targetID]
	edit(&fence)
	r.Fences[targetID] = fence
}

// unused reports whether an account has no password, and none was ever seen in it.
func (f Fence) unused(mark string) bool { return f.Expected && mark == "" }

// Expect records that the target holds mark, by an import's account. That takes
// the place of first contact, unless the account turns out to have no password.
func (r *Record) Expect(targetID, mark string) {
	digest := r.digest(mark)
	r.editFence(targetID, func(f *Fence) {
		switch {
		case f.Held == "":
			f.Held, f.Expected = digest, true
		case !f.knows(digest): // The user was deleted, and what we wrote before may still be there.
			f.Sent = append([]string{digest}, f.Sent...)
		}
	})
}

// Contacted reports whether the target's value is known.
func (r *Record) Contacted(targetID string) bool { return r.Fences[targetID].Held != "" }

// LastHash is the last hash that a webhook is known to have held.
func (r *Record) LastHash(targetID string) string {
	return cmp.Or(r.Fences[targetID].LastHash, r.FirstHash)
}

// WillSend records, before the send, that mark may reach the target.
func (r *Record) WillSend(targetID, mark string) {
	digest := r.digest(mark)
	r.editFence(targetID, func(f *Fence) {
		others := slices.DeleteFunc(slices.Clone(f.Sent), func(sent string) bool { return sent == digest })
		f.Sent, f.SentVersion = append(others[max(0, len(others)+1-keptSends):], digest), r.Version
	})
}

// Observe accepts what a target holds as fit to replace: on first contact, or
// under an operator's force.
func (r *Record) Observe(targetID string, held target.Holding) {
	r.editFence(targetID, func(f *Fence) {
		f.Held, f.Expected, f.Version = r.digest(held.Mark), false, 0
		if held.Version > r.Version+f.Offset {
			f.Offset = held.Version - r.Version + 1
		}
	})
}

// Admit returns the number to write beside the current version, or a conflict
// if the target holds anything but its last known value or one sent since.
func (r *Record) Admit(targetID string, held target.Holding) (int64, error) {
	fence := r.Fences[targetID]
	version := r.Version + fence.Offset
	switch {
	case held.Version > version:
		return 0, target.Conflict("the target holds a later version than this one")
	case !fence.knows(r.digest(held.Mark)) && !fence.unused(held.Mark):
		return 0, target.Conflict("the target holds a password that was set by someone else")
	}
	return version, nil
}

// Confirm records that the target holds a version, which may by now be an old
// one. Only a webhook has a hash to remember. Every other value that was sent
// stops being acceptable, so the caller must hold the user's lease.
func (r *Record) Confirm(targetID string, version int64, mark, hash string) {
	r.editFence(targetID, func(f *Fence) {
		if version < f.Version {
			return
		}
		f.Held, f.Expected, f.Version, f.Sent, f.SentVersion = r.digest(mark), false, version, nil, 0
		if version > r.ErasedVersion {
			f.LastHash = hash
		}
	})
}

// SentBy records that a webhook target holds the current hash, since it sent it.
func (r *Record) SentBy(targetID string) {
	r.editFence(targetID, func(f *Fence) { f.LastHash, f.Version = r.Hash, r.Version })
}

// Carry records that a target which confirmed the version before needs no
// delivery of the current one, which has the same password.
func (r *Record) Carry(targetID string) {
	r.editFence(targetID, func(f *Fence) { f.Version = r.Version })
}

// Judge says how a mark found on a target relates to the current password.
func (r *Record) Judge(targetID, mark string) wire.AuditState {
	fence, digest := r.Fences[targetID], r.digest(mark)
	switch {
	case fence.Version == r.Version && digest == fence.Held,
		fence.SentVersion == r.Version && digest == fence.Sent[len(fence.Sent)-1]:
		return wire.InSync
	case !r.Contacted(targetID), fence.unused(mark):
		return wire.AuditUnknown
	case fence.knows(digest):
		return wire.Behind
	}
	return wire.Drifted
}
