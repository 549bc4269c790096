package hash

import (
	"crypto/pbkdf2"
	"crypto/sha1" //nolint:gosec // Only to check hashes that other systems made.
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"hash"
	"regexp"
	"time"
)

const maxPBKDF2Rounds = 5_000_000

var (
	pbkdf2Form = regexp.MustCompile(`^\$pbkdf2(?:-(sha\d+))?\$(?:i=)?(\d+)(?:,l=\d+)?\$([^$]+)\$([^$]+)$`)
	djangoForm = regexp.MustCompile(`^pbkdf2_(sha\d+)\$(\d+)\$([^$]+)\$([^$]+)$`)

	pbkdf2Functions = map[string]func() hash.Hash{"": sha1.New, "sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}
)

func parsePBKDF2(hash string) (digest, error) {
	parts := pbkdf2Form.FindStringSubmatch(hash)
	if parts == nil {
		return digest{}, malformed("PBKDF2")
	}
	return pbkdf2Digest(parts[1], parts[2], parts[3], unbase64(parts[3]), parts[4])
}

// parseDjango reads Django's form, whose salt is used as it is written.
func parseDjango(hash string) (digest, error) {
	parts := djangoForm.FindStringSubmatch(hash)
	if parts == nil {
		return digest{}, malformed("PBKDF2")
	}
	return pbkdf2Digest(parts[1], parts[2], parts[3], []byte(parts[3]), parts[4])
}

func pbkdf2Digest(function, digits, saltText string, usualSalt []byte, keyText string) (digest, error) {
	newHash, rounds := pbkdf2Functions[function], number(digits)
	key, isHex := decodeKey(keyText)
	salts := saltReadings(saltText, usualSalt, isHex)
	// Each further block of a long key repeats all the rounds.
	if newHash == nil || len(salts) == 0 || len(key) < minKeyBytes || len(key) > 64 {
		return digest{}, malformed("PBKDF2")
	}
	if rounds < 1 || rounds > maxPBKDF2Rounds {
		return digest{}, outOfRange("PBKDF2's rounds", 1, maxPBKDF2Rounds)
	}
	size := newHash().Size()
	work := time.Duration(rounds) * time.Duration((len(key)+size-1)/size) * pbkdf2Round[size]
	var readings []digest
	for _, salt := range salts {
		readings = append(readings, digest{work: work, fast: rounds < slowRounds, match: func(password string) (bool, error) {
			derived, err := pbkdf2.Key(newHash, password, salt, int(rounds), len(key))
			return subtle.ConstantTimeCompare(derived, key) == 1, err
		}})
	}
	return anyOf(readings), nil
}
