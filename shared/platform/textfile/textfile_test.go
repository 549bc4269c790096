package textfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASecretIsTheSameHoweverItWasSaved(t *testing.T) {
	for name, content := range map[string]string{
		"bare":       "key",
		"echo":       "key\n",
		"Notepad":    "\ufeffkey\r\n",
		"PowerShell": "\xff\xfek\x00e\x00y\x00\r\x00\n\x00",
		"big-endian": "\xfe\xff\x00k\x00e\x00y",
		"pasted":     "\n  key\u00a0\n\n",
	} {
		file := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		if secret, err := ReadSecret(file); secret != "key" || err != nil {
			t.Errorf("%s: got %q, %v", name, secret, err)
		}
	}
}
