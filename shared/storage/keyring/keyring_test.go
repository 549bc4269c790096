package keyring_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/shared/storage/keyring"
)

var (
	oldSecret = strings.Repeat("hunter-old", 4)
	newSecret = strings.Repeat("hunter-new", 4)
)

func ringOf(t *testing.T, format string, args ...any) *keyring.Keyring {
	t.Helper()
	ring, err := keyring.Parse(fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return ring
}

func sealText(t *testing.T, ring *keyring.Keyring, plain string) []byte {
	t.Helper()
	sealed, err := ring.Seal([]byte(plain), []byte("here"))
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func TestASealOpensOnlyWithItsKeyAndBinding(t *testing.T) {
	old := ringOf(t, `{"current": "a", "a": %q}`, oldSecret)
	both := ringOf(t, `{"current": "b", "a": %q, "b": %q}`, oldSecret, newSecret)
	sealed := sealText(t, old, "plain text")
	for name, test := range map[string]struct {
		ring    *keyring.Keyring
		sealed  []byte
		binding string
		want    error
	}{
		"the same keyring":          {old, sealed, "here", nil},
		"a keyring that has grown":  {both, sealed, "here", nil},
		"a keyring that is behind":  {old, sealText(t, both, "plain text"), "here", keyring.ErrUnknownKey},
		"another key of that name":  {ringOf(t, `{"current": "a", "a": %q}`, newSecret), sealed, "here", keyring.ErrBadSeal},
		"another binding":           {old, sealed, "there", keyring.ErrBadSeal},
		"a changed key ID":          {both, slices.Concat([]byte("\x01b"), sealed[2:]), "here", keyring.ErrBadSeal},
		"a byte too many":           {old, append(slices.Clone(sealed), 0), "here", keyring.ErrBadSeal},
		"an ID longer than the lot": {old, []byte("\xffa"), "here", keyring.ErrBadSeal},
		"nothing":                   {old, nil, "here", keyring.ErrBadSeal},
	} {
		plain, err := test.ring.Open(test.sealed, []byte(test.binding))
		if !errors.Is(err, test.want) || (string(plain) == "plain text") != (test.want == nil) {
			t.Errorf("%s: got %q, %v; want %v", name, plain, err, test.want)
		}
	}
}

func TestSealsOfOneTextShareNothing(t *testing.T) {
	ring := ringOf(t, "%s", keyring.Generate())
	first, second := sealText(t, ring, "the same plain text"), sealText(t, ring, "the same plain text")
	for part := range slices.Chunk(first[len(first)%8:], 8) {
		if bytes.Contains(second, part) {
			t.Errorf("both hold %x", part)
		}
	}
}

func TestAKeyringIsReadAsEditorsSaveIt(t *testing.T) {
	sealed := sealText(t, ringOf(t, `{"current":"a","a":%q}`, oldSecret), "plain text")
	ring := ringOf(t, "\ufeff{\r\n\t\"a\": %q,\r\n\t\"current\": \"a\"\r\n}\r\n\r\n", oldSecret)
	if _, err := ring.Open(sealed, []byte("here")); err != nil {
		t.Error(err)
	}
}

func TestABadKeyringIsRefusedWithItsCauseAndNoSecret(t *testing.T) {
	for text, cause := range map[string]string{
		``:                                  "JSON object",
		`SECRET`:                            "JSON object",
		`{"current": "a", "a": "SECRET`:     "JSON object",
		`{"current": "a", "a": ["SECRET"]}`: "JSON object",
		`{"current": "a", "a": "SECRET", "a": "SECRET2"}`: "JSON object",
		`null`:                                           `"current"`,
		`{"a": "SECRET"}`:                                `"current"`,
		`{"current": "SECRET", "a": "SECRET"}`:           `"current"`,
		`{"current": "current", "a": "SECRET"}`:          `"current"`,
		`{"current": "a", "a": "hunter"}`:                "shorter than 32",
		`{"current": "a", "a": "SECRET", "SECRET": "a"}`: "key ID",
	} {
		_, err := keyring.Parse([]byte(strings.ReplaceAll(text, "SECRET", oldSecret)))
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v, want it to name %s", text, err, cause)
		}
	}
}
