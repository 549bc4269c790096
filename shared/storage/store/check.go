package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The limits of a commit are DynamoDB's, less room for keys and indexes. Every
// back end holds to them, so that any store's backup fits any other.
const (
	// MaxWrites is the most writes, checks included, that one commit takes.
	MaxWrites = 100
	// MaxDataSize is the most bytes in a record's Data.
	MaxDataSize = 384 << 10
	// MaxCommitSize is the most bytes of Data in one commit: under 4 MB even as base64.
	MaxCommitSize = 7 * MaxDataSize

	maxKeyPartSize = 200
)

// ErrInvalid means that a call breaks the contract of Store. Nothing was written.
var ErrInvalid = errors.New("the store cannot take this call")

// Valid reports whether a record can have this key.
func (k Key) Valid() bool { return ValidKeyPart(k.Partition) && ValidKeyPart(k.Sort) }

// ValidKeyPart reports whether text is 1 to 200 printable ASCII characters, without a space.
func ValidKeyPart(text string) bool {
	return text != "" && len(text) <= maxKeyPartSize && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// CheckWrites refuses a commit that breaks the contract of Store.Commit. Every
// back end calls it, so that none accepts a commit that another would not.
func CheckWrites(writes []Write) error {
	if len(writes) > MaxWrites {
		return invalid("a commit of %d writes is over the limit of %d", len(writes), MaxWrites)
	}
	size := 0
	for i, write := range writes {
		size += len(write.Data)
		switch name := write.Key.Partition; {
		case !write.Key.Valid():
			return invalid("%q is not a valid key", write.Key)
		case slices.ContainsFunc(writes[:i], func(earlier Write) bool { return earlier.Key == write.Key }):
			return invalid("a commit names %s twice", name)
		case write.Delete && write.Expect == 0:
			return invalid("the deletion of %s names no revision", name)
		case write.Delete && write.CheckOnly:
			return invalid("a write both checks and deletes %s", name)
		case !write.Delete && !write.CheckOnly && write.Revision <= 0:
			return invalid("record %s has no revision", name)
		case len(write.Data) > MaxDataSize:
			return invalid("record %s has %d bytes, over the limit of %d", name, len(write.Data), MaxDataSize)
		case size > MaxCommitSize:
			return invalid("a commit is over the limit of %d bytes", MaxCommitSize)
		}
	}
	return nil
}

// CheckQuery is CheckWrites for Store.Index.
func CheckQuery(query Query) error {
	switch {
	case !slices.Contains(Indexes, query.Index):
		return invalid("no index is named %q", query.Index)
	case query.Limit < 1 || query.Limit > MaxPageSize:
		return invalid("a page holds 1 to %d entries, not %d", MaxPageSize, query.Limit)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
