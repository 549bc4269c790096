package keyring

import (
	"context"
	"fmt"
	"os"

	"github.com/lockstep/lockstep/shared/platform/atomicfile"
)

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

// Edit replaces the text in one step, so that neither a running node nor a
// crash meets half a keyring.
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
