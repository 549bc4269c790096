// Package record holds what is stored about a user's password: the hash, the chain
// of changes, and what each target is known to hold.
package record

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const keptCatchUps = 20

// Record is a user's current password. The zero value is a user never seen.
type Record struct {
	// Hash is empty once the user is deleted.
	Hash string `json:"hash"`
	// Rehash is Lockstep's own hash of the same password, which logins check in place of an imported
	// or unsalted Hash. That stays, because other nodes know the change by it.
	Rehash  string `json:"rehash,omitzero"`
	Version int64  `json:"version"`
	// Timestamp is when the current change was made, in Unix seconds.
	Timestamp int64 `json:"timestamp"`
	// Imported marks a current change that no other node knows by its ID.
	Imported bool `json:"imported,omitzero"`
	// NotFromDirectory is as in the last import.
	NotFromDirectory bool `json:"notFromDirectory,omitzero"`
	// Random marks the password of a disable or an enable, which no login can bring.
	Random bool `json:"random,omitzero"`
	// Chain is the current change and then its ancestors.
	Chain []Link `json:"chain"`
	// History has the action of its first entry only. PastActions has a byte for each of the others, which keeps
	// the record small, and Entries puts the two together. Release 1 drops both forms.
	History     []Entry `json:"history"`
	PastActions string  `json:"actions,omitzero"`
	// TaskID is the current change's task: the only one that can be open.
	TaskID string `json:"taskId,omitzero"`
	// CatchUps are the latest tasks that are in no entry of the history, since they made no change.
	CatchUps []string `json:"catchUps,omitempty"`

	// Targets are target IDs. Those of deleted targets are ignored.
	Targets []string `json:"targets"`
	// FirstHash is what a target is assumed to hold until more is known.
	FirstHash    string                 `json:"firstHash,omitzero"`
	TargetStates map[string]TargetState `json:"fences,omitempty"`

	// Salt keys the digests in Chain and TargetStates.
	Salt string `json:"salt"`
	// ErasedVersion is the version at which the user was last deleted.
	ErasedVersion int64 `json:"erasedVersion,omitzero"`
	// MinNextVersion makes the next change skip the versions that a restore lost,
	// or that another node has used.
	MinNextVersion int64 `json:"minNextVersion,omitzero"`

	// RestoredVersion is the one that came from a backup. Later ones may have reached the targets since.
	RestoredVersion int64 `json:"restoredVersion,omitzero"`

	// Following is set only on a terminal.
	Following *Following `json:"following,omitzero"`
}

// Origin says how a change was made, and by whom: an API key or a source, for an operator.
type Origin struct {
	Action   wire.Action `json:"action,omitzero"`
	Operator string      `json:"operator"`
	Key      string      `json:"key,omitzero"`
	Source   string      `json:"source,omitzero"`
	// Sequence orders the changes of one terminal.
	Sequence int64 `json:"sequence,omitzero"`
}

// terminalPrefix starts the source of a change that a terminal made. No source's name has a colon.
const terminalPrefix = "terminal:"

// FromTerminal returns the origin of a change that a terminal has sent.
func FromTerminal(name string, change wire.TerminalChange) Origin {
	return Origin{Action: wire.ActionDelta, Operator: change.Operator, Source: terminalPrefix + name, Sequence: change.Sequence}
}

// Terminal names the terminal that made the change, if one did.
func (o Origin) Terminal() string {
	if name, ok := strings.CutPrefix(o.Source, terminalPrefix); ok {
		return name
	}
	return ""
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
	// Imported marks a hash that was made elsewhere.
	Imported bool
}

// NewID returns a random ID for a task.
func NewID() string { return strings.ToLower(rand.Text()) }

// newDeltaID is short, since a change writes up to 150 of them. Its 72 random bits need only differ
// from those of the same user's other changes.
func newDeltaID() string {
	var id [9]byte
	rand.Read(id[:])
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// Exists reports whether the user has a password.
func (r *Record) Exists() bool { return r.Hash != "" }

// Deleted reports whether the user had a password that was deleted.
func (r *Record) Deleted() bool { return r.Version > 0 && !r.Exists() }

// Origin is that of the current change.
func (r *Record) Origin() Origin {
	if len(r.History) == 0 {
		return Origin{}
	}
	return r.History[0].Origin
}

// LoginHash is the hash that a login checks.
func (r *Record) LoginHash() string { return cmp.Or(r.Rehash, r.Hash) }

// Next returns a change made on this node, on top of the current one.
func (r *Record) Next(now time.Time, hash string, origin Origin) Change {
	return Change{Origin: origin, DeltaID: newDeltaID(), Ancestors: r.ancestorsOfNext(), Hash: hash, Timestamp: now.Unix()}
}

// Apply makes a change the current one, and returns its delta.
func (r *Record) Apply(now time.Time, userID string, change Change) Delta {
	if r.Salt == "" {
		r.Salt = rand.Text()
	}
	delta := Delta{
		UserID: userID, OldHash: r.Hash, NewHash: change.Hash, Timestamp: change.Timestamp, Operator: change.Operator,
		ID: change.DeltaID, Ancestors: change.Ancestors, Version: max(r.Version+1, r.MinNextVersion, plausibleVersion(change.Version, now)),
	}
	chain := []Link{{ID: change.DeltaID, Digest: r.digest(change.Hash)}}
	for _, id := range change.Ancestors {
		known, _ := r.link(id)
		chain = append(chain, Link{ID: id, Digest: known.Digest})
	}
	if change.Hash != r.Hash {
		r.Rehash, r.Random = "", false
		r.forgetFormats()
	}
	r.Random = r.Random || change.Action == wire.ActionDisable || change.Action == wire.ActionEnable
	r.Chain, r.Hash, r.Version, r.Timestamp = chain, change.Hash, delta.Version, change.Timestamp
	r.TaskID, r.Imported = change.TaskID, change.Imported
	r.remember(Entry{Origin: change.Origin, Version: r.Version, DeltaID: change.DeltaID, At: now, TaskID: change.TaskID})
	return delta
}

// Tasks returns the IDs of the user's tasks, as far as the record remembers them.
func (r *Record) Tasks() []string {
	ids := slices.Clone(r.CatchUps)
	for _, e := range r.History {
		if e.TaskID != "" {
			ids = append(ids, e.TaskID)
		}
	}
	return ids
}

// erase deletes the user. The version, the chain and the target states stay, as IDs and
// digests, so that an old delta or a paused worker finds nothing to exploit if
// the user returns.
func (r *Record) erase() {
	for id, state := range r.TargetStates {
		state.LastHash = ""
		r.TargetStates[id] = state
	}
	*r = Record{Version: r.Version, ErasedVersion: r.Version, MinNextVersion: r.MinNextVersion, Chain: r.Chain, TargetStates: r.TargetStates, Salt: r.Salt}
}

func (r *Record) digest(value string) string {
	mac := hmac.New(sha256.New, []byte(r.Salt))
	mac.Write([]byte(value))
	return base64.RawStdEncoding.EncodeToString(mac.Sum(nil)[:12])
}

// Delta is a user's latest change, as its task delivers it. An older change is
// never delivered, so each delta replaces the one before.
type Delta struct {
	UserID    string   `json:"userId"`
	OldHash   string   `json:"oldHash"`
	NewHash   string   `json:"newHash"`
	Timestamp int64    `json:"timestamp"`
	Operator  string   `json:"operator"`
	ID        string   `json:"id"`
	Ancestors []string `json:"ancestors"`
	Version   int64    `json:"version"`
	// Verifiers were derived from the plaintext, here or by a peer. Each is erased
	// once its target has it; a webhook's, once the task has closed.
	Verifiers Verifiers `json:"verifiers,omitempty"`
	// Disabled and Disables are for peers, as in wire.Delta.
	Disabled *bool    `json:"disabled,omitzero"`
	Disables []string `json:"disables,omitempty"`
}

// Verifiers are forms of one password, by the Key of a target.Need.
type Verifiers map[string]verifier.Verifier

// Has reports whether the need is met. The target's format may have changed since a verifier was derived.
func (vs Verifiers) Has(need target.Need) bool { return vs[need.Key].Format == need.Format }

// VerifiersOf returns those of some values, by format, that the targets need.
func VerifiersOf(values map[string]string, configs ...target.Config) Verifiers {
	vs := Verifiers{}
	for _, config := range configs {
		for _, need := range config.Needs() {
			if value, sent := values[string(need.Format)]; sent {
				vs[need.Key] = verifier.Verifier{Format: need.Format, Value: value}
			}
		}
	}
	return vs
}

// With returns vs and each of the others that it lacks. It replaces none that is held.
func (vs Verifiers) With(others Verifiers) Verifiers {
	all := Verifiers{}
	maps.Copy(all, vs)
	for key, other := range others {
		if all[key].Format != other.Format {
			all[key] = other
		}
	}
	return all
}

// Message is the delta for a target that held oldHash and is to hold newHash.
func (d Delta) Message(oldHash, newHash string) wire.Delta {
	return wire.Delta{
		UserID: d.UserID, OldHash: &oldHash, NewHash: newHash, Timestamp: d.Timestamp, Operator: d.Operator,
		DeltaID: d.ID, Version: d.Version,
		Ancestors: append([]string{}, d.Ancestors...), // Never nil: that would make it a plain delta.
	}
}
