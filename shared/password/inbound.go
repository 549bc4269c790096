package passwordsync

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/target"
)

const receiptLife = 24 * time.Hour

// receipt remembers a message that succeeded.
type receipt struct {
	Fingerprint string    `json:"fingerprint"`
	ExpiresAt   time.Time `json:"expiresAt"`
}

// Receive applies a delta from a source whose signature has been checked.
func (s *Service) Receive(ctx context.Context, from wire.Source, messageID string, in wire.Delta) (wire.DeltaApplied, error) {
	var none wire.DeltaApplied
	if err := field.ID("userId", &in.UserID); err != nil {
		return none, err
	}
	if !field.Matches(from.Users, in.UserID) {
		return none, problem.New(problem.Forbidden, "the users of source %s do not include this one", from.Name)
	}
	if err := password.CheckInbound(&in, messageID, s.DB.Now()); err != nil {
		return none, err
	}
	key := store.Key{Partition: "msg#" + store.Digest(from.Name, messageID), Sort: "receipt"}
	fingerprint := store.Digest(in.UserID, in.NewHash)

	return step(ctx, s, func(u *unit) (wire.DeltaApplied, error) {
		var earlier receipt
		if _, err := u.Get(key, &earlier); err != nil {
			return none, err
		}
		usr, err := u.user(in.UserID)
		if err != nil {
			return none, err
		}
		switch {
		case !u.Now().Before(earlier.ExpiresAt):
			err = s.apply(u, usr, from.Name, in)
			expiry := u.Now().Add(receiptLife)
			u.Put(key, receipt{Fingerprint: fingerprint, ExpiresAt: expiry}, store.Schedule{PurgeAt: expiry})
		case earlier.Fingerprint != fingerprint:
			err = problem.New(problem.Diverged, "this webhook-id was used for another change")
		}
		if refusal, ok := errors.AsType[*problem.Error](err); ok && refusal.Code == problem.Diverged && from.AllowForce && usr.Exists() {
			refusal.CurrentDeltaID, refusal.Ancestors = usr.IDs()[0], usr.IDs()[1:]
			refusal.CurrentVersion = usr.Version
		}
		superseded := slices.Index(usr.IDs(), in.DeltaID) > 0
		return wire.DeltaApplied{Status: wire.Committed, Version: usr.Version, Superseded: superseded}, err
	})
}

func (s *Service) apply(u *unit, usr *user, source string, in wire.Delta) error {
	known, err := usr.Has(in)
	if err != nil {
		return err
	}
	if known {
		if usr.NoteVersion(in.Version, u.Now()) {
			u.saveRecord(usr)
		}
		return nil
	}
	change, err := usr.Follow(in, source)
	if err != nil {
		return err
	}
	if !usr.Exists() {
		usr.FirstHash = *in.OldHash
	}
	if err := usr.chooseTargets(nil); err != nil {
		return err
	}
	// Only a webhook can be the source: a directory of the same name is another system.
	isSource := func(c target.Config) bool { return c.Name == source && c.Settings.Type == wire.TargetWebhook }
	onward := slices.DeleteFunc(usr.targets(), isSource)
	if _, err := s.trigger(u, usr, change, deliveriesTo(onward), nil, synctask.Order{}); err != nil {
		return err
	}
	if sender, ok := usr.configs.Named(source); ok && isSource(sender) {
		usr.SentBy(sender.ID)
	}
	return nil
}
