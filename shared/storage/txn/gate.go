package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// ErrWrongKeyring means that the store was sealed with another keyring.
var ErrWrongKeyring = errors.New("the keyring is not the one that sealed this store")

// Meta records describe the store that they are in.
var Meta = kind.DeclareLocal("meta")

var keyCheck = Meta.Key("keycheck", "keycheck")

// CheckKeyring makes sure that the keyring opens this store. The first keyring to be
// checked initialises an empty store. A store that is half restored is refused.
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

// Sealed reports whether a keyring has already initialised the store.
func Sealed(ctx context.Context, s store.Store) (bool, error) {
	check, err := ReadKeyCheck(ctx, s)
	return check.Exists(), err
}

// KeyCheck is the record that shows which keyring has initialised a store. It can be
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

// Exists reports whether a keyring has initialised the store.
func (k KeyCheck) Exists() bool { return k.record.Revision != 0 }

// Accepts is CheckKeyring without another read, and without initialising an empty store.
func (k KeyCheck) Accepts(ring *keyring.Keyring) error {
	gate, err := k.gate(ring)
	if gate.Restoring != "" {
		return ErrRestoring
	}
	return err
}

// GateDelay is the time after SetGate by which every node obeys it: each has read it
// again, and each commit that began before has ended.
const GateDelay = keyring.SealingKeyTTL + runTimeout

// testOnlyGateDelay replaces GateDelay in the binary of the end-to-end tests. Only
// the linker sets it.
var testOnlyGateDelay string

// AwaitGate lets GateDelay pass.
func AwaitGate(ctx context.Context) error {
	delay := GateDelay
	if short, err := time.ParseDuration(testOnlyGateDelay); err == nil {
		delay = short
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}

var (
	// ErrFrozen means that the store takes no writes, because it has been moved.
	ErrFrozen = errors.New("the store was frozen by `lockstep backup --final`; to use it again, run `lockstep unfreeze`")
	// ErrRestoring means that the store holds only part of a backup.
	ErrRestoring = errors.New("a restore into this store has not finished; if it was interrupted, run the same `lockstep restore` again")
)

// Gate is the content of the key check record: which key to seal under, and whether
// nodes may write. A node whose keyring came from keyring.Load reads it before a commit,
// every few seconds.
type Gate struct {
	// KeyID names the key to seal under, which is that of the key check itself.
	// It is "" for a store that no keyring has initialised.
	KeyID  string `json:"-"`
	Frozen bool   `json:"frozen,omitzero"`
	// Restoring names the restore that is filling the store.
	Restoring string `json:"restoring,omitzero"`

	read envelope
}

// Err says why nodes may not write, or is nil if they may.
func (g Gate) Err() error {
	switch {
	case g.Restoring != "":
		return ErrRestoring
	case g.Frozen:
		return ErrFrozen
	}
	return nil
}

// Gate reads the key check and writes nothing.
func (db *DB) Gate(ctx context.Context) (Gate, error) {
	check, err := ReadKeyCheck(ctx, db.Store)
	if err != nil {
		return Gate{}, fmt.Errorf("read the key check: %w", err)
	}
	return check.gate(db.Keyring)
}

func (k KeyCheck) gate(ring *keyring.Keyring) (gate Gate, err error) {
	if !k.Exists() {
		return gate, nil
	}
	if gate.read, err = open(ring, k.record); err != nil {
		return gate, explainKeyCheck(err)
	}
	if gate.KeyID, err = KeyID(k.record); err != nil {
		return gate, err
	}
	err = json.Unmarshal(gate.read.body, &gate)
	return gate, err
}

// SetGate writes a gate that came from Gate, unless the store's has changed
// since. The same commit removes the given records.
func (db *DB) SetGate(ctx context.Context, gate Gate, remove ...store.Record) error {
	body, err := json.Marshal(gate)
	if err != nil {
		return err
	}
	write, err := db.writeUnder(gate.KeyID, gate.read, kind.Item{Key: keyCheck, Body: body})
	if err != nil {
		return err
	}
	writes := []store.Write{write}
	for _, record := range remove {
		writes = append(writes, store.Write{Record: store.Record{Key: record.Key}, Expect: record.Revision, Delete: true})
	}
	defer db.Keyring.ExpireSealingKey()
	if err := db.Store.Commit(ctx, writes...); err != nil {
		return fmt.Errorf("write the key check: %w", err)
	}
	return nil
}

// GateKey is where the key check is stored.
func GateKey() store.Key { return keyCheck }

// sealingKey returns the ID of the key to seal under, or why writes are not allowed.
func (db *DB) sealingKey(ctx context.Context) (string, error) {
	gate, err := db.Gate(ctx)
	if err != nil {
		return "", err
	}
	return gate.KeyID, gate.Err()
}
