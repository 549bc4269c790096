package keyring

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/platform/atomicfile"
	"github.com/lockstep/lockstep/shared/platform/textfile"
)

const (
	currentField    = "current"
	minSecretLength = 32
)

// validKeyID is no regular expression, since each start of a function would compile that.
func validKeyID(id string) bool {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	return id != "" && len(id) <= 32 && strings.Trim(id, allowed) == ""
}

// document is the text of a keyring, checked.
type document struct {
	current string
	secrets map[string]string
}

// Generate returns the text of a new keyring with one key.
func Generate() []byte {
	return fmt.Appendf(nil, "{\"%s\": \"k1\", \"k1\": \"%s\"}\n", currentField, newSecret())
}

// Add returns the text of a keyring with a new current key, and that key's ID.
// IDs are random so that two keys never share one, even in copies edited apart.
func Add(text []byte) (edited []byte, id string, err error) {
	doc, err := parseDocument(text)
	if err != nil {
		return nil, "", err
	}
	doc.current = "k" + strings.ToLower(rand.Text()[:7])
	doc.secrets[doc.current] = newSecret()
	edited, err = doc.text()
	return edited, doc.current, err
}

// Remove returns the text of a keyring without one of its older keys.
func Remove(text []byte, id string) ([]byte, error) {
	doc, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	if _, ok := doc.secrets[id]; !ok {
		return nil, fmt.Errorf("the keyring has no key %q", id)
	}
	if id == doc.current {
		return nil, fmt.Errorf("key %s is the keyring's current key", id)
	}
	delete(doc.secrets, id)
	return doc.text()
}

func newSecret() string { return rand.Text() + rand.Text() }

func parseDocument(text []byte) (document, error) {
	var secrets map[string]string
	if json.UnmarshalRead(textfile.NewReader(bytes.NewReader(text)), &secrets) != nil {
		// The parser's own message could quote a secret.
		return document{}, errors.New("the keyring is not a JSON object of strings in UTF-8")
	}
	doc := document{current: secrets[currentField], secrets: secrets}
	delete(secrets, currentField)
	for id, secret := range secrets {
		if !validKeyID(id) {
			return document{}, errors.New("a key ID in the keyring is not 1 to 32 letters, digits, _ and -")
		}
		if len(secret) < minSecretLength {
			return document{}, fmt.Errorf("key %s in the keyring is shorter than %d characters", id, minSecretLength)
		}
	}
	if _, ok := secrets[doc.current]; !ok {
		return document{}, fmt.Errorf("the keyring's %q does not name one of its keys", currentField)
	}
	return doc, nil
}

func (d document) text() ([]byte, error) {
	fields := maps.Clone(d.secrets)
	fields[currentField] = d.current
	text, err := json.Marshal(fields, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// File is the path of a keyring on disk.
type File string

// Read is a Source.
func (f File) Read(context.Context) ([]byte, error) {
	text, err := os.ReadFile(string(f))
	if err != nil {
		return nil, fmt.Errorf("read the keyring: %w", err)
	}
	return text, nil
}

// Edit replaces the text in one step, so that neither a running node nor a restart after
// a crash reads half a keyring.
func (f File) Edit(ctx context.Context, edit func(text []byte) ([]byte, error)) error {
	text, err := f.Read(ctx)
	if err != nil {
		return err
	}
	if text, err = edit(text); err != nil {
		return err
	}
	if err := atomicfile.Rewrite(string(f), text); err != nil {
		return fmt.Errorf("write the keyring: %w", err)
	}
	return nil
}
