package apikey

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// ReplaceAdmin gives the key named admin a new secret, and returns it. It needs
// no API key, so only someone who holds the store and the keyring can call it.
func (r Registry) ReplaceAdmin(ctx context.Context) (string, error) {
	secret := NewSecret()
	return secret, r.DB.Update(ctx, func(tx *txn.Tx) error {
		var lost Key
		found, err := tx.Get(byName(firstName), &lost)
		if err != nil {
			return err
		}
		if found {
			if _, err := tx.Get(byID(lost.ID), &lost); err != nil {
				return err
			}
			tx.Delete(byID(lost.ID))
		}
		// Otherwise a later first start would try to make this key again.
		if _, err := tx.Get(bootstrap, &struct{}{}); err != nil {
			return err
		}
		tx.Put(bootstrap, struct{}{}, store.Schedule{})
		put(tx, firstName, []wire.Scope{wire.ScopeAdmin}, secret)
		return nil
	})
}

// FromBootstrap reports whether a record is one of those that Bootstrap writes.
func FromBootstrap(item txn.Item) bool {
	var key Key
	return item.Key == bootstrap ||
		strings.HasPrefix(item.Key.Partition, "key#") && json.Unmarshal(item.Body, &key) == nil && key.Name == firstName
}
