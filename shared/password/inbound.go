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
	"github.com/lockstep/lockstep/shared/password/delivery"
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
	if !from.Peer {
		in.Verifiers, in.Disabled, in.Disables = nil, nil, nil
	} else if in.UserID == "" {
		return none, s.answerCheck(ctx, from)
	}
	// A user that the source may not change is forbidden, whatever else is wrong.
	if err := field.ID("userId", &in.UserID); err != nil {
		return none, err
	}
	if !field.Matches(from.Users, in.UserID) {
		return none, problem.New(problem.Forbidden, "the users of source %s do not include this one", from.Name)
	}
	if err := checkDelta(&in, from, messageID, s.DB.Now()); err != nil {
		return none, err
	}
	key, random := receipts.Key(store.Digest(from.Name, messageID), "receipt"), s.randomPassword()

	return txn.Run(ctx, s.DB, func(tx *txn.Tx) (wire.DeltaApplied, error) {
		r := &receiving{tx: tx, deliveries: s.Delivery, from: from, in: in, random: random}
		var err error
		if r.account, err = accountstate.GetWith(tx, in.UserID, key); err != nil {
			return none, err
		}
		if r.user, err = s.Delivery.LoadUser(tx, in.UserID); err != nil {
			return none, err
		}
		if err := s.checkLocal(tx, r.user); err != nil {
			return none, err
		}
		err = r.once(key)
		if refusal, ok := errors.AsType[*problem.Error](err); ok {
			return none, r.refuse(refusal)
		}
		superseded := slices.Index(r.user.IDs(), in.DeltaID) > 0
		return wire.DeltaApplied{Status: wire.Committed, Version: r.user.Version, Superseded: superseded, Disabled: in.DisablesAccount()}, err
	})
}

// receiving is one attempt at a delta.
type receiving struct {
	tx         *txn.Tx
	deliveries *delivery.Service
	from       wire.Source
	in         wire.Delta
	// random stands in for a peer's random password, in the formats that the peer did not send.
	random *Plaintext

	account accountstate.State
	user    *record.User
}

// once applies the delta, unless the message has a receipt under key.
func (r *receiving) once(key store.Key) error {
	var earlier receipt
	if _, err := r.tx.Get(key, &earlier); err != nil {
		return err
	}
	fingerprint, repeated := store.Digest(r.in.UserID, r.in.NewHash), r.tx.Now().Before(earlier.ExpiresAt)
	switch erased := r.checkNotErased(); {
	case erased != nil && r.in.DisablesAccount():
		return r.seeDisables()
	case erased != nil:
		return erased
	case repeated && earlier.Fingerprint != fingerprint:
		return problem.New(problem.Diverged, "this webhook-id was used for another change")
	case repeated:
		return r.completeKnown()
	}
	apply := r.applyChange
	if r.in.DisablesAccount() {
		apply = r.applyDisable
	}
	if err := apply(); err != nil {
		return err
	}
	expiry := r.tx.Now().Add(receiptLife)
	r.tx.Put(key, receipt{Fingerprint: fingerprint, ExpiresAt: expiry}, store.Schedule{PurgeAt: expiry})
	return nil
}

func (r *receiving) checkNotErased() error {
	switch {
	case r.account.Status == wire.AccountErased:
		return r.account.CheckActive()
	case r.in.Timestamp < r.account.Erased.Timestamp, r.user.HadBy(r.account.Erased.DeltaID, r.in.DeltaID, ""):
		return accountstate.ErrErased("change")
	}
	return nil
}

// refuse tells a source that may force what it needs for that. A disable that the delta lists still takes effect.
func (r *receiving) refuse(refusal *problem.Error) error {
	if refusal.Code == problem.Diverged && r.from.AllowForce && r.user.Exists() {
		refusal.CurrentDeltaID, refusal.Ancestors = r.user.IDs()[0], r.user.IDs()[1:]
		refusal.CurrentVersion = r.user.Version
	}
	r.tx.Discard()
	if err := r.seeDisables(); err != nil {
		return err
	}
	return r.tx.Refuse(refusal, accountstate.Key(r.user.ID))
}

// applyChange makes the delta the current change and relays it, unless the user has it already.
func (r *receiving) applyChange() error {
	known, err := r.user.Has(r.in)
	if err != nil {
		return err
	}
	if known || r.isImport() && r.user.HadHash(r.in.NewHash) {
		if r.user.NoteVersion(r.in.Version, r.tx.Now()) {
			r.user.Save(r.tx)
		}
		return cmp.Or(r.seeDisables(), r.completeKnown())
	}
	if !r.liftsDisable() {
		if err := r.account.CheckEnabled(); err != nil {
			return err
		}
	}
	change, err := r.user.Follow(r.in, r.from.Name)
	if err != nil {
		return err
	}
	plan := delivery.Plan{Sender: r.sender()}
	if r.from.Peer {
		return r.followPeer(change, plan)
	}
	return r.start(change, plan)
}

// start makes the change the current one, and relays it.
func (r *receiving) start(change record.Change, plan delivery.Plan) (err error) {
	if !r.user.Exists() {
		r.user.FirstHash = *r.in.OldHash
	}
	if err := r.user.ChooseTargets(nil); err != nil {
		return err
	}
	if plan.Verifiers, err = r.verifiersFor(plan.Targets(r.user)...); err != nil {
		return err
	}
	return relay(r.tx, r.deliveries, r.user, change, plan)
}

// relay starts a change that was made on another node.
func relay(tx *txn.Tx, deliveries *delivery.Service, user *record.User, change record.Change, plan delivery.Plan) error {
	if change.Hash != user.Hash {
		if err := clearLockout(tx, user.ID); err != nil {
			return err
		}
	}
	_, err := deliveries.Start(tx, user, change, plan)
	return err
}

// Relay is the step that makes a change from a terminal, or from its server, the current one. The verifiers are by format.
func (s *Service) Relay(tx *txn.Tx, user *record.User, change record.Change, verifiers map[string]string) error {
	return relay(tx, s.Delivery, user, change, delivery.Plan{Verifiers: record.VerifiersOf(verifiers, user.TargetConfigs()...)})
}

// sender returns the target that stands for the source, if any. Only a webhook can: a directory
// of the same name is another system.
func (r *receiving) sender() *target.Config {
	if config, ok := r.user.AllTargets.Named(r.from.Name); ok && config.TakesDeltas() {
		return &config
	}
	return nil
}

// checkDelta checks the form of a delta from another system, and gives it its
// message's ID if it has none of its own.
func checkDelta(in *wire.Delta, from wire.Source, messageID string, now time.Time) error {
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
	validate := hash.Validate
	if from.Peer { // It passes on what it has imported.
		validate = hash.ValidateImport
	}
	if err := cmp.Or(hash.CheckField("newHash", in.NewHash, validate), CheckVerifiers(in.Verifiers)); err != nil {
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
