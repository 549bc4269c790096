package authenticator

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pquerna/otp"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func parseURI(uri string) (device, error) {
	return parseImport(&wire.ImportAuthenticatorRequest{Subject: subject, URI: &uri})
}

func TestNamesSurviveTheURI(t *testing.T) {
	f := setUp(t)
	for _, c := range []struct{ issuer, account, label, parameter string }{
		{"A&B: Co", "john doe", "john%20doe", "A%26B%3A%20Co"},
		{"A+B Co", "ann+x@example.com", "A%2BB%20Co:ann%2Bx%40example.com", "A%2BB%20Co"},
		{"100%?#/", "Zoë=1", "100%25%3F%23%2F:Zo%C3%AB%3D1", "100%25%3F%23%2F"},
		{"Acme", "user:7", "Acme:user%3A7", "Acme"},
		{"a:b", "a:b:c", ":a%3Ab%3Ac", "a%3Ab"},
	} {
		e := f.enroll(wire.EnrollRequest{Issuer: &c.issuer, Account: &c.account}, accepted)
		fixture.Same(f, "URI", e.URI, "otpauth://totp/"+c.label+"?secret="+e.Secret+"&issuer="+c.parameter+"&algorithm=SHA1&digits=6&period=30")

		ours, err := parseURI(e.URI)
		f.Expect(err, accepted)
		fixture.Same(f, "names", [2]string{ours.Issuer, ours.Account}, [2]string{c.issuer, c.account})
		theirs, err := otp.NewKeyFromURL(e.URI)
		f.Expect(err, accepted)
		fixture.Same(f, "names as the otp package reads them", [2]string{theirs.Issuer(), theirs.AccountName()}, [2]string{c.issuer, c.account})
	}
}

func TestURIsOfOtherProducts(t *testing.T) {
	for uri, differences := range map[string]func(*device){
		"otpauth://totp/Acme:ann?secret=K":                          func(*device) {},
		" OTPAUTH://TOTP/Acme%3A%20ann?SECRET=K&Issuer=Acme\r\n":    func(*device) {},
		"otpauth://totp/ann?issuer=Acme&secret=K%3D%3D&image=x.png": func(*device) {},
		"otpauth://totp/Old:ann?secret=K&issuer=Acme&digits=":       func(*device) {},
		"otpauth://totp/A Co:a+b@c?secret=K&issuer=A+Co":            func(d *device) { d.Issuer, d.Account = "A Co", "a+b@c" },
		"otpauth://totp/A:B:ann?secret=K&issuer=A:B":                func(d *device) { d.Issuer = "A:B" },
		"otpauth://totp/A%3A B:ann?secret=K":                        func(d *device) { d.Issuer = "A: B" },
		"otpauth://totp/Acme:user%3A7?secret=K":                     func(d *device) { d.Account = "user:7" },
		"otpauth://totp/Steam Mill:steam?secret=K":                  func(d *device) { d.Issuer, d.Account = "Steam Mill", "steam" },
		"otpauth://totp?secret=K":                                   func(d *device) { d.Issuer, d.Account = "", "" },

		"otpauth://totp/Acme:ann?secret=K&algorithm=sha-256&digits=8&period=60&counter=0": func(d *device) {
			d.Algorithm, d.Digits, d.Period = "SHA256", 8, 60
		},
		"otpauth://hotp/Acme:ann?secret=K&counter=4294967296&period=30": func(d *device) {
			d.Type, d.Next, d.Period = wire.TypeHOTP, 1<<32, 0
		},
	} {
		want := device{Type: wire.TypeTOTP, Secret: []byte("12345678901234567890"), Algorithm: "SHA1", Digits: 6, Period: 30, Issuer: "Acme", Account: "ann"}
		differences(&want)
		got, err := parseURI(strings.Replace(uri, "=K", "="+rfcSecret, 1))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", uri, err, diff)
		}
	}
}

// Any text is either a 400, or a working authenticator whose own URI reads back the same.
func FuzzURI(f *testing.F) {
	f.Add("otpauth://totp/A%26B:john%20doe?secret=" + rfcSecret + "&issuer=A%26B&algorithm=SHA512&digits=8&period=15")
	f.Add("otpauth://hotp/:a:b?secret=jbsw+y3dp+ehpk+3pxp&issuer=c:d&counter=9007199254740991")
	f.Add("otpauth://totp?secret=" + otherSecret + "%3D&x=%zz#")
	f.Fuzz(func(t *testing.T, uri string) {
		d, err := parseURI(uri)
		if err != nil {
			if problem.CodeOf(err) != problem.InvalidRequest {
				t.Fatalf("%v is not an invalid_request", err)
			}
			return
		}
		again, err := parseURI(d.uri())
		if err != nil {
			t.Fatalf("%s: %v", d.uri(), err)
		}
		// The format lets spaces follow the label's colon, so they are no part of the account.
		d.Account, again.Account = strings.TrimLeft(d.Account, " "), strings.TrimLeft(again.Account, " ")
		if diff := cmp.Diff(d, again); diff != "" {
			t.Fatalf("%s reads back differently:\n%s", d.uri(), diff)
		}
		if d.accept("", start) {
			t.Fatal("an empty code was accepted")
		}
	})
}
