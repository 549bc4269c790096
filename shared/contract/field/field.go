// Package field checks and normalises the kinds of field that many requests
// share. Each error is an invalid_request that names the field.
package field

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	maxIDBytes = 256
	// maxDeltaIDBytes keeps a task that holds 16 targets' chains within a record's size.
	maxDeltaIDBytes = 128
)

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// ID checks an opaque identifier, such as a subject or a user ID, and brings it
// to NFC in place.
func ID(name string, value *string) error {
	*value = norm.NFC.String(*value)
	switch {
	case *value == "":
		return problem.Invalid(name, "is required")
	case len(*value) > maxIDBytes:
		return problem.Invalid(name, "must be at most %d bytes", maxIDBytes)
	case !utf8.ValidString(*value):
		return problem.Invalid(name, "must be UTF-8")
	case strings.ContainsFunc(*value, unicode.IsControl):
		return problem.Invalid(name, "must not contain control characters")
	}
	return nil
}

// OptionalID is ID for a field that takes fallback when it is left out.
func OptionalID(name string, value *string, fallback string) (string, error) {
	if value == nil {
		return fallback, nil
	}
	if *value == "" {
		return "", problem.Invalid(name, "must not be empty; leave it out instead")
	}
	id := *value
	err := ID(name, &id)
	return id, err
}

// DeltaID checks the ID of a change or a message. It is not normalised: such IDs
// are compared and relayed byte for byte.
func DeltaID(name, id string) error {
	if len(id) > maxDeltaIDBytes {
		return problem.Invalid(name, "must be at most %d bytes", maxDeltaIDBytes)
	}
	return ID(name, &id)
}

// Required checks that a field is not empty.
func Required(name, value string) error {
	if value == "" {
		return problem.Invalid(name, "is required")
	}
	return nil
}

// Name checks the name of a target, source or API key.
func Name(name, value string) error {
	if !namePattern.MatchString(value) {
		return problem.Invalid(name, "must be 1 to 63 of a-z, 0-9, _ and -, starting with a letter or digit")
	}
	return nil
}

// Int returns an optional number that lies within bounds, or fallback.
func Int(name string, value *int, fallback, lowest, highest int) (int, error) {
	if value == nil {
		return fallback, nil
	}
	if *value < lowest || *value > highest {
		return 0, problem.Invalid(name, "must be from %d to %d", lowest, highest)
	}
	return *value, nil
}

// Version checks an optional ifVersion.
func Version(name string, value *int64) error {
	if value != nil && *value < 0 {
		return problem.Invalid(name, "must not be negative")
	}
	return nil
}
