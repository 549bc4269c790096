package upkeep_test

import (
	"bufio"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
)

// killWhen kills a command once it has printed the words, and checks that it left no file.
func (s shell) killWhen(words string, args ...string) {
	s.Helper()
	cmd := s.command(args...)
	stderr, err := cmd.StderrPipe()
	require.NoError(s, err)
	require.NoError(s, cmd.Start())
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	require.NoError(s, cmd.Process.Kill())
	if _ = cmd.Wait(); !strings.Contains(line, words) {
		s.Fatalf("lockstep %s said %q", args[0], line)
	}
	// Only Linux has files without a name.
	left := slices.DeleteFunc(s.names(s.dir), func(name string) bool { return runtime.GOOS != "linux" && strings.HasSuffix(name, ".partial") })
	if len(left) > 0 {
		s.Errorf("lockstep %s left %v", args[0], left)
	}
}

func TestAKilledBackupLeavesNoFileAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	sh := shellWith(t, "LOCKSTEP_DATA="+node.Data)
	sh.killWhen("Waiting", "backup", "--final", "move.backup")
	node.Stop(t)
	sh.run("backup", "--final", "move.backup")
	sh.run("restore", "move.backup", "--dry-run")
}

func TestTheLabReplacesItsLastReport(t *testing.T) {
	t.Parallel()
	sh := shellWith(t, "TMPDIR="+t.TempDir())
	report := filepath.Join(sh.dir, "lab.html")
	require.NoError(sh, os.WriteFile(report, []byte("the last report"), 0o600))
	sh.run("lab", "--workers=2", "--modes=lock", "--repeats=1", "--duration=100ms", "--codes=1", "--report=lab.html")
	if content, _ := os.ReadFile(report); !strings.Contains(string(content), "<html") {
		t.Errorf("the file holds %q", content)
	}
}
