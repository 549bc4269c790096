// Package testenv starts the real servers that tests need, on loopback.
//
// A test that asks for one is skipped unless LOCKSTEP_TEST_ALL=1, so that
// `make test` needs only Go. With it set nothing is skipped: a missing program
// fails the test. The scripts in install/ provide the programs.
package testenv

import (
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Require skips the test unless LOCKSTEP_TEST_ALL=1, naming what it needs.
func Require(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("LOCKSTEP_TEST_ALL") != "1" {
		t.Skipf("needs %s: run `make test-all`", what)
	}
}

// Root returns the top folder of the repository.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the working folder is outside the repository")
	return ""
}

// Tools returns the folder that the install scripts fill: $TOOLS, or .tools.
func Tools(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("TOOLS"); dir != "" {
		return dir
	}
	return filepath.Join(Root(t), ".tools")
}

// Program returns the path of a program, or fails the test. It looks in the
// given folders, which may be patterns, then in the tools' bin and */bin, in
// PATH, and in /usr/sbin.
func Program(t testing.TB, name string, folders ...string) string {
	t.Helper()
	tools := []string{filepath.Join(Tools(t), "bin"), filepath.Join(Tools(t), "*", "bin")}
	for _, folder := range slices.Concat(folders, tools, filepath.SplitList(os.Getenv("PATH")), []string{"/usr/sbin"}) {
		matches, _ := filepath.Glob(filepath.Join(folder, name))
		for _, match := range slices.Backward(matches) { // The highest version first.
			if path, err := exec.LookPath(match); err == nil {
				return path
			}
		}
	}
	t.Fatalf("%s is not installed: `make test-all` runs the scripts in infra/test/testenv/install", name)
	return ""
}

// FreePort returns a loopback port that nothing listens on just now. It is below
// the ports that the system hands out, so no listener on port 0 takes it first.
// The UDP port of the same number is held until the test ends, which keeps every
// other caller off it, in any process, while its server starts or restarts.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 100 {
		port := 12_000 + rand.N(20_000)
		address := "127.0.0.1:" + strconv.Itoa(port)
		claim, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// Shared holds one server for all the tests of a binary. The zero value is ready.
type Shared[T any] struct {
	mu      sync.Mutex
	started bool
	server  T
}

// Get returns the server, and calls start if this is the first use. What start
// makes through Start and Dir lasts until the test binary ends.
func (s *Shared[T]) Get(t testing.TB, start func(testing.TB) T) T {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started {
		s.server, s.started = start(noCleanup{t}), true
	}
	return s.server
}

// noCleanup is a test that leaves its cleaning up to the watchdogs.
type noCleanup struct{ testing.TB }

// Cleanup never runs undo, but keeps it: the collector would close a file or a
// port's UDP socket that nothing else refers to.
func (noCleanup) Cleanup(undo func()) { kept.Store(&undo, nil) }

var kept sync.Map

// DependOnSources lists files and folders of the repository. Go notes that, and so
// does not answer from its test cache after a change that only a subprocess sees.
func DependOnSources(t testing.TB, paths ...string) {
	t.Helper()
	for _, path := range paths {
		require.NoError(t, filepath.WalkDir(filepath.Join(Root(t), path), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
}
