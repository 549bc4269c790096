package bulkimport

import (
	"encoding/base32"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"

	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/field"
)

// SecretEncoding is how authenticators' secrets are written. If it is empty they
// are base32, and one that looks like something else is refused.
type SecretEncoding string

// The encodings. With Text, the secret's own bytes are the key.
const (
	Base32 SecretEncoding = "base32"
	Hex    SecretEncoding = "hex"
	Text   SecretEncoding = "text"
)

var (
	// Base32 of 32 characters passes for hex about once in 10¹³.
	hexSecret    = regexp.MustCompile(`^(0X)?([0-9A-F]{32,}|[0-9A-F]*[0189][0-9A-F]*)$`)
	base32Secret = regexp.MustCompile(`^[A-Z2-7]*=*$`)
)

// Convert puts an authenticator's secret in base32, as the API takes it.
func (e SecretEncoding) Convert(a *Authenticator) error {
	switch {
	case a.URI != nil && (e == Hex || e == Text):
		return errors.New("a URI's secret is always base32; import URIs without --secret-encoding " + string(e))
	case a.URI != nil && e == "" && mixesCases(authenticator.SecretOf(*a.URI)):
		return errors.New("the URI's secret mixes upper and lower case, so it may not be base32; if it is, give --secret-encoding base32")
	case a.Secret == nil, e == Base32, strings.Contains(*a.Secret, "://"): // The API names what a URI is doing there.
		return nil
	}
	key := []byte(*a.Secret)
	digits := strings.ReplaceAll(field.Code(*a.Secret), ":", "")
	switch {
	case e == Hex:
		var err error
		if key, err = hex.DecodeString(strings.TrimPrefix(digits, "0X")); err != nil {
			return errors.New("secret is not hex, which has an even number of the digits 0 to 9 and the letters A to F")
		}
	case e == Text:
	case hexSecret.MatchString(digits):
		return errors.New("secret looks like hex; give --secret-encoding hex, or else base32 or text")
	case mixesCases(*a.Secret):
		return errors.New("secret mixes upper and lower case, so it may be the key's own text; give --secret-encoding text or base32, or convert it if it is base64")
	case !base32Secret.MatchString(field.Code(*a.Secret)):
		return errors.New("secret is not base32, which has only the letters A to Z and the digits 2 to 7; for another form, give --secret-encoding hex or text")
	default:
		return nil
	}
	a.Secret = new(base32.StdEncoding.EncodeToString(key))
	return nil
}

func mixesCases(text string) bool {
	return text != strings.ToUpper(text) && text != strings.ToLower(text)
}
