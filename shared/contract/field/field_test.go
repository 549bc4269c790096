package field_test

import (
	"strings"
	"testing"

	"github.com/lockstep/lockstep/shared/contract/field"
)

// expect checks that err is nil if valid, and otherwise a 400 that names the field "f".
func expect(t *testing.T, input any, err error, valid bool) {
	t.Helper()
	if valid != (err == nil) || err != nil && !strings.HasPrefix(err.Error(), "invalid_request: f") {
		t.Errorf("%#v: got %v, want valid = %v", input, err, valid)
	}
}

func TestID(t *testing.T) {
	for id, valid := range map[string]bool{
		"a": true, " Ann #1/é ": true, strings.Repeat("x", 256): true,
		strings.Repeat("e\u0301", 128): true, // 256 bytes once composed.
		"":                             false, strings.Repeat("x", 257): false, strings.Repeat("é", 129): false,
		"a\x00": false, "a\n": false, "a\x7f": false, "a\u0085": false, "a\xff": false,
	} {
		expect(t, id, field.ID("f", new(id)), valid)
	}
	id := " Zoe\u0308 ｘ"
	if err := field.ID("f", &id); err != nil || id != " Zo\u00eb ｘ" {
		t.Errorf("got %q, %v; want it composed and otherwise untouched", id, err)
	}
}

func TestName(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "0_a-b": true, strings.Repeat("a", 63): true,
		"": false, strings.Repeat("a", 64): false, "A": false, "-a": false, "a.b": false, "a\n": false,
	} {
		expect(t, name, field.Name("f", name), valid)
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, id string
		want        bool
	}{
		{"*", "any/thing", true}, {"bob", "bob", true}, {"bob", "bobby", false}, {"bob", "Bob", false},
		{"u_*", "u_", true}, {"u_*", "xu_1", false}, {"*@a.org", "x@a.org", true}, {"*@a.org", "x@a.org.net", false},
		{"*@a.org", "x@axorg", false}, {"a*b*c", "a-c-b-c", true}, {"a*b*c", "a-c-b", false},
		{"ab*ba", "aba", false}, {"a**b", "ab", true}, {"?", "a", false}, {"[ab]", "a", false},
	} {
		if got := field.Matches([]string{c.pattern}, c.id); got != c.want {
			t.Errorf("%q on %q: got %v", c.pattern, c.id, got)
		}
	}
}
