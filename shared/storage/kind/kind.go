// Package kind declares the kinds of record. A kind is the prefix of a record's
// key, with the rules for restoring and erasing such records.
//
// The package that owns a kind declares it. A transaction writes only declared kinds. A
// restore after a loss refuses any other, and a move copies it.
package kind

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// ErrUnknown means that no kind has a key's prefix.
var ErrUnknown = errors.New("unknown kind of record")

// Kind is a declared kind of record.
type Kind struct {
	prefix  string
	restore RestoreRule
	erase   EraseRule
	local   bool
}

// declared is written only while packages initialise.
var declared = map[string]Kind{}

// Declare adds a kind. Call it in a package-level declaration: it panics on a
// missing rule or a repeated prefix, so such a program does not start.
func Declare(prefix string, restore RestoreRule, erase EraseRule) Kind {
	if _, taken := declared[prefix]; taken || strings.Contains(prefix, "#") || !store.ValidKeyPart(prefix) {
		panic(fmt.Sprintf("kind: the prefix %q is taken or not valid", prefix))
	}
	if restore == nil || !slices.Contains([]EraseRule{ByAccountID, ByExpiry, Nameless}, erase) {
		panic(fmt.Sprintf("kind: %s needs a restore rule and an erase rule", prefix))
	}
	declared[prefix] = Kind{prefix: prefix, restore: restore, erase: erase}
	return declared[prefix]
}

// DeclareLocal is Declare for records that mean nothing in another store, and that
// a backup therefore leaves out.
func DeclareLocal(prefix string) Kind {
	k := Declare(prefix, func(*Item, Gap) (bool, error) { return false, nil }, Nameless)
	k.local = true
	declared[prefix] = k
	return k
}

// IsLocal reports whether a key is of a kind from DeclareLocal.
func IsLocal(key store.Key) bool {
	k, _ := Of(key)
	return k.local
}

// Of returns the kind of the record with this key, or ErrUnknown.
func Of(key store.Key) (Kind, error) {
	prefix, _, _ := strings.Cut(key.Partition, "#")
	k, ok := declared[prefix]
	if !ok {
		return Kind{}, fmt.Errorf("%w %.32q", ErrUnknown, prefix)
	}
	return k, nil
}

// All returns the kinds that are linked into this program, sorted by prefix.
func All() []Kind {
	return slices.SortedFunc(maps.Values(declared), func(a, b Kind) int { return strings.Compare(a.prefix, b.prefix) })
}

// Partition returns "prefix#id".
func (k Kind) Partition(id string) string { return k.prefix + "#" + id }

// Key returns the key of a record of this kind.
func (k Kind) Key(id, sort string) store.Key {
	return store.Key{Partition: k.Partition(id), Sort: sort}
}

// ID is the inverse of Partition. It reports whether the key is of this kind.
func (k Kind) ID(key store.Key) (string, bool) {
	return strings.CutPrefix(key.Partition, k.Partition(""))
}

// Erase returns the kind's erase rule.
func (k Kind) Erase() EraseRule { return k.erase }

// EraseRule says how the personal data in a kind of record is erased.
type EraseRule string

// The erase rules.
const (
	// ByAccountID records have store.Digest of the account's ID as their partition's ID
	// or their sort key, so they can be found and deleted.
	ByAccountID EraseRule = "by account ID"
	// ByExpiry records can't be found by the account's ID. They are purged in time,
	// though a task must first be closed.
	ByExpiry EraseRule = "by expiry"
	// Nameless records stay. They hold no account's ID, except those that an operator
	// listed, but a key may be a digest of one, as that of a worker's lease is.
	Nameless EraseRule = "nameless"
)

// Item is a record without its seal.
type Item struct {
	Key      store.Key
	Schedule store.Schedule
	// Body is the record's value as JSON.
	Body []byte
}

// Gap is the time that a restore loses. Any credential may have been spent or
// changed between the two moments.
type Gap struct{ BackupAt, RestoreAt time.Time }

// RestoreRule makes a record from an out-of-date backup safe to use. It may edit
// the item, and reports whether to keep it.
type RestoreRule func(item *Item, gap Gap) (keep bool, err error)

// Keep is the restore rule that changes nothing.
func Keep(*Item, Gap) (bool, error) { return true, nil }

// Edit returns the restore rule that applies edit to a record's value.
func Edit[T any](edit func(*T, Gap)) RestoreRule {
	return func(item *Item, gap Gap) (_ bool, err error) {
		var value T
		if err := json.Unmarshal(item.Body, &value); err != nil {
			return false, err
		}
		edit(&value, gap)
		item.Body, err = json.Marshal(value)
		return true, err
	}
}

// Restore applies the restore rule of the item's kind.
func Restore(item *Item, gap Gap) (keep bool, err error) {
	k, err := Of(item.Key)
	if err != nil {
		return false, err
	}
	if keep, err = k.restore(item, gap); err != nil {
		// The decoder's own message could quote a secret.
		return false, fmt.Errorf("record %s cannot be decoded as its kind", item.Key.Partition)
	}
	return keep, nil
}
