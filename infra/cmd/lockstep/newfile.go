package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/lockstep/lockstep/shared/platform/atomicfile"
)

// writeNewFile makes a file for its owner's eyes, whole or not at all. It never replaces one.
func writeNewFile(path string, write func(io.Writer) error) error {
	draft, err := atomicfile.Create(path, 0o600)
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s exists; choose another name, or remove it", path)
	}
	if err != nil {
		return misused(err)
	}
	defer draft.Discard()
	if err := write(draft); err != nil {
		return err
	}
	return draft.Commit()
}

func writeNewText(path string, text []byte) error {
	return writeNewFile(path, func(file io.Writer) error {
		_, err := file.Write(text)
		return err
	})
}
