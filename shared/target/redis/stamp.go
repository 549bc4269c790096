package redis

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/shared/target"
)

// stampPrefix spells "lockstep-version". With a version and a nonce of 16 digits
// each it has the form of a SHA-256 hash. Logging in by it would take a preimage.
const stampPrefix = "6c6f636b737465702d76657273696f6e"

// hashes is a user's list of passwords, stamps included.
type hashes []string

// newStamp has a nonce, so that a stamp that was removed never comes back.
func newStamp(version int64) string {
	nonce := make([]byte, 8)
	rand.Read(nonce)
	return fmt.Sprintf("%s%016x%x", stampPrefix, version, nonce)
}

func isStamp(hash string) bool { return len(hash) == 64 && strings.HasPrefix(hash, stampPrefix) }

func (hs hashes) holding() target.Stored {
	var held target.Stored
	var passwords []string
	for _, hash := range hs {
		if !isStamp(hash) {
			passwords = append(passwords, hash)
		} else if version, err := strconv.ParseInt(hash[len(stampPrefix):][:16], 16, 64); err == nil {
			held.Version = max(held.Version, version)
		}
	}
	slices.Sort(passwords)
	held.Fingerprint = strings.Join(passwords, " ")
	return held
}
