package password

import (
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

// Policy is what a new password must meet.
type Policy struct{ MinLength int }

// DefaultPolicy returns the documented defaults.
func DefaultPolicy() Policy { return Policy{MinLength: 8} }

// Validate names a setting that is out of range.
func (p Policy) Validate() error {
	if p.MinLength < 1 || p.MinLength > field.MaxPasswordBytes {
		return fmt.Errorf("min-password-length must be from 1 to %d", field.MaxPasswordBytes)
	}
	return nil
}

// check refuses a new password that is too short or too long.
func (p Policy) check(password string) error {
	password = norm.NFC.String(password)
	switch {
	case utf8.RuneCountInString(password) < p.MinLength:
		return problem.New(problem.PasswordPolicy, "a password needs at least %d characters", p.MinLength)
	case len(password) > field.MaxPasswordBytes:
		return problem.New(problem.PasswordPolicy, "a password has at most %d bytes", field.MaxPasswordBytes)
	}
	return nil
}
