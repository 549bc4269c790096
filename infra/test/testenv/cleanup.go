package testenv

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Dir returns a new folder for a server's files. Unlike t.TempDir it suits a
// Shared server, is short enough for a socket, and goes if the test binary dies.
func Dir(t testing.TB) string {
	t.Helper()
	return newDir(t, false)
}

// UnprivilegedDir is Dir for a Command that is Unprivileged.
func UnprivilegedDir(t testing.TB) string {
	t.Helper()
	return newDir(t, true)
}

func newDir(t testing.TB, unprivileged bool) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "lockstep-")
	require.NoError(t, err)
	// The pause lets the server that uses the folder end first.
	dismiss := watchdog(t, `sleep 2; rm -rf "$1"`, dir)
	t.Cleanup(func() {
		if os.RemoveAll(dir) == nil {
			dismiss()
		}
	})
	if unprivileged {
		if owner := nobody(t); owner != nil {
			require.NoError(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
		}
	}
	return dir
}

// watchdog runs a shell script when the test binary ends, however it ends,
// unless it was dismissed. It waits on a pipe that only this process holds open.
func watchdog(t testing.TB, script string, args ...string) (dismiss func()) {
	t.Helper()
	cmd := exec.CommandContext(context.Background(), "sh", append([]string{"-c", "read -r dismissed && exit; " + script, "watchdog"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Out of reach of the terminal's Ctrl-C.
	pipe, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	go func() { _ = cmd.Wait() }()
	return func() { _, _ = io.WriteString(pipe, "\n") }
}
