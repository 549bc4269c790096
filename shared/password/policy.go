package password

import (
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const maxBytes = 256

// Policy is what a new password must meet.
type Policy struct{ MinLength int }

// DefaultPolicy returns the documented defaults.
func DefaultPolicy() Policy { return Policy{MinLength: 8} }

// Validate names a setting that is out of range.
func (p Policy) Validate() error {
	if p.MinLength < 1 || p.MinLength > maxBytes {
		return fmt.Errorf("min-password-length must be from 1 to %d", maxBytes)
	}
	return nil
}

// check refuses a new password that is too short or too long.
func (p Policy) check(password string) error {
	password = norm.NFC.String(password)
	switch {
	case utf8.RuneCountInString(password) < p.MinLength:
		return problem.New(problem.PasswordPolicy, "a password needs at least %d characters", p.MinLength)
	case len(password) > maxBytes:
		return problem.New(problem.PasswordPolicy, "a password has at most %d bytes", maxBytes)
	}
	return nil
}

// checkGuess refuses text that cannot be a password, before any work is spent
// on hashing it.
func checkGuess(name, guess string) error {
	switch {
	case guess == "":
		return problem.Invalid(name, "is required")
	case len(norm.NFC.String(guess)) > maxBytes:
		return problem.Invalid(name, "must be at most %d bytes", maxBytes)
	}
	return nil
}
