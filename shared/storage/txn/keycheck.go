package txn

import (
	"context"
	"errors"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// ErrWrongKeyring means that the store was sealed with another keyring.
var ErrWrongKeyring = errors.New("the keyring is not the one that sealed this store")

// Meta records describe the store that they are in.
var Meta = kind.DeclareLocal("meta")

var keyCheck = Meta.Key("keycheck", "keycheck")

// CheckKeyring makes sure that the keyring opens this store. An empty store
// takes the first keyring that asks. A store that is half restored is refused.
func (db *DB) CheckKeyring(ctx context.Context) error {
	return explainKeyCheck(db.Update(ctx, func(tx *Tx) error {
		var gate Gate
		found, err := tx.Get(keyCheck, &gate)
		if err == nil && !found {
			tx.Put(keyCheck, gate, store.Schedule{})
		}
		if gate.Restoring != "" {
			return ErrRestoring
		}
		return err
	}))
}

func explainKeyCheck(err error) error {
	if errors.Is(err, keyring.ErrUnknownKey) || errors.Is(err, keyring.ErrBadSeal) {
		return ErrWrongKeyring
	}
	return err
}

// Sealed reports whether a keyring has already claimed the store.
func Sealed(ctx context.Context, s store.Store) (bool, error) {
	check, err := ReadKeyCheck(ctx, s)
	return check.Exists(), err
}

// KeyCheck is the record that shows which keyring has claimed a store. It can be
// read while the keyring is still loading.
type KeyCheck struct{ record store.Record }

// ReadKeyCheck needs no keyring and writes nothing.
func ReadKeyCheck(ctx context.Context, s store.Store) (KeyCheck, error) {
	record, err := s.Get(ctx, keyCheck)
	if errors.Is(err, store.ErrNotFound) {
		return KeyCheck{}, nil
	}
	return KeyCheck{record}, err
}

// Exists reports whether a keyring has claimed the store.
func (k KeyCheck) Exists() bool { return k.record.Revision != 0 }

// Admits is CheckKeyring without another read, and without claiming an empty store.
func (k KeyCheck) Admits(ring *keyring.Keyring) error {
	gate, err := k.gate(ring)
	if gate.Restoring != "" {
		return ErrRestoring
	}
	return err
}
