package apikey

import (
	"context"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// cacheTTL is how long a checked key is cached. The contract gives a
// deleted key 30 seconds to stop working.
const cacheTTL = 10 * time.Second

// Checker turns secrets into keys. It caches only keys that exist, so unknown
// callers cannot fill its memory, and a new key works at once on every node.
type Checker struct {
	db    *txn.DB
	mu    sync.RWMutex
	cache map[string]cached
}

type cached struct {
	key   Key
	until time.Time
}

// NewChecker returns a Checker with an empty cache.
func NewChecker(db *txn.DB) *Checker { return &Checker{db: db, cache: map[string]cached{}} }

// Check returns the key that has this secret, or an "unauthorized" refusal.
func (c *Checker) Check(ctx context.Context, secret string) (Key, error) {
	id, now := store.Digest(secret), c.db.Now()
	c.mu.RLock()
	entry := c.cache[id]
	c.mu.RUnlock()
	if left := entry.until.Sub(now); left > 0 && left <= cacheTTL {
		return entry.key, nil
	}
	var key Key
	found, err := txn.Run(ctx, c.db, func(tx *txn.Tx) (bool, error) { return tx.Get(byID(id), &key) })
	if err != nil {
		return Key{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !found {
		delete(c.cache, id)
		return Key{}, problem.New(problem.Unauthorized, "the API key is not known")
	}
	c.cache[id] = cached{key: key, until: now.Add(cacheTTL)}
	return key, nil
}

// Forget empties the cache, so that a deletion takes effect on this node at once.
func (c *Checker) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.cache)
}
