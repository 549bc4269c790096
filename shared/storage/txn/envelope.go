package txn

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	// formatVersion is the first byte of every record. The rest is sealed: a
	// count of revisions, those revisions, and the value as JSON.
	formatVersion = 1

	rememberedRevisions = 12
	revisionSize        = 8
)

// ErrUnreadable means that the store returned a record that cannot be opened or
// decoded, so reading it again gives the same error.
var ErrUnreadable = errors.New("unreadable record")

func unreadable(key store.Key, cause error) error {
	return fmt.Errorf("%w %s: %w", ErrUnreadable, key.Partition, cause)
}

// envelope is the content of a record.
type envelope struct {
	// revisions are the record's last few, newest first. A writer whose reply
	// was lost looks for its own among them.
	revisions []store.Revision
	body      []byte
}

func (e envelope) revision() store.Revision {
	if len(e.revisions) == 0 {
		return 0
	}
	return e.revisions[0]
}

// next is the envelope that replaces e.
func (e envelope) next(body []byte) envelope {
	var random [revisionSize]byte
	rand.Read(random[:])
	revision := store.Revision(binary.BigEndian.Uint64(random[:])>>1 | 1)
	kept := e.revisions[:min(len(e.revisions), rememberedRevisions-1)]
	return envelope{revisions: append([]store.Revision{revision}, kept...), body: body}
}

func (e envelope) seal(seal func(plain, binding []byte) ([]byte, error), key store.Key) ([]byte, error) {
	plain := make([]byte, 0, 1+len(e.revisions)*revisionSize+len(e.body))
	plain = append(plain, byte(len(e.revisions)))
	for _, revision := range e.revisions {
		plain = binary.BigEndian.AppendUint64(plain, uint64(revision))
	}
	sealed, err := seal(append(plain, e.body...), binding(key))
	if err != nil {
		return nil, fmt.Errorf("seal %s: %w", key.Partition, err)
	}
	return append([]byte{formatVersion}, sealed...), nil
}

func open(ring *keyring.Keyring, record store.Record) (envelope, error) {
	sealed, err := sealedPart(record)
	if err != nil {
		return envelope{}, err
	}
	plain, err := ring.Open(sealed, binding(record.Key))
	if errors.Is(err, keyring.ErrUnknownKey) { // The record may be intact, and the keyring out of date.
		return envelope{}, fmt.Errorf("open %s: %w", record.Key.Partition, err)
	}
	if err != nil {
		return envelope{}, unreadable(record.Key, err)
	}
	e := envelope{revisions: make([]store.Revision, plain[0]), body: plain[1:]}
	for i := range e.revisions {
		e.revisions[i] = store.Revision(binary.BigEndian.Uint64(e.body))
		e.body = e.body[revisionSize:]
	}
	if e.revision() != record.Revision {
		return envelope{}, unreadable(record.Key, errors.New("it holds the data of another revision"))
	}
	return e, nil
}

func sealedPart(record store.Record) ([]byte, error) {
	if len(record.Data) == 0 || record.Data[0] != formatVersion {
		return nil, unreadable(record.Key, errors.New("it is in a format that this version of Lockstep does not know"))
	}
	return record.Data[1:], nil
}

// binding ties sealed data to its record, so that it cannot be copied to another.
func binding(key store.Key) []byte {
	return append([]byte{formatVersion}, key.Partition+"\x00"+key.Sort...)
}
