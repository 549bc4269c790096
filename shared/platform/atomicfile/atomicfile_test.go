package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
)

func wantFiles(t *testing.T, folder string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	got := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		require.NoError(t, err)
		got[entry.Name()] = string(content)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the folder (-want +got):\n%s", diff)
	}
}

// eachDraft runs a test on this system's best kind of draft, and on the fallback.
func eachDraft(t *testing.T, test func(t *testing.T, d *Draft, folder string)) {
	for name, create := range map[string]func(string, fs.FileMode) (*Draft, error){"default": Create, "named": createNamed} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			d, err := create(filepath.Join(folder, "file"), 0o600)
			require.NoError(t, err)
			_, err = d.Write([]byte("ours"))
			require.NoError(t, err)
			test(t, d, folder)
		})
	}
}

func TestAFileGetsItsNameAtTheCommit(t *testing.T) {
	eachDraft(t, func(t *testing.T, d *Draft, folder string) {
		if _, err := os.Lstat(d.path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("before the commit, the name gives %v", err)
		}
		require.NoError(t, d.Commit())
		d.Discard()
		wantFiles(t, folder, map[string]string{"file": "ours"})
		if info, _ := os.Stat(d.path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("the mode is %v", info.Mode())
		}
	})
}

func TestADiscardedDraftLeavesNothing(t *testing.T) {
	eachDraft(t, func(t *testing.T, d *Draft, folder string) {
		d.Discard()
		wantFiles(t, folder, map[string]string{})
	})
}

func TestAFileThatCameMeanwhileIsKept(t *testing.T) {
	eachDraft(t, func(t *testing.T, d *Draft, folder string) {
		require.NoError(t, WriteNew(d.path, []byte("theirs"), 0o600))
		for _, err := range []error{d.Commit(), WriteNew(d.path, nil, 0o600)} {
			if !errors.Is(err, fs.ErrExist) {
				t.Errorf("got %v", err)
			}
		}
		wantFiles(t, folder, map[string]string{"file": "theirs"})
	})
}

func TestAFailedWriteFailsTheCommit(t *testing.T) {
	eachDraft(t, func(t *testing.T, d *Draft, folder string) {
		working := d.file
		d.file = nil // Its writes fail.
		_, failure := d.Write([]byte(" and more"))
		d.file = working
		if err := d.Commit(); err == nil || !errors.Is(err, failure) {
			t.Errorf("after %v, the commit gave %v", failure, err)
		}
		wantFiles(t, folder, map[string]string{})
	})
}

func TestABadPathIsRefusedBeforeAnyWork(t *testing.T) {
	folder := t.TempDir()
	for _, path := range []string{"", folder, filepath.Join(folder, "missing", "file"), filepath.Join(folder, strings.Repeat("x", 300))} {
		if _, err := Create(path, 0o600); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q gave %v", path, err)
		}
	}
}

func TestWriteReplaces(t *testing.T) {
	folder := t.TempDir()
	for _, text := range []string{"the first", "second"} {
		require.NoError(t, Write(filepath.Join(folder, "file"), []byte(text), 0o600))
		wantFiles(t, folder, map[string]string{"file": text})
	}
}
