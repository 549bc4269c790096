package password

import (
	"cmp"
	"context"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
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
		Origin: record.Origin{Action: wire.ActionReset, Operator: operator, Key: caller.Name},
	}
	// Fields get only a fast hash, so the password goes in Secrets.
	request.NewPassword, request.Operator = "", &operator
	repeatable := idempotency.Request{Fields: request, Secrets: Secrets{update.Password}, Guard: accountstate.UntilErased(request.UserID)}
	return s.RunChange(ctx, caller, repeatable, func(ctx context.Context, tx *txn.Tx) (wire.Changed, error) { return s.Set(ctx, tx, update) })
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

// Check is the step that gives the refusal that Set would, and otherwise reports whether the
// user exists. These refusals commit nothing, so call it before any step that checks a guess.
// The policy comes first, so that a visitor who is shown its refusal doesn't learn the account's state.
func (s *Service) Check(tx *txn.Tx, update Update) (exists bool, err error) {
	account, user, err := s.load(tx, update.UserID)
	if err != nil {
		return false, err
	}
	return user.Exists(), cmp.Or(
		user.ChooseTargets(update.Targets), s.checkNew(tx, user, update.Password, ""), account.CheckEnabled(), checkResettable(user), user.CheckVersion(update.IfVersion))
}

func (s *Service) load(tx *txn.Tx, userID string) (account accountstate.State, user *record.User, err error) {
	if account, err = accountstate.Get(tx, userID); err == nil {
		user, err = s.Delivery.LoadUser(tx, userID)
	}
	return account, user, err
}

// Set is Reset as a step, for a transaction that Run has started.
func (s *Service) Set(ctx context.Context, tx *txn.Tx, update Update) (wire.Changed, error) {
	account, user, err := s.load(tx, update.UserID)
	if err != nil {
		return wire.Changed{}, err
	}
	created, before := !user.Exists(), user.TargetConfigs()
	err = cmp.Or(
		account.CheckEnabled(), checkResettable(user), user.CheckVersion(update.IfVersion), user.ChooseTargets(update.Targets), s.checkNew(tx, user, update.Password, ""))
	if err != nil {
		return wire.Changed{}, err
	}
	answer, err := s.choose(ctx, tx, user, update.Password, update.Origin)
	answer.Created = created
	for _, config := range before {
		if !user.HasTarget(config) {
			answer.RemovedTargets = append(answer.RemovedTargets, config.Name)
		}
	}
	return answer, err
}

// checkNew refuses a password that breaks the policy, or that one of the user's targets cannot hold.
func (s *Service) checkNew(tx *txn.Tx, user *record.User, next *Plaintext, old string) error {
	policy, err := s.policyFor(tx, user)
	if err != nil {
		return err
	}
	return cmp.Or(policy.check(next.text, user.ID, old), next.fits(user.TargetConfigs()...), next.fitsServer(user))
}

// choose is replace for a password that someone has chosen. A terminal's goes on to its server.
func (s *Service) choose(ctx context.Context, tx *txn.Tx, user *record.User, next *Plaintext, origin record.Origin) (wire.Changed, error) {
	var purpose task.Purpose
	if user.Followed() {
		purpose.Server = wire.Pending
	}
	answer, err := s.replace(ctx, tx, user, next, origin, purpose)
	if err == nil && user.Followed() {
		err = s.sendUp(tx, user, next)
	}
	if err != nil {
		return wire.Changed{}, err
	}
	return answer, s.handOverAfterCommit(ctx, tx, user, next)
}

// replace makes a password the user's, lifts the lock and starts the delivery.
func (s *Service) replace(ctx context.Context, tx *txn.Tx, user *record.User, next *Plaintext, origin record.Origin, purpose task.Purpose) (wire.Changed, error) {
	hash, err := next.hash(ctx)
	if err != nil {
		return wire.Changed{}, err
	}
	plan := delivery.Plan{Purpose: purpose}
	if plan.Verifiers, err = next.verifiers(plan.Targets(user)...); err != nil {
		return wire.Changed{}, err
	}
	if err := clearLockout(tx, user.ID); err != nil {
		return wire.Changed{}, err
	}
	started, err := s.Delivery.Start(tx, user, user.Next(tx.Now(), hash, origin), plan)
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
	repeatable := idempotency.Request{Fields: request, Secrets: Secrets{guess, next}, Guard: accountstate.UntilErased(request.UserID)}
	return s.RunChange(ctx, caller, repeatable, func(ctx context.Context, tx *txn.Tx) (wire.Changed, error) {
		login, err := beginLogin(tx, request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		user, err := s.Delivery.LoadUser(tx, request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		// These refusals commit nothing, so they must not depend on the guess.
		if err := cmp.Or(user.CheckVersion(request.IfVersion), s.checkNew(tx, user, next, guess.text)); err != nil {
			return wire.Changed{}, err
		}
		if _, err := login.check(ctx, caller.Idempotency, guess, user.Record); err != nil {
			return wire.Changed{}, err
		}
		return s.choose(ctx, tx, user, next, record.Origin{Action: wire.ActionChange, Operator: wire.SelfOperator, Key: caller.Name})
	})
}

// RunChange is Run, and records its time as the trigger stage of a sync.
func (s *Service) RunChange(ctx context.Context, caller apikey.Caller, request idempotency.Request, decide func(context.Context, *txn.Tx) (wire.Changed, error)) (wire.Changed, error) {
	began := time.Now()
	answer, err := Run(ctx, s, caller.Idempotency, request, decide)
	if err == nil {
		s.Delivery.Metrics.Stage(metrics.Trigger, time.Since(began))
	}
	return answer, err
}
