package apikey

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// Bootstrap makes secret the first admin key. It does so once in the life of a
// store, so a key that was deleted since does not come back with a restart.
func (r Registry) Bootstrap(ctx context.Context, secret string) error {
	if len(secret) < minSecretLength {
		return errors.New("the first admin key is shorter than 32 characters")
	}
	return r.DB.Update(ctx, func(tx *txn.Tx) error {
		if done, err := tx.Get(bootstrap, &struct{}{}); err != nil || done {
			return err
		}
		tx.Put(bootstrap, struct{}{}, store.Schedule{})
		put(tx, firstName, []wire.Scope{wire.ScopeAdmin}, secret)
		return nil
	})
}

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
func FromBootstrap(item kind.Item) bool {
	var key Key
	_, isKey := apiKeys.ID(item.Key)
	return item.Key == bootstrap || isKey && json.Unmarshal(item.Body, &key) == nil && key.Name == firstName
}
