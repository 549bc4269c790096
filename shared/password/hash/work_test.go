package hash

import (
	"strings"
	"testing"
)

func TestHashesThatTakeLongAreCostly(t *testing.T) {
	hexSaltAndKey := "$" + strings.Repeat("9b", 16) + "$" + strings.Repeat("ca", 32)
	for ordinary, costly := range map[string]string{
		"$2b$12" + bcryptTail:                         "$2b$13" + bcryptTail,
		"{CRYPT}$5$rounds=500000" + shaTail:           "{CRYPT}$5$rounds=510000" + shaTail,
		"$pbkdf2-sha256$1200000" + saltAndKey:         "$pbkdf2-sha256$1210000" + saltAndKey,
		"$pbkdf2-sha512$210000" + saltAndKey:          "$pbkdf2-sha512$600000" + saltAndKey,
		"$argon2id$v=19$m=65536,t=3,p=4" + saltAndKey: "$argon2id$v=19$m=32768,t=10,p=4" + saltAndKey,
		"$scrypt$ln=14,r=8,p=5" + saltAndKey:          "$scrypt$ln=14,r=8,p=8" + saltAndKey,
		"$y$j9T" + yesTail:                            "$y$jCT" + yesTail,
		// A key of two blocks, and a salt with two readings, each double the work.
		"$pbkdf2-sha256$700000" + saltAndKey: "$pbkdf2-sha256$700000$c2FsdA$" + strings.Repeat("z", 86),
		"pbkdf2_sha256$700000" + saltAndKey:  "pbkdf2_sha256$700000" + hexSaltAndKey,
	} {
		for hash, want := range map[string]bool{ordinary: false, costly: true} {
			if d, err := parse(hash); err != nil || d.costly() != want {
				t.Errorf("%s: costly is %v, %v", hash, d.costly(), err)
			}
		}
	}
}
