package field

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const maxPatterns = 64

// Patterns checks a list of user patterns and brings each to NFC in place.
func Patterns(name string, patterns []string) error {
	if len(patterns) == 0 || len(patterns) > maxPatterns {
		return problem.Invalid(name, `must list 1 to %d patterns; "*" matches everyone`, maxPatterns)
	}
	for i := range patterns {
		if err := ID(fmt.Sprintf("%s[%d]", name, i), &patterns[i]); err != nil {
			return err
		}
	}
	return nil
}

// Matches reports whether any of the patterns covers id. In a pattern, * stands
// for any text and every other character for itself.
func Matches(patterns []string, id string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, id) })
}

func matches(pattern, id string) bool {
	literals := strings.Split(pattern, "*")
	if len(literals) == 1 {
		return pattern == id
	}
	rest, ok := strings.CutPrefix(id, literals[0])
	if !ok {
		return false
	}
	for _, literal := range literals[1 : len(literals)-1] {
		if _, rest, ok = strings.Cut(rest, literal); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, literals[len(literals)-1])
}
