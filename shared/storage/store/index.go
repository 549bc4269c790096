package store

import (
	"cmp"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Index names one of the sparse indexes.
type Index string

// The indexes, each ordered by the Schedule field of its name.
const (
	Due     Index = "due"
	Failed  Index = "failed"
	Created Index = "created"
)

// Indexes lists every index.
var Indexes = []Index{Due, Failed, Created}

// MaxPageSize is the highest Query.Limit.
const MaxPageSize = 30_000

// At returns the record's place in an index, or the zero time if it has none.
func (s Schedule) At(index Index) time.Time {
	switch index {
	case Due:
		return s.DueAt
	case Failed:
		return s.FailedAt
	case Created:
		return s.CreatedAt
	}
	return time.Time{}
}

// Query asks for one page of an index.
type Query struct {
	Index Index
	// Until leaves out later entries. The zero time leaves out none.
	Until time.Time
	// NewestFirst reverses the order.
	NewestFirst bool
	// After is the Next of the page before, or nil for the first page.
	After *Entry
	// Limit is the most entries to return, from 1 to MaxPageSize.
	Limit int
}

// Page is a run of entries in the order of Entry.Compare.
type Page struct {
	Entries []Entry
	// Next is not nil while more may follow, even if this page is empty.
	Next *Entry
}

// FirstPage cuts a page from sorted entries, which are more than limit or all
// that are left.
func FirstPage(entries []Entry, limit int) Page {
	if len(entries) <= limit {
		return Page{Entries: entries}
	}
	return Page{Entries: entries[:limit], Next: new(entries[limit-1])}
}

// Entry points at a record that was in an index a moment ago.
type Entry struct {
	At  time.Time
	Key Key
}

// Compare orders entries by time, then by the bytes of their keys.
func (e Entry) Compare(other Entry) int {
	return cmp.Or(e.At.Compare(other.At), e.Key.Compare(other.Key))
}

// Cursor is the entry as URL-safe text.
func (e Entry) Cursor() string {
	text := strconv.FormatInt(e.At.UnixMilli(), 10) + " " + e.Key.Partition + " " + e.Key.Sort
	return base64.RawURLEncoding.EncodeToString([]byte(text))
}

// ParseCursor is the inverse of Entry.Cursor.
func ParseCursor(cursor string) (Entry, error) {
	errBad := errors.New("not a cursor from an earlier page")
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	parts := strings.SplitN(string(text), " ", 3)
	if err != nil || len(parts) != 3 || !ValidKeyPart(parts[1]) || !ValidKeyPart(parts[2]) {
		return Entry{}, errBad
	}
	millis, err := strconv.ParseUint(parts[0], 10, 43)
	if err != nil {
		return Entry{}, errBad
	}
	return Entry{At: time.UnixMilli(int64(millis)).UTC(), Key: Key{Partition: parts[1], Sort: parts[2]}}, nil
}
