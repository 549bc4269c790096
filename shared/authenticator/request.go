package authenticator

import (
	"cmp"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	defaultIssuer = "Lockstep"

	newSecretBytes = 20
	minSecretBytes = 10
	maxSecretBytes = 256
	// maxCounter is the largest whole number that every JSON parser keeps exact.
	maxCounter = 1<<53 - 1
)

// parseEnroll brings the subject to NFC, and returns a device without ID or secret.
func parseEnroll(request *wire.EnrollRequest) (device, error) {
	if err := field.ID("subject", &request.Subject); err != nil {
		return device{}, err
	}
	d, err := parseOptions(wire.ImportAuthenticatorRequest{
		Type: request.Type, Issuer: request.Issuer, Account: request.Account, Label: request.Label,
		Algorithm: request.Algorithm, Digits: request.Digits, Period: request.Period,
	})
	d.Issuer, d.Account = cmp.Or(d.Issuer, defaultIssuer), cmp.Or(d.Account, request.Subject)
	return d, err
}

// parseImport brings the subject to NFC, and returns a device without an ID.
func parseImport(request *wire.ImportAuthenticatorRequest) (device, error) {
	if err := field.ID("subject", &request.Subject); err != nil {
		return device{}, err
	}
	options := *request
	switch {
	case request.URI == nil && request.Secret == nil:
		return device{}, problem.Invalid("secret", "or uri is required")
	case request.URI != nil && request.Secret != nil:
		return device{}, problem.Invalid("secret", "must be left out when there is a uri")
	case request.URI != nil:
		if err := fillFromURI(&options, *request.URI); err != nil {
			return device{}, err
		}
	}
	switch {
	case hasSteamScheme(*options.Secret):
		return device{}, steamError("secret")
	case isSteam(string(valueOr(options.Type, ""))):
		return device{}, steamError("type")
	case isSteam(valueOr(options.Issuer, "")):
		return device{}, steamError("issuer")
	}
	d, err := parseOptions(options)
	if err != nil {
		return device{}, err
	}
	d.Secret, err = parseSecret(*options.Secret)
	return d, err
}

// parseOptions reads every field but the subject, URI and secret.
func parseOptions(o wire.ImportAuthenticatorRequest) (device, error) {
	d := device{Type: valueOr(o.Type, wire.TypeTOTP), Algorithm: valueOr(o.Algorithm, "SHA1"), Next: valueOr(o.Counter, 0)}
	_, knownAlgorithm := algorithms[d.Algorithm]
	switch {
	case d.Type != wire.TypeTOTP && d.Type != wire.TypeHOTP:
		return device{}, problem.Invalid("type", "must be %q or %q", wire.TypeTOTP, wire.TypeHOTP)
	case !knownAlgorithm:
		return device{}, problem.Invalid("algorithm", "must be SHA1, SHA256 or SHA512")
	case d.Type == wire.TypeHOTP && o.Period != nil:
		return device{}, problem.Invalid("period", "is for TOTP only")
	case d.Type == wire.TypeTOTP && o.Counter != nil:
		return device{}, problem.Invalid("counter", "is for HOTP only")
	case d.Next < 0 || d.Next > maxCounter:
		return device{}, problem.Invalid("counter", "must be from 0 to %d", int64(maxCounter))
	}
	var errs [5]error
	d.Issuer, errs[0] = field.OptionalID("issuer", o.Issuer, "")
	d.Account, errs[1] = field.OptionalID("account", o.Account, "")
	d.Label, errs[2] = field.OptionalID("label", o.Label, "")
	d.Digits, errs[3] = field.Int("digits", o.Digits, 6, 6, 8)
	if d.Type == wire.TypeTOTP {
		d.Period, errs[4] = field.Int("period", o.Period, 30, 15, 120)
	}
	return d, cmp.Or(errs[:]...)
}

// parseSecret reads base32 in any case, grouping or padding.
func parseSecret(text string) ([]byte, error) {
	text = strings.TrimRight(field.Code(text), "=")
	if strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") != "" {
		return nil, problem.Invalid("secret", "is not base32, which has only the letters A to Z and the digits 2 to 7")
	}
	secret, err := unpadded.DecodeString(text)
	switch {
	case err != nil, unpadded.EncodedLen(len(secret)) != len(text): // The decoder drops a broken last group.
		return nil, problem.Invalid("secret", "is not base32: it has a character too many or too few")
	case len(secret) < minSecretBytes:
		return nil, problem.Invalid("secret", "must have at least 80 bits, which are 16 characters of base32")
	case len(secret) > maxSecretBytes:
		return nil, problem.Invalid("secret", "must have at most %d bits", 8*maxSecretBytes)
	}
	return secret, nil
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
