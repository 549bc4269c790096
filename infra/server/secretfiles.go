package server

import (
	"errors"
	"io/fs"
	"os"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/platform/atomicfile"
	"github.com/lockstep/lockstep/shared/storage/keyring"
)

// createSecrets writes whichever of the keyring and the admin key is missing,
// and returns the files that it wrote.
func (l Location) createSecrets() (created []string, err error) {
	if err := os.MkdirAll(l.Data, 0o700); err != nil {
		return nil, err
	}
	for file, text := range map[string][]byte{
		string(l.KeyringFile()): keyring.Generate(),
		l.AdminKeyFile():        []byte(apikey.NewSecret() + "\n"),
	} {
		if err := atomicfile.WriteNew(file, text, 0o600); err == nil {
			created = append(created, file)
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return created, nil
}
