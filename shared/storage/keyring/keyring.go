// Package keyring seals data under named keys.
//
// Every record is sealed whole, and the seeds and salts that tokens and digests
// derive from live inside records. So nothing else depends on a particular key,
// and rotating one is only a matter of sealing each record again.
//
// Nodes that share a store rotate without a restart, by two rules. A node reads its
// keyring again when it finds a key that it lacks (Load). And the store, not a node's
// copy of the keyring, says which key to seal under (RefreshSealingKey). So adding a key
// changes nothing until one write to the store switches every node to it, and a node
// whose copy is out of date refuses to write instead of using an old key.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
)

const saltSize = 16

var (
	// ErrUnknownKey means that data is sealed under a key that the keyring lacks.
	ErrUnknownKey = errors.New("sealed under a key that is not in the keyring")
	// ErrBadSeal means that data was altered, moved to another record, or sealed
	// under a different key of the same name.
	ErrBadSeal = errors.New("the seal does not match the keyring")
)

// Keyring opens data sealed under any of its keys. It is safe for concurrent use.
type Keyring struct {
	keys atomic.Pointer[keySet]
	// follower is nil unless the keyring came from Load.
	follower *follower
}

// keySet is one version of a keyring.
type keySet struct {
	current string
	byID    map[string][]byte
}

// Parse reads a keyring: a flat JSON object of key IDs and their secrets, in
// which "current" names the key to seal under. It is flat so that AWS Secrets
// Manager can generate one.
func Parse(text []byte) (*Keyring, error) {
	keys, err := parseKeys(text)
	if err != nil {
		return nil, err
	}
	ring := &Keyring{}
	ring.keys.Store(keys)
	return ring, nil
}

func parseKeys(text []byte) (*keySet, error) {
	doc, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	keys := &keySet{current: doc.current, byID: map[string][]byte{}}
	for id, secret := range doc.secrets {
		if keys.byID[id], err = hkdf.Extract(sha256.New, []byte(secret), []byte("lockstep keyring")); err != nil {
			return nil, fmt.Errorf("key %s in the keyring: %w", id, err)
		}
	}
	return keys, nil
}

// Current is the ID of the key that the keyring's text names as current.
func (k *Keyring) Current() string { return k.keys.Load().current }

// IDs lists the keys, sorted.
func (k *Keyring) IDs() []string { return slices.Sorted(maps.Keys(k.keys.Load().byID)) }

// Seal encrypts plain under the key that RefreshSealingKey last got, or else under the
// current key. It opens only with the same binding.
func (k *Keyring) Seal(plain, binding []byte) ([]byte, error) {
	if k.follower != nil {
		if sealing := k.follower.sealing.Load(); sealing != nil {
			return k.SealUnder(sealing.id, plain, binding)
		}
	}
	return k.SealUnder(k.Current(), plain, binding)
}

// SealUnder is Seal with a chosen key. The result is the key ID's length, the
// ID, a salt and the AES-GCM output.
func (k *Keyring) SealUnder(id string, plain, binding []byte) ([]byte, error) {
	key, err := k.key(id)
	if err != nil {
		return nil, err
	}
	salt := make([]byte, saltSize)
	rand.Read(salt)
	aead, err := newAEAD(key, salt)
	if err != nil {
		return nil, err
	}
	sealed := make([]byte, 0, 1+len(id)+saltSize+len(plain)+aead.Overhead())
	sealed = append(sealed, byte(len(id)))
	sealed = append(append(sealed, id...), salt...)
	return aead.Seal(sealed, nil, plain, binding), nil
}

// Open is the inverse of Seal.
func (k *Keyring) Open(sealed, binding []byte) ([]byte, error) {
	id, err := KeyID(sealed)
	if err != nil {
		return nil, err
	}
	key, err := k.key(id)
	if err != nil {
		return nil, err
	}
	rest := sealed[1+len(id):]
	aead, err := newAEAD(key, rest[:saltSize])
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, rest[saltSize:], binding)
	if err != nil {
		return nil, ErrBadSeal
	}
	return plain, nil
}

// KeyID names the key that data claims to be sealed under.
func KeyID(sealed []byte) (string, error) {
	if len(sealed) == 0 || len(sealed) < 1+int(sealed[0])+saltSize {
		return "", ErrBadSeal
	}
	return string(sealed[1 : 1+int(sealed[0])]), nil
}

func (k *Keyring) key(id string) ([]byte, error) {
	if k.follower != nil {
		if err := k.reloadFor(id); err != nil {
			return nil, fmt.Errorf("%w: %q, and the keyring could not be read again: %w", ErrUnknownKey, id, err)
		}
	}
	key, ok := k.keys.Load().byID[id]
	if !ok {
		return nil, fmt.Errorf("%w: %q", ErrUnknownKey, id)
	}
	return key, nil
}

// newAEAD derives a key for one message. GCM with random nonces is good for
// 2^32 messages per key, which a busy deployment would write within days.
func newAEAD(key, salt []byte) (cipher.AEAD, error) {
	messageKey, err := hkdf.Expand(sha256.New, key, "seal "+string(salt), 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(messageKey)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
