// Package store defines the revisioned records that hold all of Lockstep's
// state. A back end sees only keys, opaque bytes and a few timestamps.
package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var (
	// ErrNotFound means that no record has the key.
	ErrNotFound = errors.New("no such record")
	// ErrConflict means that a record is not at the revision that a write
	// named. Nothing was written.
	ErrConflict = errors.New("the revision changed")
	// ErrBusy means that the store rejected the call for now, as under throttling. Nothing
	// was written.
	ErrBusy = errors.New("the store is busy")
)

// Store is what every back end provides. Its methods are safe for concurrent use.
type Store interface {
	// Get is a strongly consistent read of one record, or ErrNotFound.
	Get(ctx context.Context, key Key) (Record, error)
	// GetMany is Get for 1 to MaxReads different keys: in one round trip, if they are few. It returns the
	// records that exist, in any order. They need not be read at one moment.
	GetMany(ctx context.Context, keys ...Key) ([]Record, error)
	// List is a strongly consistent read within one partition, ordered by Key.Sort.
	List(ctx context.Context, span Span) ([]Record, error)
	// Commit durably applies all of the writes or none; no two may name one key.
	// After any error but ErrConflict, ErrBusy and ErrInvalid the outcome is
	// unknown, so a back end must not repeat a commit by itself and report the
	// repeat's conflict.
	Commit(ctx context.Context, writes ...Write) error
	// Index returns one page of an index. It may lag behind commits.
	Index(ctx context.Context, query Query) (Page, error)
}

// Scanner visits every record, for backups and re-sealing. No request uses it.
type Scanner interface {
	// Scan calls visit for each record that follows after in the back end's own
	// order; the zero Key starts at the beginning. An error from visit ends the
	// scan and is returned. The SQL back ends show one snapshot.
	Scan(ctx context.Context, after Key, visit func(Record) error) error
	KeyScanner
}

// KeyScanner finds records by their kind without reading their data, so a role that
// may do only this learns no secret.
type KeyScanner interface {
	// ScanKeys returns up to limit keys whose partition starts with prefix, from those that
	// follow after in the back end's own order. next is the following call's after, or
	// the zero Key at the end. A page before the end may be empty.
	ScanKeys(ctx context.Context, prefix string, after Key, limit int) (keys []Key, next Key, err error)
}

// KeyPage is the result of ScanKeys, for a back end that has found up to limit keys in order.
func KeyPage(keys []Key, limit int) (page []Key, next Key) {
	if len(keys) < limit {
		return keys, Key{}
	}
	return keys[:limit], keys[limit-1]
}

// Span is a run of records in a partition.
type Span struct {
	Partition string
	// After is the sort key to start after, or empty for the first record.
	After string
	// Limit is the most records to return, or zero for all.
	Limit int
}

// Valid reports whether a record can be in the span.
func (s Span) Valid() bool {
	return ValidKeyPart(s.Partition) && (s.After == "" || ValidKeyPart(s.After))
}

// Key names a record. Partition is "kind#id", so that IAM can confine a
// function by prefix. No record has a key that is not Valid.
type Key struct {
	Partition string
	Sort      string
}

// Compare orders keys by their bytes, the partition first.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Partition, other.Partition), cmp.Compare(k.Sort, other.Sort))
}

// Digest turns users' text into a part of a key. Different lists of parts give
// different digests. It is not keyed: whoever can read the keys can test a guess.
func Digest(parts ...string) string {
	text := make([]byte, 0, 128) // Most fit, and so stay off the heap.
	for _, part := range parts {
		text = binary.AppendUvarint(text, uint64(len(part)))
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return string(hex.AppendEncode(text[:0], sum[:]))
}

// Revision identifies one write. It is random and positive; zero means "no record".
type Revision int64

// Record is one stored value.
type Record struct {
	Key      Key
	Revision Revision
	Data     []byte
	Schedule Schedule
}

// Schedule is what a back end may know about a record's content. Times are
// kept to the millisecond, and a zero time leaves the record out.
type Schedule struct {
	// PurgeAt is when the space may be reclaimed. The record stays readable
	// until that happens, so no rule relies on it.
	PurgeAt time.Time
	// DueAt, FailedAt and CreatedAt place the record in the index of that name.
	// At most one of DueAt and FailedAt is set.
	DueAt     time.Time
	FailedAt  time.Time
	CreatedAt time.Time
}

// Write creates, replaces, deletes or checks a record, provided that it is still at Expect.
type Write struct {
	Record
	// Expect is the revision that the writer read, or zero if there was no record.
	Expect Revision
	// Delete removes the record. Expect is then not zero, and only Key is used.
	Delete bool
	// CheckOnly changes nothing, but the commit still requires the record to be as Expect
	// says. The check is atomic with the commit's other writes.
	CheckOnly bool
}

// The limits of a commit are DynamoDB's, less room for keys and indexes. Every
// back end holds to them, so that any store's backup fits any other.
const (
	// MaxWrites is the most writes, checks included, that one commit takes.
	MaxWrites = 100
	// MaxReads is the most keys that one GetMany takes.
	MaxReads = 100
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

// CheckReads is CheckWrites for Store.GetMany.
func CheckReads(keys []Key) error {
	if len(keys) < 1 || len(keys) > MaxReads {
		return invalid("a read takes 1 to %d keys, not %d", MaxReads, len(keys))
	}
	for i, key := range keys {
		if !key.Valid() || slices.Contains(keys[:i], key) {
			return invalid("%q is not a valid key, or is named twice", key)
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
