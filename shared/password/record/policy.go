package password

import (
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const maxBytes = 256

// CheckPolicy refuses a new password that is too short or too long.
func CheckPolicy(password string, minLength int) error {
	password = norm.NFC.String(password)
	switch {
	case utf8.RuneCountInString(password) < minLength:
		return problem.New(problem.PasswordPolicy, "a password needs at least %d characters", minLength)
	case len(password) > maxBytes:
		return problem.New(problem.PasswordPolicy, "a password has at most %d bytes", maxBytes)
	}
	return nil
}

// CheckGuess refuses text that cannot be a password, before any work is spent
// on hashing it.
func CheckGuess(name, guess string) error {
	switch {
	case guess == "":
		return problem.Invalid(name, "is required")
	case len(norm.NFC.String(guess)) > maxBytes:
		return problem.Invalid(name, "must be at most %d bytes", maxBytes)
	}
	return nil
}
