package password

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Reset sets a password without the old one.
func (s *Service) Reset(ctx context.Context, caller apikey.Caller, request wire.ResetRequest) (wire.Changed, error) {
	if err := field.Check(&request); err != nil {
		return wire.Changed{}, err
	}
	operator := field.Or(request.Operator, wire.DefaultOperator)
	update := Update{
		UserID: request.UserID, Password: s.Plaintext(request.NewPassword), IfVersion: request.IfVersion, Targets: request.Targets,
		Origin: record.Origin{Operator: operator, Key: caller.Name},
	}
	// Fields get only a fast hash, so the password goes in Secrets.
	request.NewPassword, request.Operator = "", &operator
	repeatable := idempotency.Request{Fields: request, Secrets: Secrets{update.Password}}
	return s.runChange(ctx, caller, repeatable, func(ctx context.Context, tx *txn.Tx) (wire.Changed, error) { return s.Set(ctx, tx, update) })
}

// Update is a new password for a user, whose ID has been validated.
type Update struct {
	UserID   string
	Password *Plaintext
	// IfVersion and Targets are as in wire.ResetRequest.
	IfVersion *int64
	Targets   []string
	Origin    record.Origin
}

// Set is Reset as a step, for a transaction that Run has started. Its refusals
// commit nothing, so call it before any step that checks a guess.
func (s *Service) Set(ctx context.Context, tx *txn.Tx, update Update) (wire.Changed, error) {
	user, err := record.Load(tx, update.UserID)
	if err != nil {
		return wire.Changed{}, err
	}
	if err := user.CheckVersion(update.IfVersion); err != nil {
		return wire.Changed{}, err
	}
	created, before := !user.Exists(), user.TargetConfigs()
	if err := user.ChooseTargets(update.Targets); err != nil {
		return wire.Changed{}, err
	}
	if err := s.checkNew(user, update.Password); err != nil {
		return wire.Changed{}, err
	}
	changed, err := s.replace(ctx, tx, user, update.Password, update.Origin)
	changed.Created = created
	for _, config := range before {
		if !slices.Contains(user.Targets, config.ID) {
			changed.RemovedTargets = append(changed.RemovedTargets, config.Name)
		}
	}
	return changed, err
}

// checkNew refuses a password that breaks the policy, or that one of the user's targets cannot hold.
func (s *Service) checkNew(user *record.User, next *Plaintext) error {
	return cmp.Or(s.Policy.check(next.text), next.fits(user.TargetConfigs()))
}

// replace hashes the password for this node and for each target, lifts the lock
// and starts the delivery.
func (s *Service) replace(ctx context.Context, tx *txn.Tx, user *record.User, next *Plaintext, origin record.Origin) (wire.Changed, error) {
	hash, err := next.hash(ctx)
	if err != nil {
		return wire.Changed{}, err
	}
	targets := user.TargetConfigs()
	verifiers, err := next.verifiers(targets)
	if err != nil {
		return wire.Changed{}, err
	}
	if err := Unlock(tx, user.ID); err != nil {
		return wire.Changed{}, err
	}
	started, err := s.Delivery.Start(tx, user, user.Next(tx.Now(), hash, origin), targets, verifiers)
	if err != nil {
		return wire.Changed{}, err
	}
	return wire.Changed{Version: started.Version, Task: started.View()}, nil
}

// Change sets a password for someone who knows the old one.
func (s *Service) Change(ctx context.Context, caller apikey.Caller, request wire.ChangeRequest) (wire.Changed, error) {
	if err := field.Check(&request); err != nil {
		return wire.Changed{}, err
	}
	guess, next := s.Plaintext(request.OldPassword), s.Plaintext(request.NewPassword)
	request.OldPassword, request.NewPassword = "", ""
	repeatable := idempotency.Request{Fields: request, Secrets: Secrets{guess, next}}
	return s.runChange(ctx, caller, repeatable, func(ctx context.Context, tx *txn.Tx) (wire.Changed, error) {
		login, err := beginLogin(tx, request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		user, err := record.Load(tx, request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		// These refusals commit nothing, so they must not depend on the guess.
		if err := cmp.Or(user.CheckVersion(request.IfVersion), s.checkNew(user, next)); err != nil {
			return wire.Changed{}, err
		}
		if err := login.check(ctx, caller.Idempotency, guess, &user.Record); err != nil {
			return wire.Changed{}, err
		}
		return s.replace(ctx, tx, user, next, record.Origin{Operator: wire.SelfOperator, Key: caller.Name})
	})
}

// Disable resets a password to a random one that nobody learns.
func (s *Service) Disable(ctx context.Context, caller apikey.Caller, request wire.DisableRequest) (wire.Changed, error) {
	if err := field.Check(&request); err != nil {
		return wire.Changed{}, err
	}
	operator := field.Or(request.Operator, wire.DefaultOperator)
	request.Operator = &operator
	next := s.Plaintext(rand.Text() + rand.Text())
	return s.runChange(ctx, caller, idempotency.Request{Fields: request}, func(ctx context.Context, tx *txn.Tx) (wire.Changed, error) {
		user, err := record.LoadExisting(tx, request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		return s.replace(ctx, tx, user, next, record.Origin{Operator: operator, Key: caller.Name})
	})
}

// runChange is Run, and records its time as the trigger stage of a sync.
func (s *Service) runChange(ctx context.Context, caller apikey.Caller, request idempotency.Request, decide func(context.Context, *txn.Tx) (wire.Changed, error)) (wire.Changed, error) {
	began := time.Now()
	answer, err := Run(ctx, s, caller.Idempotency, request, decide)
	if err == nil {
		s.Delivery.Metrics.Stage(metrics.Trigger, time.Since(began))
	}
	return answer, err
}
