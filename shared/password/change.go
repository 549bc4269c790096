package passwordsync

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
)

const (
	adminOperator = "admin"
	userOperator  = "user"
)

// Reset sets a password without the old one, for the API key named by.
func (s *Service) Reset(ctx context.Context, by string, request wire.ResetRequest) (wire.Changed, error) {
	operator, err := field.OptionalID("operator", request.Operator, adminOperator)
	err = cmp.Or(field.ID("userId", &request.UserID), required("newPassword", request.NewPassword), field.Version("ifVersion", request.IfVersion), err)
	if err != nil {
		return wire.Changed{}, err
	}
	next := s.plaintext(request.NewPassword)
	request.NewPassword, request.Operator = "", &operator
	return s.runChange(ctx, idempotency.Request{Fields: request, Secrets: secrets{next}}, func(ctx context.Context, u *unit) (wire.Changed, error) {
		usr, err := u.user(request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		if err := usr.checkVersion(request.IfVersion); err != nil {
			return wire.Changed{}, err
		}
		created, before := !usr.Exists(), usr.targets()
		if err := usr.chooseTargets(request.Targets); err != nil {
			return wire.Changed{}, err
		}
		if err := s.checkNew(usr, next); err != nil {
			return wire.Changed{}, err
		}
		changed, err := s.setPassword(ctx, u, usr, next, password.Origin{Operator: operator, Key: by})
		changed.Created = created
		for _, config := range before {
			if !slices.Contains(usr.Targets, config.ID) {
				changed.RemovedTargets = append(changed.RemovedTargets, config.Name)
			}
		}
		return changed, err
	})
}

// Change sets a password for someone who knows the old one.
func (s *Service) Change(ctx context.Context, by string, request wire.ChangeRequest) (wire.Changed, error) {
	err := cmp.Or(field.ID("userId", &request.UserID), password.CheckGuess("oldPassword", request.OldPassword),
		required("newPassword", request.NewPassword), field.Version("ifVersion", request.IfVersion))
	if err != nil {
		return wire.Changed{}, err
	}
	guess, next := s.plaintext(request.OldPassword), s.plaintext(request.NewPassword)
	request.OldPassword, request.NewPassword = "", ""
	return s.runChange(ctx, idempotency.Request{Fields: request, Secrets: secrets{guess, next}}, func(ctx context.Context, u *unit) (wire.Changed, error) {
		guesses, err := u.unlockedGuesses(request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		usr, err := u.user(request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		// These refusals commit nothing, so they must not depend on the guess.
		if err := cmp.Or(usr.checkVersion(request.IfVersion), s.checkNew(usr, next)); err != nil {
			return wire.Changed{}, err
		}
		if err := u.judge(ctx, usr.id, guesses, guess, &usr.Record); err != nil {
			return wire.Changed{}, err
		}
		return s.setPassword(ctx, u, usr, next, password.Origin{Operator: userOperator, Key: by})
	})
}

// Disable resets a password to a random one that nobody learns.
func (s *Service) Disable(ctx context.Context, by string, request wire.DisableRequest) (wire.Changed, error) {
	operator, err := field.OptionalID("operator", request.Operator, adminOperator)
	if err := cmp.Or(field.ID("userId", &request.UserID), err); err != nil {
		return wire.Changed{}, err
	}
	request.Operator = &operator
	next := s.plaintext(rand.Text() + rand.Text())
	return s.runChange(ctx, idempotency.Request{Fields: request}, func(ctx context.Context, u *unit) (wire.Changed, error) {
		usr, err := u.existingUser(request.UserID)
		if err != nil {
			return wire.Changed{}, err
		}
		return s.setPassword(ctx, u, usr, next, password.Origin{Operator: operator, Key: by})
	})
}

func (s *Service) runChange(ctx context.Context, request idempotency.Request, decide func(context.Context, *unit) (wire.Changed, error)) (wire.Changed, error) {
	began := time.Now()
	answer, err := runAdmitted(ctx, s, request, decide)
	if err == nil {
		s.Metrics.Stage(metrics.Trigger, time.Since(began))
	}
	return answer, err
}

func (s *Service) checkNew(usr *user, next *plaintext) error {
	return cmp.Or(password.CheckPolicy(next.text, s.Settings.MinPasswordLength), next.fits(usr.targets()))
}

func (s *Service) setPassword(ctx context.Context, u *unit, usr *user, next *plaintext, origin password.Origin) (wire.Changed, error) {
	hash, err := next.hash(ctx)
	if err != nil {
		return wire.Changed{}, err
	}
	verifiers, err := next.verifiers(usr.targets())
	if err != nil {
		return wire.Changed{}, err
	}
	task, err := s.trigger(u, usr, usr.Next(u.Now(), hash, origin), deliveriesTo(usr.targets()), verifiers, synctask.Order{})
	if err != nil {
		return wire.Changed{}, err
	}
	return wire.Changed{Version: task.Version, Task: task.View()}, nil
}

func required(name, value string) error {
	if value == "" {
		return problem.Invalid(name, "is required")
	}
	return nil
}
