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
)

// parseEnroll returns a device without an ID or a secret. It brings the request's
// subject to NFC, and leaves the other names as they came: stored idempotency
// fingerprints have them so.
func parseEnroll(request *wire.EnrollRequest) (device, error) {
	o := *request
	if err := field.Check(&o); err != nil {
		return device{}, err
	}
	request.Subject = o.Subject
	d, err := newDevice(wire.ImportAuthenticatorRequest{
		Type: o.Type, Issuer: o.Issuer, Account: o.Account, Label: o.Label, Algorithm: o.Algorithm, Digits: o.Digits, Period: o.Period,
	})
	d.Issuer, d.Account = cmp.Or(d.Issuer, defaultIssuer), cmp.Or(d.Account, request.Subject)
	return d, err
}

// parseImport is parseEnroll for an import, whose device has a secret.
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
	case isSteam(string(field.Or(options.Type, ""))):
		return device{}, steamError("type")
	case isSteam(field.Or(options.Issuer, "")):
		return device{}, steamError("issuer")
	}
	// Only now, so that the bounds also apply to what the URI gave.
	if err := field.Check(&options); err != nil {
		return device{}, err
	}
	d, err := newDevice(options)
	if err != nil {
		return device{}, err
	}
	d.Secret, err = parseSecret(*options.Secret)
	return d, err
}

// newDevice takes every option but the subject, URI and secret, and fills in the defaults.
func newDevice(o wire.ImportAuthenticatorRequest) (device, error) {
	d := device{
		Type: field.Or(o.Type, wire.TypeTOTP), Algorithm: field.Or(o.Algorithm, "SHA1"), Digits: field.Or(o.Digits, 6), Next: field.Or(o.Counter, 0),
		Issuer: field.Or(o.Issuer, ""), Account: field.Or(o.Account, ""), Label: field.Or(o.Label, ""),
	}
	switch {
	case d.Type == wire.TypeHOTP && o.Period != nil:
		return device{}, problem.Invalid("period", "is for TOTP only")
	case d.Type == wire.TypeTOTP && o.Counter != nil:
		return device{}, problem.Invalid("counter", "is for HOTP only")
	case d.Type == wire.TypeTOTP:
		d.Period = field.Or(o.Period, 30)
	}
	return d, nil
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
