package accountstate

import (
	"strings"

	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// List is a set of accounts that can be read by the page. Each entry is a record, written in
// the commit that changes its account. An index would not do: release 1 takes every entry of
// its indexes for a task, and would drop a new index's attribute.
type List string

// The lists.
const (
	// WithPassword has every account that has a password.
	WithPassword List = "all"
	// DisabledWithPassword has those of them that are disabled.
	DisabledWithPassword List = "disabled"
)

var (
	lists   = []List{WithPassword, DisabledWithPassword}
	entries = kind.Declare("list", kind.Keep, kind.ByAccountID)
)

// shards are the first characters of a digest. A partition for each spreads the writes of a
// bulk import, and keeps a list in the order of its digests.
const shards = "0123456789abcdef"

// Entry is an account in a list.
type Entry struct {
	// Digest is store.Digest of the ID.
	Digest string `json:"-"`
	// ID is empty for a user whom release 1 imported, since it kept only the digest.
	ID string `json:"id,omitzero"`
}

func (l List) key(digest string) store.Key { return entries.Key(string(l)+"."+digest[:1], digest) }

func (l List) has(s State) bool {
	return s.Password.Through != 0 && (l == WithPassword || s.Disabled())
}

func relist(tx *txn.Tx, id string, before, after State) {
	for _, l := range lists {
		switch key := l.key(store.Digest(id)); {
		case l.has(before) == l.has(after):
		case l.has(before):
			tx.Delete(key)
		case tx.Repeated():
			tx.Put(key, Entry{ID: id}, store.Schedule{})
		default: // There is almost never an entry to replace, so the first attempt saves the read.
			tx.Create(key, Entry{ID: id}, store.Schedule{})
		}
	}
}

// Unlist removes an account's entries, even one that Edit doesn't know of.
func Unlist(tx *txn.Tx, id string) {
	for _, l := range lists {
		tx.Delete(l.key(store.Digest(id)))
	}
}

// Find reads the entry that has a digest, if there is one.
func (l List) Find(tx *txn.Tx, digest string) (e Entry, found bool, err error) {
	found, err = tx.Get(l.key(digest), &e)
	e.Digest = digest
	return e, found, err
}

// Add writes an entry for an account that Edit has not listed.
func (l List) Add(tx *txn.Tx, e Entry) { tx.Put(l.key(e.Digest), e, store.Schedule{}) }

// Page returns up to limit entries that follow a digest, or the first ones if it is empty.
// Fewer than limit means that the list ends there.
func (l List) Page(tx *txn.Tx, after string, limit int) ([]Entry, error) {
	var page []Entry
	for shard := range strings.SplitSeq(shards, "") {
		if shard < after[:min(1, len(after))] {
			continue
		}
		keys, err := tx.Page(store.Span{Partition: l.key(shard).Partition, After: after, Limit: limit - len(page)})
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			e, _, err := l.Find(tx, key.Sort)
			if err != nil {
				return nil, err
			}
			page = append(page, e)
		}
		if len(page) == limit {
			break
		}
	}
	return page, nil
}
