package verifier

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/xdg-go/stringprep"
	"golang.org/x/text/unicode/norm"
)

// scramIterations is PostgreSQL's own default.
const scramIterations = 4096

// deriveSCRAM makes the stored form of RFC 5803.
func deriveSCRAM(password string) (string, error) {
	salt := newSalt()
	salted, err := pbkdf2.Key(sha256.New, postgresPrep(password), salt, scramIterations, sha256.Size)
	if err != nil {
		return "", err
	}
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	stored, encode := sha256.Sum256(key("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", scramIterations, encode(salt), encode(stored[:]), encode(key("Server Key"))), nil
}

// prohibited are the characters that SASLprep refuses, and those unassigned in Unicode 3.2.
var prohibited = []stringprep.Set{
	stringprep.TableA1, stringprep.TableC2_1, stringprep.TableC2_2, stringprep.TableC3, stringprep.TableC4,
	stringprep.TableC5, stringprep.TableC6, stringprep.TableC7, stringprep.TableC8, stringprep.TableC9,
}

// mongolianSoftHyphen is in RFC 3454's table B.1, but not in the library's copy of it.
const mongolianSoftHyphen = '\u1806'

// postgresPrep is SASLprep as PostgreSQL and libpq do it. Unlike RFC 4013 they
// check before they normalise, and use a password that fails as it was typed.
func postgresPrep(password string) string {
	var mapped []rune
	for _, r := range password {
		_, dropped := stringprep.TableB1.Map(r)
		switch {
		case stringprep.TableC1_2.Contains(r):
			mapped = append(mapped, ' ')
		case dropped, r == mongolianSoftHyphen:
		case slices.ContainsFunc(prohibited, func(set stringprep.Set) bool { return set.Contains(r) }):
			return password
		default:
			mapped = append(mapped, r)
		}
	}
	if len(mapped) == 0 || !directionsAgree(mapped) {
		return password
	}
	return norm.NFKC.String(string(mapped))
}

// directionsAgree is the rule of RFC 3454, section 6.
func directionsAgree(text []rune) bool {
	rightToLeft, leftToRight := stringprep.TableD1.Contains, stringprep.TableD2.Contains
	if !slices.ContainsFunc(text, rightToLeft) {
		return true
	}
	return rightToLeft(text[0]) && rightToLeft(text[len(text)-1]) && !slices.ContainsFunc(text, leftToRight)
}
