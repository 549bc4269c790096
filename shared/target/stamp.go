package target

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// A stamp is a digest of the list of targets. There is one in each of 16 partitions, and the commit
// that changes the list rewrites them all. So any one of them shows whether a copy of the list is
// current, and password changes need not all read the list's own partition.
//
// Release 1 changes the list and leaves the stamps, so a store has none until Registry.Stamp makes them.
type stamp struct {
	Digest string `json:"digest"`
}

const (
	stampShards = "0123456789abcdef"
	stampSort   = "stamp"
)

func stampKey(shard byte) store.Key { return targets.Key("stamp."+string(shard), stampSort) }

func stampKeys() (keys []store.Key) {
	for _, shard := range []byte(stampShards) {
		keys = append(keys, stampKey(shard))
	}
	return keys
}

func stampOf(configs Configs) (stamp, error) {
	encoded, err := json.Marshal(configs, json.Deterministic(true))
	return stamp{Digest: store.Digest(string(encoded))}, err
}

// save writes the list, and its stamps if the store has them.
func save(tx *txn.Tx, configs Configs) error {
	tx.Put(listKey, configs, store.Schedule{})
	first := stampKey(stampShards[0])
	stamped, err := tx.Get(first, &stamp{})
	if !stamped {
		tx.Depend(first) // Otherwise a Stamp that overlaps this could leave those of the old list.
		return err
	}
	return restamp(tx, configs)
}

// restamp writes the stamps that differ from a list's.
func restamp(tx *txn.Tx, configs Configs) error {
	current, err := stampOf(configs)
	if err != nil {
		return err
	}
	keys := stampKeys()
	if err := tx.Fetch(keys...); err != nil {
		return err
	}
	for _, key := range keys {
		var stored stamp
		if _, err := tx.Get(key, &stored); err != nil {
			return err
		}
		if stored != current {
			tx.Put(key, current, store.Schedule{})
		}
	}
	return nil
}

// Stamp makes the stamps, or mends them. Call it only where release 1 no longer serves the routes that change targets.
func (r Registry) Stamp(ctx context.Context) error {
	return r.DB.Update(ctx, func(tx *txn.Tx) error {
		configs, err := Load(tx)
		if err != nil {
			return err
		}
		tx.Depend(listKey)
		return restamp(tx, configs)
	})
}

// IsStamp reports whether a record is one of those that Stamp writes.
func IsStamp(key store.Key) bool {
	_, ours := targets.ID(key)
	return ours && key.Sort == stampSort
}

// Mirror is a process's copy of the list. Unlike a Cache, it has every change that this release has
// acknowledged, since it checks a stamp at each use. The zero value is ready, and a nil Mirror keeps no copy.
type Mirror struct{ last atomic.Pointer[mirrored] }

type mirrored struct {
	configs Configs
	stamp   stamp
	at      time.Time
}

// Load is the package's Load, for work on one user. The caller must not edit the result.
func (m *Mirror) Load(tx *txn.Tx, userID string) (Configs, error) {
	if m == nil {
		return Load(tx)
	}
	// A copy expires, so that even a change by release 1 to a stamped store is soon seen.
	now := tx.Now()
	if last := m.last.Load(); last != nil && now.Sub(last.at).Abs() < cacheTTL {
		var stored stamp
		if _, err := tx.Get(stampKey(store.Digest(userID)[0]), &stored); err != nil {
			return nil, err
		}
		if stored == last.stamp {
			return last.configs, nil
		}
	}
	configs, err := Load(tx)
	if err != nil {
		return nil, err
	}
	current, err := stampOf(configs)
	if err == nil {
		m.last.Store(&mirrored{configs: configs, stamp: current, at: now})
	}
	return configs, err
}
