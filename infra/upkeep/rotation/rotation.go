// Package rotation replaces a keyring's key while the nodes keep serving.
//
// Add puts a new key where every node can find it, and changes nothing else.
// Reseal switches the store to that key, waits until every node has noticed, and
// then seals the older records again. Retire removes a key that nothing needs.
package rotation

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	leaseName = "keyring rotation"
	leaseTerm = 30 * time.Second
)

// Keeper is where a keyring is kept: a keyring.File or an awssecret.Secret.
type Keeper interface {
	Read(ctx context.Context) ([]byte, error)
	Edit(ctx context.Context, edit func(text []byte) ([]byte, error)) error
}

// Rotator works on one deployment.
type Rotator struct {
	// DB's keyring must come from keyring.Load with Keeper.Read.
	DB      *txn.DB
	Scanner store.Scanner
	Keeper  Keeper
	// AwaitGate returns once every node obeys the gate, as txn.AwaitGate does.
	AwaitGate func(context.Context) error
}

// Key is one key of the keyring, or one that a record names and the keyring lacks.
type Key struct {
	ID      string `json:"id"`
	Role    Role   `json:"role"`
	Records int    `json:"records"`
}

// Role is what a key is used for.
type Role string

// The roles.
const (
	// Sealing is the key that nodes write under.
	Sealing Role = "sealing"
	// Next was added, and Reseal will switch to it.
	Next Role = "next"
	// Old only opens records.
	Old Role = "old"
	// Missing is named by records but is not in the keyring.
	Missing Role = "missing"
)

// Status reads the whole store to count the records under each key.
func (r Rotator) Status(ctx context.Context) ([]Key, error) {
	ring, err := r.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	gate, err := r.DB.Gate(ctx)
	if err != nil {
		return nil, err
	}
	counts, err := r.count(ctx)
	if err != nil {
		return nil, err
	}
	roles := map[string]Role{}
	for id := range counts {
		roles[id] = Missing
	}
	for _, id := range ring.IDs() {
		roles[id] = Old
	}
	roles[ring.Current()] = Next
	roles[gate.KeyID] = Sealing
	var keys []Key
	for _, id := range slices.Sorted(maps.Keys(roles)) {
		keys = append(keys, Key{ID: id, Role: roles[id], Records: counts[id]})
	}
	return keys, nil
}

// Add puts a new key in the keyring and returns its ID.
func (r Rotator) Add(ctx context.Context) (id string, err error) {
	err = r.exclusively(ctx, func(ctx context.Context, _ lease.Grant) error {
		return r.Keeper.Edit(ctx, func(text []byte) (edited []byte, err error) {
			edited, id, err = keyring.Add(text)
			return edited, err
		})
	})
	return id, err
}

// Retire removes a key from the keyring, unless a record or a node may need it.
func (r Rotator) Retire(ctx context.Context, id string) error {
	return r.exclusively(ctx, func(ctx context.Context, grant lease.Grant) error {
		return r.Keeper.Edit(ctx, func(text []byte) ([]byte, error) {
			edited, err := keyring.Remove(text, id)
			if err != nil {
				return nil, err
			}
			if err := r.checkUnused(ctx, id); err != nil {
				return nil, err
			}
			// The count may have taken long, and holds only if no one switched keys meanwhile.
			return edited, r.DB.Update(ctx, func(tx *txn.Tx) error { return lease.Renew(tx, grant, tx.Now().Add(leaseTerm)) })
		})
	})
}

func (r Rotator) checkUnused(ctx context.Context, id string) error {
	gate, err := r.DB.Gate(ctx)
	if err != nil {
		return err
	}
	job, err := r.loadJob(ctx)
	if err != nil {
		return err
	}
	counts, err := r.count(ctx)
	switch {
	case err != nil:
		return err
	case counts[id] > 0:
		return fmt.Errorf("key %s still seals %d records; run `lockstep keyring reseal` first", id, counts[id])
	case job.KeyID != gate.KeyID || !job.Switched:
		return fmt.Errorf("a node may still be writing under key %s; run `lockstep keyring reseal` first", id)
	}
	return nil
}

// snapshot is the keyring as it is now. Unlike DB's, it does not pause to look
// for a key that it lacks, which would cost a second for each damaged record.
func (r Rotator) snapshot(ctx context.Context) (*keyring.Keyring, error) {
	text, err := r.Keeper.Read(ctx)
	if err != nil {
		return nil, err
	}
	return keyring.Parse(text)
}

func (r Rotator) count(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	return counts, r.scan(ctx, store.Key{}, func(record store.Record) error {
		id, err := txn.KeyID(record)
		counts[id]++
		return err
	})
}

// scan visits the records that the keyring seals. The lab's are sealed with its own.
func (r Rotator) scan(ctx context.Context, after store.Key, visit func(store.Record) error) error {
	return r.Scanner.Scan(ctx, after, func(record store.Record) error {
		if _, meta := txn.Meta.ID(record.Key); kind.IsLocal(record.Key) && !meta {
			return nil
		}
		return visit(record)
	})
}

// exclusively keeps the steps of two operators from interleaving.
func (r Rotator) exclusively(ctx context.Context, work func(context.Context, lease.Grant) error) error {
	err := lease.Hold(ctx, r.DB, leaseName, rand.Text(), leaseTerm, work)
	if held, ok := errors.AsType[*lease.HeldError](err); ok {
		return fmt.Errorf("another keyring command is running, or was killed less than %s ago: %w", leaseTerm, held)
	}
	return err
}
