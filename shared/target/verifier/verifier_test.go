package verifier

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

func derive(t *testing.T, format Format, password string) Verifier {
	t.Helper()
	v, err := Derive(format, password)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// The conformance suite in infra/test/conformance proves each format by a real login.
func TestEachFormatIsValidAndSaltedAsItSays(t *testing.T) {
	for format := range schemes {
		first, second := derive(t, format, "a password"), derive(t, format, "a password")
		if err := first.Validate(); err != nil {
			t.Error(err)
		}
		if differ := first.Fingerprint() != second.Fingerprint(); differ != first.Salted() {
			t.Errorf("%s: fingerprints differ: %t, salted: %t", format, differ, first.Salted())
		}
		for _, value := range []string{"", "a password", first.Value[1:], first.Value[:len(first.Value)/2], first.Value + "'", first.Value + "\n"} {
			if (Verifier{Format: format, Value: value}).Validate() == nil {
				t.Errorf("%s: %q passes as valid", format, value)
			}
		}
	}
}

func TestUnsaltedFormatsGiveTheServersOwnValues(t *testing.T) {
	for _, c := range []struct {
		format         Format
		password, want string
	}{
		{MySQLNative, "password", "*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19"},
		{Ed25519, "secret", "ZIgUREUg5PVgQ6LskhXmO+eZLS0nC8be6HPjYWR4YJY"},
		{RedisSHA256, "abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{SHA256, "abc", "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
	} {
		if got := derive(t, c.format, c.password).Value; got != c.want {
			t.Errorf("%s: got %s, want %s", c.format, got, c.want)
		}
	}
}

func TestOnlyADeltasHashIsOverNFC(t *testing.T) {
	composed, decomposed := "caf\u00e9", "cafe\u0301"
	if derive(t, SHA256, composed) != derive(t, SHA256, decomposed) {
		t.Error("sha256 depends on the spelling")
	}
	if derive(t, RedisSHA256, composed) == derive(t, RedisSHA256, decomposed) {
		t.Error("redis-sha256 is not over the bytes as typed")
	}
}

func TestFits(t *testing.T) {
	for _, c := range []struct {
		format   Format
		password string
		want     problem.Code
	}{
		{Bcrypt, strings.Repeat("é", 36), ""},
		{Bcrypt, strings.Repeat("é", 36) + "x", problem.PasswordPolicy},
		{LDAPBcrypt, strings.Repeat("x", 73), problem.PasswordPolicy},
		{CachingSHA2, strings.Repeat("x", 256), ""},
		{CachingSHA2, strings.Repeat("x", 257), problem.PasswordPolicy},
		{LDAPSHA512Crypt, "cut\x00short", problem.PasswordPolicy},
		{SCRAMSHA256, "cut\x00short", problem.PasswordPolicy},
		{RedisSHA256, "not\x00cut", ""},
		{MySQLNative, "", problem.PasswordPolicy},
		{Native, "never derived", problem.Unavailable},
	} {
		_, err := Derive(c.format, c.password)
		if got := problem.CodeOf(Fits(c.format, c.password)); got != c.want || problem.CodeOf(err) != c.want {
			t.Errorf("%s, %q: got %q and %v, want %q", c.format, c.password, got, err, c.want)
		}
	}
}

func TestFromHash(t *testing.T) {
	for source, holders := range map[Format][]Format{
		Argon2id: {Argon2id, LDAPArgon2}, Bcrypt: {Bcrypt, LDAPBcrypt}, SHA512Crypt: {SHA512Crypt, LDAPSHA512Crypt}, SHA256: {SHA256, RedisSHA256},
	} {
		hash := derive(t, source, "a password")
		for format := range schemes {
			v, ok := FromHash(format, hash.Value)
			if want := format == holders[0] || format == holders[1]; ok != want || ok && (v.Format != format || v.Validate() != nil) {
				t.Errorf("%s as %s: got %+v, %t", source, format, v, ok)
			}
		}
		if v, ok := FromHash(Native, hash.Value); !ok || v.Value != hash.Value || v.Salted() != hash.Salted() {
			t.Errorf("%s as native: got %+v, %t", source, v, ok)
		}
	}
	if _, ok := FromHash(Native, ""); ok {
		t.Error("an erased hash passes as native")
	}
}
