package bench

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
)

// endpoint is a process that takes calls.
type endpoint struct{ address, key string }

func serverOf(node *harness.Node) endpoint {
	return endpoint{address: strings.TrimPrefix(node.URL, "http://"), key: node.Key}
}

func (s endpoint) dial(b *testing.B, id int) *caller {
	conn, err := net.Dial("tcp", s.address)
	require.NoError(b, err)
	return &caller{id: id, key: s.key, conn: conn, answers: bufio.NewReader(conn)}
}

// release1Binary is the copy that `make bench` builds.
func release1Binary(b *testing.B) string {
	path := filepath.Join(testenv.Tools(b), "bench", "release1", "bin", "lockstep-release1")
	require.FileExists(b, path)
	return path
}

// release1 starts release 1's lockstep serve.
func release1(b *testing.B, flags ...string) *harness.Node {
	return harness.Launch(b, harness.Config{Binary: release1Binary(b), Flags: flags}).Await(b)
}

// baseline starts the command of that name with its arguments.
func baseline(b *testing.B, args ...string) endpoint {
	port := testenv.FreePort(b)
	address := "127.0.0.1:" + strconv.Itoa(port)
	testenv.Start(b, testenv.Command{Path: build(b, "./infra/test/bench/baseline"), Args: append([]string{address}, args...), Ready: testenv.Listening(port)})
	return endpoint{address: address, key: strings.Repeat("k", 47)}
}

// build uses the flags with which the functions are shipped.
func build(t testing.TB, pkg string, env ...string) string {
	path := filepath.Join(t.TempDir(), "bootstrap")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-tags", "lambda.norpc", "-ldflags", "-s -w", "-o", path, pkg)
	cmd.Dir, cmd.Env = testenv.Root(t), append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, output)
	}
	return path
}

// mebibytes reads a node's VmRSS, which is what is resident, or VmHWM, the peak of that.
func mebibytes(b *testing.B, node *harness.Node, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.PID()))
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	require.NoError(b, err)
	return kibibytes / 1024
}
