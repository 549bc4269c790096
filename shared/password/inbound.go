package password

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

const (
	receiptLife  = 24 * time.Hour
	maxClockLead = 5 * time.Minute
)

var receipts = kind.Declare("msg", kind.Keep, kind.ByExpiry)

// receipt records a message that succeeded, so that a repeat has no effect.
type receipt struct {
	Fingerprint string    `json:"fingerprint"`
	ExpiresAt   time.Time `json:"expiresAt"`
}

// Receive applies a delta from a source whose signature has been checked.
func (s *Service) Receive(ctx context.Context, from wire.Source, messageID string, in wire.Delta) (wire.DeltaApplied, error) {
	var none wire.DeltaApplied
	// A user that the source may not change is forbidden, whatever else is wrong.
	if err := field.ID("userId", &in.UserID); err != nil {
		return none, err
	}
	if !field.Matches(from.Users, in.UserID) {
		return none, problem.New(problem.Forbidden, "the users of source %s do not include this one", from.Name)
	}
	if err := checkDelta(&in, messageID, s.DB.Now()); err != nil {
		return none, err
	}
	key := receipts.Key(store.Digest(from.Name, messageID), "receipt")
	fingerprint := store.Digest(in.UserID, in.NewHash)

	return txn.Run(ctx, s.DB, func(tx *txn.Tx) (wire.DeltaApplied, error) {
		account, err := accountstate.GetWith(tx, in.UserID, key)
		if err != nil {
			return none, err
		}
		var earlier receipt
		if _, err := tx.Get(key, &earlier); err != nil {
			return none, err
		}
		user, err := record.Load(tx, in.UserID)
		if err != nil {
			return none, err
		}
		switch {
		case account.Status == wire.AccountErased:
			return none, account.CheckActive()
		case in.Timestamp < account.Erased.Timestamp, user.HadBy(account.Erased.DeltaID, in.DeltaID, ""):
			return none, accountstate.ErrErased("change")
		case !tx.Now().Before(earlier.ExpiresAt):
			err = s.apply(tx, account, user, from.Name, in)
			expiry := tx.Now().Add(receiptLife)
			tx.Put(key, receipt{Fingerprint: fingerprint, ExpiresAt: expiry}, store.Schedule{PurgeAt: expiry})
		case earlier.Fingerprint != fingerprint:
			err = problem.New(problem.Diverged, "this webhook-id was used for another change")
		}
		if refusal, ok := errors.AsType[*problem.Error](err); ok && refusal.Code == problem.Diverged && from.AllowForce && user.Exists() {
			refusal.CurrentDeltaID, refusal.Ancestors = user.IDs()[0], user.IDs()[1:]
			refusal.CurrentVersion = user.Version
		}
		superseded := slices.Index(user.IDs(), in.DeltaID) > 0
		return wire.DeltaApplied{Status: wire.Committed, Version: user.Version, Superseded: superseded}, err
	})
}

// apply makes a delta the current change and relays it, unless the user has it already.
func (s *Service) apply(tx *txn.Tx, account accountstate.State, user *record.User, source string, in wire.Delta) error {
	known, err := user.Has(in)
	if err != nil {
		return err
	}
	if known {
		if user.NoteVersion(in.Version, tx.Now()) {
			user.Save(tx)
		}
		return nil
	}
	if err := account.CheckEnabled(); err != nil {
		return err
	}
	change, err := user.Follow(in, source)
	if err != nil {
		return err
	}
	if !user.Exists() {
		user.FirstHash = *in.OldHash
	}
	if err := user.ChooseTargets(nil); err != nil {
		return err
	}
	// Only a webhook can be the source: a directory of the same name is another system.
	isSource := func(c target.Config) bool { return c.Name == source && c.TakesDeltas() }
	onward := slices.DeleteFunc(user.TargetConfigs(), isSource)
	if change.Hash != user.Hash {
		if err := clearLockout(tx, user.ID); err != nil {
			return err
		}
	}
	if _, err := s.Delivery.Start(tx, user, change, onward, nil); err != nil {
		return err
	}
	if sender, ok := user.AllTargets.Named(source); ok && isSource(sender) {
		user.SentBy(sender.ID)
		user.Save(tx)
	}
	return nil
}

// checkDelta checks the form of a delta from another system, and gives it its
// message's ID if it has none of its own.
func checkDelta(in *wire.Delta, messageID string, now time.Time) error {
	if err := field.DeltaID("webhook-id", messageID); err != nil {
		return err
	}
	in.DeltaID = cmp.Or(in.DeltaID, messageID)
	if err := field.Check(in); err != nil {
		return err
	}
	if in.OldHash == nil {
		return problem.Invalid("oldHash", `is required; it is "" if there was none`)
	}
	if *in.OldHash != "" {
		if err := hash.CheckField("oldHash", *in.OldHash, hash.ValidateStored); err != nil {
			return err
		}
	}
	if err := hash.CheckField("newHash", in.NewHash, hash.Validate); err != nil {
		return err
	}
	switch {
	case in.Timestamp > now.Add(maxClockLead).Unix():
		return problem.Invalid("timestamp", "is over 5 minutes ahead of this node's clock; it is in Unix seconds")
	case slices.Contains(in.Ancestors, in.DeltaID):
		return problem.Invalid("ancestors", "must not list the delta itself")
	}
	return nil
}
