package password

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trustelem/zxcvbn/frequency"
	"golang.org/x/text/unicode/norm"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

// Policy is what a new password must meet.
type Policy struct {
	MinLength int
	// AllowCommon lifts every rule but those on length.
	AllowCommon bool
}

// DefaultPolicy returns the documented defaults.
func DefaultPolicy() Policy { return Policy{MinLength: 8} }

// Validate returns an error if a setting is out of range.
func (p Policy) Validate() error {
	if p.MinLength < 1 || p.MinLength > field.MaxPasswordBytes {
		return fmt.Errorf("min-password-length must be from 1 to %d", field.MaxPasswordBytes)
	}
	return nil
}

// check refuses a new password that is too short, too long or among the first that anyone would
// guess. old is empty unless the request has the old password.
func (p Policy) check(password, userID, old string) error {
	password = norm.NFC.String(password)
	switch {
	case utf8.RuneCountInString(password) < p.MinLength:
		return problem.New(problem.PasswordPolicy, "a password needs at least %d characters", p.MinLength)
	case len(password) > field.MaxPasswordBytes:
		return problem.New(problem.PasswordPolicy, "a password has at most %d bytes", field.MaxPasswordBytes)
	case p.AllowCommon:
		return nil
	}
	first, _ := utf8.DecodeRuneInString(password)
	same := func(other string) bool { return strings.EqualFold(password, other) }
	switch {
	case same(strings.Repeat(string(first), utf8.RuneCountInString(password))):
		return problem.New(problem.PasswordPolicy, "a password must not be one character repeated")
	case same(userID):
		return problem.New(problem.PasswordPolicy, "a password must not be the user's ID")
	case same(norm.NFC.String(old)):
		return problem.New(problem.PasswordPolicy, "the new password must differ from the old one, by more than case")
	case isCommon(password):
		return problem.New(problem.PasswordPolicy, "this is one of the most common passwords; choose another")
	}
	return nil
}

// alsoCommon are obvious passwords that zxcvbn leaves off its list, because it finds them as runs, repeats or words.
var alsoCommon = []string{
	"87654321", "987654321", "0987654321", "9876543210", "01234567", "012345678", "0123456789", "12341234", "123123123",
	"123456123456", "12121212", "abcdefgh", "abcdefghi", "abcdefghij", "abcdabcd", "qwerqwer", "testtest",
	"administrator", "adminadmin", "passwordpassword",
}

// isCommon looks at zxcvbn's names too, since it files a password such as "jennifer" only there.
func isCommon(password string) bool {
	// The lists are in lower case. Going by way of upper case also folds letters such as the long s.
	folded, lists := strings.ToLower(strings.ToUpper(password)), frequency.FrequencyLists
	return slices.ContainsFunc([][]string{lists["passwords"], alsoCommon, lists["female_names"], lists["male_names"], lists["surnames"]},
		func(list []string) bool { return slices.Contains(list, folded) })
}
