package authenticator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestASecretIsReadAsPeopleCopyIt(t *testing.T) {
	// The codes are oathtool's, at this time.
	const at, of160Bits, of128Bits, of80Bits = 1234567890, "005924", "886215", "742275"
	for copied, code := range map[string]string{
		"gezd gnbv gy3t qojq gezd gnbv gy3t qojq":       of160Bits,
		"GEZD-GNBV-GY3T-QOJQ-GEZD-GNBV-GY3T-QOJQ":       of160Bits,
		"\ufeffGEZDGNBVGY3TQOJQ\r\nGEZDGNBVGY3TQOJQ\n":  of160Bits,
		"GEZDGNBV\u00a0GY3TQOJQ\u200bGEZDGNBV GY3TQOJQ": of160Bits,
		rfcSecret + "========":                          of160Bits,
		"GEZDGNBVGY3TQOJQGEZDGNBVGY======":              of128Bits,
		"GEZDGNBVGY3TQOJQGEZDGNBVGY==":                  of128Bits,
		"gezd gnbv gy3t qojq gezd gnbv gy== ====":       of128Bits,
		"GEZDGNBVGY3TQOJQGEZDGNBVGY":                    of128Bits,
		"GEZDGNBVGY3TQOJQGEZDGNBVG3":                    of128Bits, // Made of random letters, so the spare bits are set.
		otherSecret:                                     of80Bits,
	} {
		t.Run(copied, func(t *testing.T) {
			f := setUp(t)
			f.setClock(at)
			f.add(totpWith(copied), accepted)
			f.verify(code, accepted)
		})
	}
}

// says checks that err is a 400 whose detail starts with want and quotes no secret.
func says(t *testing.T, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(err); !strings.HasPrefix(got, "invalid_request: "+want) || strings.Contains(got, rfcSecret[:8]) {
		t.Errorf("got %s, want an invalid_request that says %q", got, want)
	}
}

func TestABadImportNamesTheCauseAndChangesNothing(t *testing.T) {
	f := setUp(t)
	secret, hotp := new(rfcSecret), new(wire.TypeHOTP)
	uri := func(rest string) *string { return new("otpauth://totp/ann?secret=" + rfcSecret + rest) }
	for want, requests := range map[string][]wire.ImportAuthenticatorRequest{
		"secret is not base32": {
			totpWith("3132333435363738393031323334353637383930"), totpWith("MTIzNDU2Nzg5MDEyMzQ1Njc4OTA="),
			totpWith(rfcSecret[:15] + "0"), totpWith("GEZDGNBV=GY3TQOJQ"), totpWith("GEZDGNBVéGY3TQOJQ"),
			totpWith(rfcSecret + "A"), totpWith(rfcSecret + "AAA"), totpWith(rfcSecret + "AAAAAA"), {URI: uri("!")},
		},
		"secret must have at least 80 bits": {totpWith(""), totpWith(" = "), totpWith(rfcSecret[:15])},
		"secret must have at most":          {totpWith(strings.Repeat(rfcSecret, 13))},
		"secret or uri is required":         {{}},
		"secret must be left out":           {{Secret: secret, URI: uri("")}},

		"type":      {{Secret: secret, Type: new(wire.TypeRecovery)}, {URI: uri(""), Type: hotp}},
		"algorithm": {{Secret: secret, Algorithm: new("MD5")}, {URI: uri("&algorithm=MD5")}, {URI: uri("&algorithm=SHA1"), Algorithm: new("SHA256")}},
		"digits":    {{Secret: secret, Digits: new(5)}, {URI: uri("&digits=9")}, {URI: uri("&digits=six")}, {URI: uri("&digits=6"), Digits: new(8)}},
		"period":    {{Secret: secret, Period: new(14)}, {URI: uri("&period=121")}, {URI: uri("&period=0")}, {Secret: secret, Type: hotp, Period: new(30)}},
		"counter":   {hotpWith(rfcSecret, -1), hotpWith(rfcSecret, 1<<53), {Secret: secret, Counter: new(int64(0))}},
		"issuer":    {{URI: uri("&issuer=a%0Ab")}, {URI: uri("&issuer=%FF")}},
		"label":     {{Secret: secret, Label: new(strings.Repeat("x", 257))}},

		"uri must start with":           {{URI: new("")}, {URI: secret}, {URI: new("otpauth://motp/ann?secret=" + rfcSecret)}},
		"uri is a Google Authenticator": {{URI: new("otpauth-migration://offline?data=AAAA")}},
		"uri is not a valid URI":        {{URI: new("otpauth://totp/100%?secret=" + rfcSecret)}},
		"uri has no secret":             {{URI: new("otpauth://totp/ann?issuer=Acme")}},
		"uri has a #":                   {{URI: uri("&issuer=C#&digits=8")}},
		"uri has a bad percent escape":  {{URI: uri("&amp;digits=8")}, {URI: uri("&issuer=%")}},
		"uri gives one parameter two":   {{URI: uri("&Secret=" + otherSecret)}},
		"uri names an encoder":          {{URI: uri("&encoder=yandex")}},

		"uri is Steam's": {
			{URI: uri("&issuer=Steam")}, {URI: uri("&issuer=STEAM"), Issuer: new("Acme")}, {URI: uri("&digits=5&encoder=steam")}, {URI: uri("&tokenType=STEAM")},
			{URI: new("otpauth://totp/Steam%3Aann?secret=" + rfcSecret)}, {URI: new("otpauth://steam/ann?secret=" + rfcSecret)}, {URI: new("steam://" + rfcSecret)},
		},
		"secret is Steam's": {totpWith("steam://" + rfcSecret)},
		"issuer is Steam's": {{Secret: secret, Issuer: new("Steam")}},
		"type is Steam's":   {{Secret: secret, Type: new(wire.AuthenticatorType("steam"))}},
	} {
		for _, request := range requests {
			request.Subject = subject
			_, err := f.Import(f.Context(), f.Caller, request)
			says(t, err, want)
			says(t, CheckImport(request), want)
		}
	}
	says(t, CheckImport(totpWith(rfcSecret)), "subject")
	f.Expect(CheckImport(wire.ImportAuthenticatorRequest{Subject: subject, Secret: secret}), accepted)
	fixture.Same(f, "round trips", f.Store.Trips, 0)
}

func errorOf[A any](_ A, err error) error { return err }

func TestOtherBadRequestsNameTheFieldAndChangeNothing(t *testing.T) {
	f := setUp(t)
	long := new(strings.Repeat("é", 128))
	for want, errs := range map[string][]error{
		"subject": {
			errorOf(f.Enroll(f.Context(), f.Caller, wire.EnrollRequest{})), errorOf(f.Confirm(f.Context(), f.Caller, wire.ConfirmRequest{})),
			errorOf(f.Verify(f.Context(), f.Caller, wire.VerifyAuthenticatorRequest{})), errorOf(f.Resync(f.Context(), f.Caller, wire.ResyncRequest{})),
			errorOf(f.RecoveryCodes(f.Context(), f.Caller, wire.SubjectRequest{})), errorOf(f.List(f.Context(), f.Caller, wire.SubjectRequest{})),
			errorOf(f.Remove(f.Context(), f.Caller, wire.RemoveAuthenticatorRequest{})),
		},
		"id": {
			errorOf(f.Confirm(f.Context(), f.Caller, wire.ConfirmRequest{Subject: subject, Value: "1"})),
			errorOf(f.Remove(f.Context(), f.Caller, wire.RemoveAuthenticatorRequest{Subject: subject})),
		},
		"value ": {
			errorOf(f.Confirm(f.Context(), f.Caller, wire.ConfirmRequest{Subject: subject, ID: "x"})),
			errorOf(f.Verify(f.Context(), f.Caller, wire.VerifyAuthenticatorRequest{Subject: subject})),
		},
		"values": {
			errorOf(f.Resync(f.Context(), f.Caller, wire.ResyncRequest{Subject: subject, ID: "x", Values: []string{"1"}})),
			errorOf(f.Resync(f.Context(), f.Caller, wire.ResyncRequest{Subject: subject, ID: "x", Values: []string{"1", ""}})),
			errorOf(f.Resync(f.Context(), f.Caller, wire.ResyncRequest{Subject: subject, ID: "x", Values: []string{"1", "2", "3"}})),
		},
		"digits": {errorOf(f.Enroll(f.Context(), f.Caller, wire.EnrollRequest{Subject: subject, Digits: new(9)}))},

		"issuer and account are together too long": {errorOf(f.Enroll(f.Context(), f.Caller, wire.EnrollRequest{Subject: subject, Issuer: long, Account: long}))},
	} {
		for _, err := range errs {
			says(t, err, want)
		}
	}
	fixture.Same(f, "round trips", f.Store.Trips, 0)
	f.verify("123456", problem.NotIssued)
}
