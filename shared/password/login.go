package passwordsync

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/shared/access/lockout"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// cleanGuessesLife keeps an empty lockout record for longer than any request
// that may have read it as absent.
const cleanGuessesLife = 24 * time.Hour

// Verify checks a password. An unknown user is treated as a wrong password.
func (s *Service) Verify(ctx context.Context, request wire.VerifyPasswordRequest) (wire.PasswordVerified, error) {
	var none wire.PasswordVerified
	if err := cmp.Or(field.ID("userId", &request.UserID), password.CheckGuess("password", request.Password)); err != nil {
		return none, err
	}
	guess := s.plaintext(request.Password)
	once := idempotency.Request{Fields: request.UserID, Secrets: secrets{guess}, Lifetime: idempotency.VerifyLifetime}
	return runAdmitted(ctx, s, once, func(ctx context.Context, u *unit) (wire.PasswordVerified, error) {
		guesses, err := u.unlockedGuesses(request.UserID)
		if err != nil {
			return none, err
		}
		var record password.Record
		if _, err := u.Get(recordKey(request.UserID), &record); err != nil {
			return none, err
		}
		if err := u.judge(ctx, request.UserID, guesses, guess, &record); err != nil {
			return none, err
		}
		return wire.PasswordVerified{Valid: true, Version: record.Version}, nil
	})
}

// Unlock lifts a user's lock and clears the count of wrong guesses.
func (s *Service) Unlock(ctx context.Context, request wire.UnlockRequest) (wire.Empty, error) {
	if err := field.ID("subject", &request.Subject); err != nil {
		return wire.Empty{}, err
	}
	if request.Purpose != nil {
		return wire.Empty{}, problem.Invalid("purpose", "applies only to the kind token")
	}
	return run(ctx, s, idempotency.Request{Fields: request}, func(u *unit) (wire.Empty, error) {
		return wire.Empty{}, u.clearGuesses(request.Subject)
	})
}

// errCostly makes a request give up its ordinary turn, and start again in a costly one.
var errCostly = errors.New("the user's hash needs a costly turn")

// runAdmitted is run for a request that hashes. It waits for its turn before it
// reads anything, so the rest of a burst finds the lock and hashes nothing.
func runAdmitted[A any](ctx context.Context, s *Service, request idempotency.Request, decide func(context.Context, *unit) (A, error)) (A, error) {
	inTurn := func(costly bool) (answer A, err error) {
		release, err := s.Hasher.Admit(ctx, costly)
		if err != nil {
			return answer, err
		}
		defer release()
		// A guess that is hashed must be counted, even if its caller hangs up.
		ctx, cancel := withDeadlineOnly(ctx)
		defer cancel()
		return run(ctx, s, request, func(u *unit) (A, error) {
			u.costlyTurn = costly
			return decide(ctx, u)
		})
	}
	answer, err := inTurn(false)
	if errors.Is(err, errCostly) {
		return inTurn(true)
	}
	return answer, err
}

func withDeadlineOnly(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return context.WithCancel(context.WithoutCancel(ctx))
}

func guessesKey(userID string) store.Key {
	return store.Key{Partition: "guess#" + store.Digest(userID), Sort: "lockout"}
}

// unlockedGuesses must be read before the password record. Every new password
// rewrites the lockout, so a guess judged by a replaced hash fails to commit.
func (u *unit) unlockedGuesses(userID string) (lockout.State, error) {
	var guesses lockout.State
	if _, err := u.Get(guessesKey(userID), &guesses); err != nil {
		return guesses, err
	}
	return guesses, guesses.Check(u.Now())
}

// judge writes the lockout for a right guess as for a wrong one. If it did not,
// a right guess would escape the limit in a burst, or while writes are failing.
func (u *unit) judge(ctx context.Context, userID string, guesses lockout.State, guess *plaintext, record *password.Record) error {
	if !u.costlyTurn && guess.hasher.Costly(record.Hash) {
		return errCostly
	}
	// Under a used key no guess is counted, so the time taken must not depend on it.
	if err := idempotency.CheckUnused(ctx, u.Tx); err != nil {
		return err
	}
	ok, err := guess.isPasswordOf(ctx, record)
	if err != nil {
		return err
	}
	if ok {
		return u.clearGuesses(userID)
	}
	left := guesses.Fail(u.Now(), lockout.DefaultMaxAttempts)
	u.saveGuesses(userID, guesses)
	return u.Refuse(&problem.Error{Code: problem.Mismatch, Detail: "the user or the password is wrong", AttemptsLeft: &left})
}

func (u *unit) clearGuesses(userID string) error {
	_, err := u.Get(guessesKey(userID), &lockout.State{})
	u.saveGuesses(userID, lockout.State{})
	return err
}

// rewriteGuesses keeps the count, but makes a guess in progress decide again.
func (u *unit) rewriteGuesses(userID string) error {
	var guesses lockout.State
	_, err := u.Get(guessesKey(userID), &guesses)
	u.saveGuesses(userID, guesses)
	return err
}

func (u *unit) saveGuesses(userID string, guesses lockout.State) {
	u.Put(guessesKey(userID), guesses, store.Schedule{PurgeAt: guesses.PurgeAt(u.Now().Add(cleanGuessesLife))})
}
