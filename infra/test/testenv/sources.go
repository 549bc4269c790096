package testenv

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// DependOnSources lists files and folders of the repository. Go notes that, and so
// does not answer from its test cache after a change that only a subprocess sees.
func DependOnSources(t testing.TB, paths ...string) {
	t.Helper()
	for _, path := range paths {
		require.NoError(t, filepath.WalkDir(filepath.Join(Root(t), path), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
}
