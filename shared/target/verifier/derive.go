package verifier

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"

	"filippo.io/edwards25519"
	"github.com/go-crypt/x/crypt"
	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/text/unicode/norm"
)

// The target pays these costs at each login, and Lockstep once for each change.
const (
	argon2KiB         = 19 << 10
	argon2Passes      = 2
	bcryptCost        = 10
	sha512CryptRounds = 50_000
)

func newSalt() []byte {
	salt := make([]byte, 16)
	rand.Read(salt)
	return salt
}

func deriveArgon2id(password string) (string, error) {
	salt, encode := newSalt(), base64.RawStdEncoding.EncodeToString
	key := argon2.IDKey([]byte(password), salt, argon2Passes, argon2KiB, 1, 32)
	return fmt.Sprintf("$argon2id$v=19$m=%d,t=%d,p=1$%s$%s", argon2KiB, argon2Passes, encode(salt), encode(key)), nil
}

func deriveBcrypt(password string) (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcryptCost)
	return string(hash), err
}

func deriveSHA512Crypt(password string) (string, error) {
	salt := rand.Text()[:16]
	key := crypt.KeySHACrypt(sha512.New, []byte(password), []byte(salt), sha512CryptRounds)
	return fmt.Sprintf("$6$rounds=%d$%s$%s", sha512CryptRounds, salt, key), nil
}

func deriveHexSHA256(password string) (string, error) {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(password))), nil
}

// deriveDeltaSHA256 makes the sha256: hash of a delta, which is defined over NFC.
func deriveDeltaSHA256(password string) (string, error) {
	digest, err := deriveHexSHA256(norm.NFC.String(password))
	return sha256Prefix + digest, err
}

func deriveSSHA(password string) (string, error) {
	salt := newSalt()
	digest := sha1.Sum(append([]byte(password), salt...))
	return base64.StdEncoding.EncodeToString(append(digest[:], salt...)), nil
}

// deriveCachingSHA2 is SHA-256 crypt with a salt of 20 bytes; 005 stands for 5,000 rounds.
func deriveCachingSHA2(password string) (string, error) {
	salt := rand.Text()[:20]
	return fmt.Sprintf("$A$005$%s%s", salt, crypt.KeySHACrypt(sha256.New, []byte(password), []byte(salt), 5000)), nil
}

func deriveMySQLNative(password string) (string, error) {
	inner := sha1.Sum([]byte(password))
	return fmt.Sprintf("*%X", sha1.Sum(inner[:])), nil
}

// deriveEd25519 makes the public key whose seed is the password. The standard
// library takes only seeds of 32 bytes.
func deriveEd25519(password string) (string, error) {
	digest := sha512.Sum512([]byte(password))
	scalar, err := edwards25519.NewScalar().SetBytesWithClamping(digest[:32])
	if err != nil {
		return "", err
	}
	return base64.RawStdEncoding.EncodeToString(new(edwards25519.Point).ScalarBaseMult(scalar).Bytes()), nil
}
