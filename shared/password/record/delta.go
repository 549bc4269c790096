package password

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const maxClockLead = 5 * time.Minute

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
	// Verifiers were derived from the plaintext, by target ID. Each is erased
	// once its target has it; a webhook's, once the task has closed.
	Verifiers map[string]verifier.Verifier `json:"verifiers,omitempty"`
}

// Message is the delta for a target that held oldHash and is to hold newHash.
func (d Delta) Message(oldHash, newHash string) wire.Delta {
	return wire.Delta{
		UserID: d.UserID, OldHash: &oldHash, NewHash: newHash, Timestamp: d.Timestamp, Operator: d.Operator,
		DeltaID: d.ID, Version: d.Version,
		Ancestors: append([]string{}, d.Ancestors...), // Never nil: that would make it a plain delta.
	}
}

// CheckInbound checks the form of a delta from another system, and gives it its
// message's ID if it has none of its own.
func CheckInbound(in *wire.Delta, messageID string, now time.Time) error {
	if err := field.DeltaID("webhook-id", messageID); err != nil {
		return err
	}
	if in.DeltaID == "" {
		in.DeltaID = messageID
	}
	if err := field.DeltaID("deltaId", in.DeltaID); err != nil {
		return err
	}
	if err := field.ID("operator", &in.Operator); err != nil {
		return err
	}
	if in.OldHash == nil {
		return problem.Invalid("oldHash", `is required; it is "" if there was none`)
	}
	if *in.OldHash != "" {
		if err := CheckHash("oldHash", *in.OldHash, hash.ValidateStored); err != nil {
			return err
		}
	}
	if err := CheckHash("newHash", in.NewHash, hash.Validate); err != nil {
		return err
	}
	switch {
	case in.Timestamp <= 0:
		return problem.Invalid("timestamp", "is required, in Unix seconds")
	case in.Timestamp > now.Add(maxClockLead).Unix():
		return problem.Invalid("timestamp", "is over 5 minutes ahead of this node's clock; it is in Unix seconds")
	case in.Version < 0:
		return problem.Invalid("version", "must not be negative")
	case len(in.Ancestors) > maxAncestors:
		return problem.Invalid("ancestors", "must list at most %d changes", maxAncestors)
	case slices.Contains(in.Ancestors, in.DeltaID):
		return problem.Invalid("ancestors", "must not list the delta itself")
	}
	for i, id := range in.Ancestors {
		if err := field.DeltaID(fmt.Sprintf("ancestors[%d]", i), id); err != nil {
			return err
		}
	}
	return nil
}

// CheckHash puts a field's name to the verdict of one of passhash's validators.
func CheckHash(name, hash string, validate func(string) error) error {
	if hash == "" {
		return problem.Invalid(name, "is required")
	}
	if err := validate(hash); err != nil {
		return problem.Invalid(name, "is not usable: %v", err)
	}
	return nil
}
