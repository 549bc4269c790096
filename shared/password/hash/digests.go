package hash

import (
	"crypto/md5"  //nolint:gosec // Only to check hashes that other systems made.
	"crypto/sha1" //nolint:gosec // Likewise.
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"strings"
)

// ldapDigests are the schemes that hash once. An S before the name adds a salt.
var ldapDigests = map[string]func() hash.Hash{
	"MD5": md5.New, "SHA": sha1.New, "SHA256": sha256.New, "SHA384": sha512.New384, "SHA512": sha512.New,
}

// parseLDAP reads a userPassword value, {SCHEME}….
func parseLDAP(hash string) (digest, error) {
	scheme, rest, _ := strings.Cut(hash[1:], "}")
	switch scheme = strings.ToUpper(scheme); scheme {
	case "CRYPT", "ARGON2", "BCRYPT":
		return parseCrypt(rest)
	case "PBKDF2", "PBKDF2-SHA1", "PBKDF2-SHA256", "PBKDF2-SHA512":
		return parsePBKDF2("$" + strings.ToLower(scheme) + "$" + rest)
	case "SASL":
		return digest{}, errors.New("{SASL} is not a hash: another service checks this user's password")
	}
	newHash, salted := ldapDigests[scheme], false
	if newHash == nil && strings.HasPrefix(scheme, "S") {
		newHash, salted = ldapDigests[scheme[1:]], true
	}
	if newHash == nil {
		return digest{}, errors.New("its {SCHEME} is not one of SSHA, SSHA256, SSHA384, SSHA512, SMD5, their unsalted forms, CRYPT, ARGON2, BCRYPT, PBKDF2, PBKDF2-SHA256 and PBKDF2-SHA512")
	}
	// Only the padding can show that a salt was cut short.
	data, err := base64.StdEncoding.DecodeString(rest)
	size := newHash().Size()
	if err != nil || len(data) < size || salted != (len(data) > size) {
		return digest{}, malformed("{" + scheme + "}")
	}
	// No directory writes hex, so the order of digest and salt is only a guess.
	inHex := errors.New("its digest is in hex; {" + scheme + "} needs the base64 of the digest's bytes, followed by the salt's")
	var defect error
	if decoded := unhex(rest, size); decoded != nil {
		data, defect = decoded, inHex
	} else if sum := unhex(string(data[:min(2*size, len(data))]), size); sum != nil {
		data, defect = append(sum, data[2*size:]...), inHex
	}
	d := hashedOnce(newHash, data[:size], data[size:])
	d.defect = defect
	return d, nil
}

func parseSHA256(hash string) (digest, error) {
	digits := strings.TrimPrefix(hash, "sha256:")
	sum, err := hex.DecodeString(digits)
	if err != nil || len(sum) != sha256.Size || digits != strings.ToLower(digits) {
		return digest{}, errors.New("sha256: must be followed by 64 lower-case hex digits")
	}
	d := hashedOnce(sha256.New, sum, nil)
	d.unsalted = true
	return d, nil
}

func hashedOnce(newHash func() hash.Hash, sum, salt []byte) digest {
	return digest{fast: true, match: func(password string) (bool, error) {
		h := newHash()
		h.Write([]byte(password))
		h.Write(salt)
		return subtle.ConstantTimeCompare(h.Sum(nil), sum) == 1, nil
	}}
}
