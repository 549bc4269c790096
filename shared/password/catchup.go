package password

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

// catchUpTimeout keeps a slow store from holding up a login that has already committed.
const catchUpTimeout = 3 * time.Second

// catchUp delivers a password that a login has just shown to the targets that lack it. It has a
// commit of its own, so that it cannot fail the login.
func (s *Service) catchUp(ctx context.Context, userID string, version int64, password *Plaintext) {
	committing, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	err := s.DB.Update(committing, func(tx *txn.Tx) error {
		account, user, err := s.load(tx, userID)
		if err != nil || !user.Exists() || user.Version != version || account.Disabled() {
			return err
		}
		tx.Depend(accountstate.Key(userID))
		if started, err := s.Delivery.CatchUp(tx, user, delivery.Offer{HandOver: true, Verifiers: password.verifiers}); err != nil || !started {
			return err
		}
		return s.handOverAfterCommit(ctx, tx, user, password)
	})
	if err != nil {
		s.Delivery.Log.WarnContext(ctx, "a catch-up is left to the next login", "userId", userID, "error", err)
	}
}

// EditTargets adds targets to a user's list, or removes some.
func (s *Service) EditTargets(ctx context.Context, caller apikey.Caller, request wire.EditTargetsRequest) (wire.UserTargets, error) {
	var none wire.UserTargets
	if err := field.Check(&request); err != nil {
		return none, err
	}
	repeatable := idempotency.Request{Fields: request, Guard: accountstate.UntilErased(request.UserID)}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, repeatable, func(tx *txn.Tx) (wire.UserTargets, error) {
		user, err := record.LoadExisting(tx, request.UserID)
		if err != nil {
			return none, err
		}
		var added, removed target.Configs
		for _, name := range request.Remove {
			config, exists := user.AllTargets.Named(name)
			switch {
			case !exists:
				return none, problem.Invalid("remove", "names %s, which is not a target", name)
			case slices.Contains(request.Add, name):
				return none, problem.Invalid("remove", "names %s, as add does", name)
			}
			user.Targets = slices.DeleteFunc(user.Targets, func(id string) bool { return id == config.ID })
			if !user.HasTarget(config) {
				removed = append(removed, config)
			}
		}
		if err := user.AddTargets("add", request.Add); err != nil {
			return none, err
		}
		for _, name := range request.Add {
			config, _ := user.AllTargets.Named(name)
			added = append(added, config)
		}
		if err := accountstate.NoteEdit(tx, user.ID); err != nil {
			return none, err
		}
		return wire.UserTargets{Targets: user.TargetConfigs().Names()}, s.Delivery.Retarget(tx, user, added, removed)
	})
}
