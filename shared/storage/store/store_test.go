package store_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/shared/storage/store"
)

func TestDigestKeepsPartsApart(t *testing.T) {
	seen := map[string][]string{}
	for _, parts := range [][]string{{}, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"ab", ""}, {"a\x01b"}, {"a#b"}} {
		digest := store.Digest(parts...)
		if other, ok := seen[digest]; ok {
			t.Errorf("%q and %q share a digest", parts, other)
		}
		seen[digest] = parts
	}
}

// Stored keys are made of digests, so a change would orphan every record.
func TestDigestIsFixed(t *testing.T) {
	// printf '\005alice\005login' | sha256sum
	const want = "465dbc3ebdacc184a1850e6639abadfb306d80f1b42613576caa691013bf2bf2"
	if got := store.Digest("alice", "login"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func cursor(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func TestParseCursorRefusesOtherText(t *testing.T) {
	for _, bad := range []string{
		"", "%%%", cursor("1 a#1 s") + "%", cursor("1 a#1"), cursor("1 a#1 s more"), cursor("1  s"), cursor("-1 a#1 s"),
		cursor("99999999999999999 a#1 s"), cursor("1 a#\x00 s"), cursor("1 a#1 " + strings.Repeat("s", 2000)),
	} {
		if entry, err := store.ParseCursor(bad); err == nil {
			t.Errorf("ParseCursor(%.30q) = %v, want an error", bad, entry)
		}
	}
}

func FuzzParseCursor(f *testing.F) {
	f.Add(cursor("1700000000000 task#1 task"))
	f.Fuzz(func(t *testing.T, text string) {
		entry, err := store.ParseCursor(text)
		if err != nil {
			return
		}
		again, err := store.ParseCursor(entry.Cursor())
		if err != nil || again != entry || !entry.Key.Valid() {
			t.Errorf("%+v came back as %+v, %v", entry, again, err)
		}
	})
}
