// Package password holds the rules for a user's password: its record, its chain
// of changes, and what is known about it on each target. It is pure.
package password

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"time"
)

const keptHistory = 20

// Record is a user's current password. The zero value is a user never seen.
type Record struct {
	// Hash is empty once the user is deleted.
	Hash    string `json:"hash"`
	Version int64  `json:"version"`
	// Timestamp is when the current change was made, in Unix seconds.
	Timestamp int64 `json:"timestamp"`
	// Imported marks a current change that no other node knows by its ID.
	Imported bool `json:"imported,omitzero"`
	// Chain is the current change and then its ancestors.
	Chain   []Link  `json:"chain"`
	History []Entry `json:"history"`
	// TaskID is the current change's task: the only one that can be open.
	TaskID string `json:"taskId,omitzero"`

	// Targets are target IDs. Those of deleted targets are passed over.
	Targets []string `json:"targets"`
	// FirstHash is what a target is taken to hold until more is known.
	FirstHash string           `json:"firstHash,omitzero"`
	Fences    map[string]Fence `json:"fences,omitempty"`

	// Salt keys the digests in Chain and Fences.
	Salt string `json:"salt"`
	// ErasedVersion is the version at which the user was last deleted.
	ErasedVersion int64 `json:"erasedVersion,omitzero"`
	// MinNextVersion makes the next change skip the versions that a restore lost,
	// or that another node has used.
	MinNextVersion int64 `json:"minNextVersion,omitzero"`
}

// Origin says who made a change: an API key or a source, for an operator.
type Origin struct {
	Operator string `json:"operator"`
	Key      string `json:"key,omitzero"`
	Source   string `json:"source,omitzero"`
}

// Entry is a change as the user's history shows it.
type Entry struct {
	Origin
	Version int64     `json:"version"`
	DeltaID string    `json:"deltaId"`
	At      time.Time `json:"at"`
	TaskID  string    `json:"taskId,omitzero"`
}

// Change is a new password and its place in the chain.
type Change struct {
	Origin
	DeltaID   string
	Ancestors []string
	Hash      string
	Timestamp int64
	// Version is the sender's, or zero for a change made on this node.
	Version int64
	// TaskID is empty for an import.
	TaskID string
}

// NewID returns a random ID for a delta or a task.
func NewID() string { return strings.ToLower(rand.Text()) }

// Exists reports whether the user has a password.
func (r *Record) Exists() bool { return r.Hash != "" }

// Deleted reports whether the user had a password that was deleted.
func (r *Record) Deleted() bool { return r.Version > 0 && !r.Exists() }

// Next returns a change made on this node, on top of the current one.
func (r *Record) Next(now time.Time, hash string, origin Origin) Change {
	return Change{Origin: origin, DeltaID: NewID(), Ancestors: r.lineage(), Hash: hash, Timestamp: now.Unix()}
}

// Apply makes a change the current one, and returns its delta.
func (r *Record) Apply(now time.Time, userID string, change Change) Delta {
	if r.Salt == "" {
		r.Salt = rand.Text()
	}
	delta := Delta{
		UserID: userID, OldHash: r.Hash, NewHash: change.Hash, Timestamp: change.Timestamp, Operator: change.Operator,
		ID: change.DeltaID, Ancestors: change.Ancestors, Version: max(r.Version+1, r.MinNextVersion, counted(change.Version, now)),
	}
	chain := []Link{{ID: change.DeltaID, Digest: r.digest(change.Hash)}}
	for _, id := range change.Ancestors {
		known, _ := r.link(id)
		chain = append(chain, Link{ID: id, Digest: known.Digest})
	}
	r.Chain, r.Hash, r.Version, r.Timestamp = chain, change.Hash, delta.Version, change.Timestamp
	r.TaskID, r.Imported = change.TaskID, change.TaskID == ""
	entry := Entry{Origin: change.Origin, Version: r.Version, DeltaID: change.DeltaID, At: now, TaskID: change.TaskID}
	r.History = append([]Entry{entry}, r.History[:min(len(r.History), keptHistory-1)]...)
	return delta
}

// Erase deletes the user. The version, the chain and the fences stay, as IDs and
// digests, so that an old delta or a paused worker finds nothing to exploit if
// the user returns.
func (r *Record) Erase() {
	for id, fence := range r.Fences {
		fence.LastHash = ""
		r.Fences[id] = fence
	}
	*r = Record{Version: r.Version, ErasedVersion: r.Version, MinNextVersion: r.MinNextVersion, Chain: r.Chain, Fences: r.Fences, Salt: r.Salt}
}

func (r *Record) digest(value string) string {
	mac := hmac.New(sha256.New, []byte(r.Salt))
	mac.Write([]byte(value))
	return base64.RawStdEncoding.EncodeToString(mac.Sum(nil)[:12])
}
