//go:build unix

package keyring_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/shared/storage/keyring"
)

func TestEditKeepsLinksAndPermissions(t *testing.T) {
	folder := t.TempDir()
	target, link := filepath.Join(folder, "keyring.json"), filepath.Join(folder, "link.json")
	if err := errors.Join(os.WriteFile(target, []byte("old"), 0o600), os.Chmod(target, 0o640), os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	refused := errors.New("refused")
	if err := keyring.File(link).Edit(t.Context(), func([]byte) ([]byte, error) { return nil, refused }); !errors.Is(err, refused) {
		t.Fatalf("got %v from a refused edit", err)
	}
	if err := keyring.File(link).Edit(t.Context(), func(text []byte) ([]byte, error) { return append(text, " and new"...), nil }); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(target); string(text) != "old and new" {
		t.Errorf("the link's target holds %q", text)
	}
	if info, _ := os.Stat(target); info.Mode().Perm() != 0o640 {
		t.Errorf("the mode became %v", info.Mode())
	}
	if files, _ := os.ReadDir(folder); len(files) != 2 {
		t.Errorf("the folder holds %v", files)
	}
}

// Any text is refused without a word of its secrets, or survives a rotation.
func FuzzKeyringText(f *testing.F) {
	const secret = "SECRETSECRETSECRETSECRETSECRETSECRET"
	for _, seed := range []string{
		`{"current": "k1", "k1": "$"}`, "\ufeff{\r\n\"current\": \"a\",\r\n\"a\": \"$\", \"b\": \"$2\"}\r\n",
		`{"current": "k1", "k1": "$", "k1": "$2"}`, `{"current": "$", "$": "k1"}`, `{"current": "k1", "k1": $}`, `null`, ``,
	} {
		f.Add([]byte(strings.ReplaceAll(seed, "$", secret)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		ring, err := keyring.Parse(text)
		if err != nil {
			if strings.Contains(err.Error(), secret) {
				t.Fatalf("the error shows a secret: %v", err)
			}
			return
		}
		sealed := sealWith(t, ring)
		edited, id, err := keyring.Add(text)
		if err != nil {
			t.Fatal(err)
		}
		rotated, err := keyring.Parse(edited)
		if err != nil {
			t.Fatal(err)
		}
		if plain, err := rotated.Open(sealed, nil); err != nil || !bytes.Equal(plain, []byte("message")) {
			t.Fatalf("the old key no longer opens its message: %v", err)
		}
		if want := slices.Sorted(slices.Values(append(ring.IDs(), id))); rotated.Current() != id || !slices.Equal(rotated.IDs(), want) {
			t.Fatalf("got the keys %v, want %v", rotated.IDs(), want)
		}
	})
}
