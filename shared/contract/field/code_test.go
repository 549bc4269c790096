package field_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/lockstep/lockstep/shared/contract/field"
)

func TestCodeIsReadAsPeopleTypeIt(t *testing.T) {
	for name, typed := range map[string]string{
		"plain":            "005924",
		"spaces":           " 005 924\t\r\n",
		"no-break spaces":  "005\u00a0924\u202f\u3000",
		"dashes":           "0-0\u20105\u20139\u20142\u22124",
		"soft hyphen":      "005\u00ad924",
		"direction marks":  "\u202a\u200e005924\u202c\u2069",
		"zero width":       "\ufeff005\u200b9\u200d2\u20604\ufe0f\u3164",
		"full width":       "００５－９２４",
		"Japanese hyphen":  "００５ー９ｰ２４",
		"Arabic-Indic":     "٠٠٥٩٢٤",
		"Persian":          "۰۰۵۹۲۴",
		"Devanagari":       "००५९२४",
		"Bengali and Thai": "০০৫๙๒๔",
		"mathematical":     "𝟎𝟘𝟧𝟵𝟸𝟒",
	} {
		if got := field.Code(typed); got != "005924" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestCodeKeepsWhatMatters(t *testing.T) {
	for typed, want := range map[string]string{
		"5924": "5924", "abcd-EFGH": "ABCDEFGH", "ａｂ": "AB", "ıİi": "III", "12.34": "12.34", "+123": "+123", " - ": "",
	} {
		if got := field.Code(typed); got != want {
			t.Errorf("Code(%q) = %q, want %q", typed, got, want)
		}
	}
}

func TestCodeKnowsTheDigitsOfEveryScript(t *testing.T) {
	var digits strings.Builder
	for r := range unicode.MaxRune {
		if unicode.IsDigit(r) {
			digits.WriteRune(r)
		}
	}
	got := field.Code(digits.String())
	if len(got) < 600 || got != strings.Repeat("0123456789", len(got)/10) {
		t.Errorf("all of Unicode's digits read as %s", got)
	}
}

func FuzzCode(f *testing.F) {
	f.Add("００５ ٩٢٤\u200b-x\xff")
	f.Fuzz(func(t *testing.T, typed string) {
		for _, r := range field.Code(typed) {
			if unicode.IsSpace(r) || r == '-' || 'a' <= r && r <= 'z' || unicode.IsDigit(r) && r > '9' {
				t.Fatalf("Code(%q) keeps %q", typed, r)
			}
		}
	})
}
