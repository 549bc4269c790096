package authenticator

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pquerna/otp"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// uri is the otpauth:// URI that sets up an app. It is built here because the
// otp package leaves & and + in names unescaped.
func (d *device) uri() string {
	// Apps split the label at its first colon, escaped or not. So an issuer that
	// holds one goes only in its parameter, and an account's is never the first.
	label := escape(d.Account)
	switch {
	case !strings.Contains(d.Issuer, ":"):
		label = escape(d.Issuer) + ":" + label
	case strings.Contains(d.Account, ":"):
		label = ":" + label
	}
	uri := fmt.Sprintf("otpauth://%s/%s?secret=%s&issuer=%s&algorithm=%s&digits=%d",
		d.Type, label, d.secretText(), escape(d.Issuer), d.Algorithm, d.Digits)
	if d.Type == wire.TypeHOTP {
		return fmt.Sprintf("%s&counter=%d", uri, d.Next)
	}
	return fmt.Sprintf("%s&period=%d", uri, d.Period)
}

// escape spells a space %20, since some apps show a + as it is.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// fillFromURI completes a request from an otpauth:// URI. The request's names
// win over the URI's, but the two must agree on whatever decides the codes.
// The otp package's reader is not used: it turns a bad value into the default,
// and such an authenticator would import but never verify.
func fillFromURI(request *wire.ImportAuthenticatorRequest, text string) error {
	uri, params, err := splitURI(text)
	if err != nil {
		return err
	}
	if params["secret"] == "" {
		return problem.Invalid("uri", "has no secret")
	}
	if params["encoder"] != "" {
		return problem.Invalid("uri", "names an encoder, and only decimal codes are supported")
	}
	request.Secret = new(params["secret"])

	issuer, account, _ := splitLabel(uri, params["issuer"])
	request.Issuer = cmp.Or(request.Issuer, field.Optional(issuer))
	request.Account = cmp.Or(request.Account, field.Optional(account))

	kind := wire.AuthenticatorType(strings.ToLower(uri.Host))
	algorithm := strings.ReplaceAll(strings.ToUpper(params["algorithm"]), "-", "")
	err = cmp.Or(agree("type", &request.Type, &kind), agree("algorithm", &request.Algorithm, field.Optional(algorithm)),
		agreeOnNumber("digits", &request.Digits, params))
	// Some products export both a period and a counter, whatever the type.
	if kind == wire.TypeHOTP {
		return cmp.Or(err, agreeOnNumber("counter", &request.Counter, params))
	}
	return cmp.Or(err, agreeOnNumber("period", &request.Period, params))
}

// splitURI returns the parameters under lower-case names. Its errors are its
// own, because those of net/url would quote the secret.
func splitURI(text string) (*url.URL, map[string]string, error) {
	uri, err := url.Parse(strings.TrimSpace(text))
	switch {
	case hasSteamScheme(text), err == nil && isSteam(uri.Host):
		return nil, nil, steamError("uri")
	case err != nil:
		return nil, nil, problem.Invalid("uri", "is not a valid URI; check its percent escapes")
	case uri.Scheme == "otpauth-migration":
		return nil, nil, problem.Invalid("uri", "is a Google Authenticator export; convert it to one otpauth:// URI for each account")
	case uri.Scheme != "otpauth", !strings.EqualFold(uri.Host, "totp") && !strings.EqualFold(uri.Host, "hotp"):
		return nil, nil, problem.Invalid("uri", "must start with otpauth://totp/ or otpauth://hotp/")
	case uri.Fragment != "":
		return nil, nil, problem.Invalid("uri", "has a #, which hides what follows it; write it as %%23")
	}
	query, err := url.ParseQuery(uri.RawQuery)
	if err != nil {
		return nil, nil, problem.Invalid("uri", "has a bad percent escape, or a semicolon as in &amp;")
	}
	params := map[string]string{}
	for name, values := range query {
		name = strings.ToLower(name)
		for _, value := range values {
			if earlier, repeated := params[name]; repeated && earlier != value {
				return nil, nil, problem.Invalid("uri", "gives one parameter two different values")
			}
			params[name] = value
		}
	}
	// Steam's own URI differs from a standard one only in its issuer.
	prefix, _, hasPrefix := strings.Cut(strings.TrimPrefix(uri.Path, "/"), ":")
	if hasPrefix && isSteam(prefix) || slices.ContainsFunc([]string{"issuer", "encoder", "algorithm", "type", "tokentype"},
		func(name string) bool { return isSteam(params[name]) }) {
		return nil, nil, steamError("uri")
	}
	return uri, params, nil
}

func isSteam(name string) bool { return strings.EqualFold(strings.TrimSpace(name), "steam") }

func hasSteamScheme(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && isSteam(scheme)
}

func steamError(name string) error {
	return problem.Invalid(name, "is Steam's, whose codes are five letters and digits; only decimal codes are supported")
}

// splitLabel takes "account" or "issuer:account", and the issuer parameter if any.
// certain is false if any of several colons could be the one between the two.
func splitLabel(uri *url.URL, named string) (issuer, account string, certain bool) {
	label := strings.TrimPrefix(uri.Path, "/")
	if account, ok := strings.CutPrefix(label, named+":"); ok {
		return named, strings.TrimLeft(account, " "), true
	}
	prefix, account, ok := strings.Cut(label, ":")
	if !ok {
		return named, label, true
	}
	certain = !strings.Contains(account, ":")
	// A writer that escapes the colons in names leaves only the separator bare.
	if parts := strings.Split(cmp.Or(uri.RawPath, uri.EscapedPath()), ":"); len(parts) == 2 {
		account, _ = url.PathUnescape(parts[1]) // The whole path has been unescaped once.
		prefix, certain = strings.TrimSuffix(label, ":"+account), true
	}
	return cmp.Or(named, prefix), strings.TrimLeft(account, " "), certain
}

// agree sets an option to what the URI says, if it says anything.
func agree[T comparable](name string, option **T, fromURI *T) error {
	if *option != nil && fromURI != nil && **option != *fromURI {
		return problem.Invalid(name, "differs from the one in the uri")
	}
	*option = cmp.Or(*option, fromURI)
	return nil
}

func agreeOnNumber[T int | int64](name string, option **T, params map[string]string) error {
	if params[name] == "" {
		return nil
	}
	number, err := strconv.ParseInt(params[name], 10, 64)
	if err != nil || int64(T(number)) != number {
		return problem.Invalid(name, "in the uri is not a whole number")
	}
	return agree(name, option, new(T(number)))
}

// AccountOf returns the account in the label of an otpauth:// URI.
func AccountOf(text string) (string, error) {
	uri, params, err := splitURI(text)
	if err != nil {
		return "", err
	}
	_, account, certain := splitLabel(uri, params["issuer"])
	if !certain {
		return "", problem.Invalid("uri", "has several colons in its label, and no issuer parameter that shows where the account starts")
	}
	return account, nil
}

// SecretOf returns the secret of an otpauth:// URI as it is written, or "".
func SecretOf(text string) string {
	_, params, _ := splitURI(text)
	return params["secret"]
}

const (
	// qrPixels leaves the densest code two pixels for each module.
	qrPixels = 360
	// qrMargin is the white border that a scanner needs, above all on a dark
	// page: four modules of the coarsest code that a URI can give.
	qrMargin = 40
)

// qrPNG returns uri as a QR code in a PNG, in base64.
func qrPNG(uri string) (string, error) {
	key, err := otp.NewKeyFromURL(uri)
	if err != nil {
		return "", problem.Invalid("issuer", "and account do not make a valid URI")
	}
	code, err := key.Image(qrPixels, qrPixels)
	if err != nil {
		return "", problem.Invalid("issuer", "and account are together too long for a QR code")
	}
	page := image.NewPaletted(code.Bounds().Inset(-qrMargin), color.Palette{color.White, color.Black})
	draw.Draw(page, code.Bounds(), code, code.Bounds().Min, draw.Src)
	var file bytes.Buffer
	if err := png.Encode(&file, page); err != nil {
		return "", fmt.Errorf("encode the QR code: %w", err)
	}
	return base64.StdEncoding.EncodeToString(file.Bytes()), nil
}
