package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/shared/target/verifier"
)

// maxRounds bounds how often one delivery reads and judges again.
const maxRounds = 4

// PasswordStore is a system whose passwords can be read and conditionally written.
type PasswordStore interface {
	// Inspect reads an account. One that is missing or off limits is a *Refusal.
	Inspect(ctx context.Context, userID string) (Stored, error)
	// Replace stores next, with version if the system keeps one, provided that
	// the account still holds expect. Otherwise it returns ErrChanged.
	Replace(ctx context.Context, userID string, expect Stored, next verifier.Verifier, version int64) error
}

// The refusals that every type of target words alike.
var (
	ErrNoAccount  = Rejected("the target has no account of this name, and Lockstep creates none")
	ErrOwnAccount = Rejected("this is the account that Lockstep connects as, which it never changes")
	ErrSuperuser  = Rejected("the account is a superuser, which Lockstep never changes")
)

// ErrReadOnly is the transient error of a database server that is not a primary.
// What such a server holds may be stale, and a write to it may be lost.
var ErrReadOnly = errors.New("the server is a standby or read-only")

// DeliverFenced makes a fenced delivery: it reads the account, has the fence judge what
// it holds, and writes on the condition that it still holds that.
func DeliverFenced(ctx context.Context, passwords PasswordStore, delivery Delivery) error {
	if err := delivery.Verifier.Validate(); err != nil {
		return Rejected("%v", err)
	}
	userID := delivery.Delta.UserID
	for range maxRounds {
		held, err := passwords.Inspect(ctx, userID)
		if err != nil {
			return err
		}
		version, err := delivery.Fence.Admit(ctx, held)
		if err != nil {
			return err
		}
		// An unsalted value is the same in every version that has that password,
		// so its version is raised even when the value already matches.
		if held.Fingerprint == delivery.Verifier.Fingerprint() && (held.Version == version || held.Version == 0 && delivery.Verifier.Salted()) {
			return nil
		}
		// After a refused write, a slow predecessor may have landed: judge again.
		if err := passwords.Replace(ctx, userID, held, delivery.Verifier, version); !errors.Is(err, ErrChanged) {
			return err
		}
	}
	return fmt.Errorf("%w, %d times in a row", ErrChanged, maxRounds)
}
