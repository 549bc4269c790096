package token

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"time"
)

const (
	// The prefixes let a secret scanner recognise a leaked value.
	linkPrefix     = "lsl_"
	rotatingPrefix = "lst_"
	claimsSize     = 16
	tagSize        = 20
)

// seed is the secret from which a token's values derive. A record that is made
// again after a purge has a new one, so no earlier value comes back to life.
type seed []byte

func newSeed() seed {
	s := make(seed, sha256.Size)
	rand.Read(s)
	return s
}

// claims are what a value stands for. They include the expiry so that a version
// that is issued twice, as after a restore from backup, has two different values.
func claims(version int64, expiresAt time.Time) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(version)), uint64(expiresAt.UnixMilli()))
}

func (s seed) sign(use string, claims []byte) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(use))
	mac.Write(claims)
	return mac.Sum(nil)
}

// code reduces 128 bits to at most 34, which leaves a bias below 2^-94.
func (s seed) code(version int64, expiresAt time.Time, digits int) string {
	sum := s.sign("code", claims(version, expiresAt))
	number := bits.Rem64(binary.BigEndian.Uint64(sum), binary.BigEndian.Uint64(sum[8:]), uint64(math.Pow10(digits)))
	return fmt.Sprintf("%0*d", digits, number)
}

// link is in base32, since a mail client may leave a final "-" or "_" out of a URL.
func (s seed) link(version int64, expiresAt time.Time) string {
	return linkPrefix + strings.ToLower(base32.StdEncoding.EncodeToString(s.sign("link", claims(version, expiresAt))[:tagSize]))
}

func (s seed) rotatingValue(version int64, expiresAt time.Time) string {
	signed := claims(version, expiresAt)
	return rotatingPrefix + base64.RawURLEncoding.EncodeToString(append(signed, s.sign("rotating", signed)[:tagSize]...))
}

// readRotatingValue builds the value again from its claims and compares the two
// texts, so that each value has just one spelling.
func (s seed) readRotatingValue(value string) (version int64, expiresAt time.Time, genuine bool) {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(value, rotatingPrefix))
	if err != nil || len(raw) != claimsSize+tagSize {
		return 0, time.Time{}, false
	}
	version, expiresAt = int64(binary.BigEndian.Uint64(raw)), time.UnixMilli(int64(binary.BigEndian.Uint64(raw[8:])))
	return version, expiresAt, equal(value, s.rotatingValue(version, expiresAt))
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
