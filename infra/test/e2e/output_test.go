package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// pipedNode is a node whose standard output and error are one pipe.
type pipedNode struct {
	harness.Client
	metrics harness.Client
	cmd     *exec.Cmd
	exited  chan struct{}
}

// startPiped lets prepare have both ends of the pipe before the node starts.
func startPiped(t *testing.T, prepare func(r, w *os.File)) *pipedNode {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	t.Cleanup(func() { r.Close() })
	data := t.TempDir()
	address, metrics := "127.0.0.1:"+strconv.Itoa(testenv.FreePort(t)), "127.0.0.1:"+strconv.Itoa(testenv.FreePort(t))
	key := strings.Repeat("k", 32)
	saveFile(t, filepath.Join(data, "admin.key"), key)
	n := &pipedNode{
		Client: harness.NewClient(key, "http://"+address), metrics: harness.NewClient("", "http://"+metrics), exited: make(chan struct{}),
		cmd: exec.CommandContext(t.Context(), harness.Binary(t), "serve", "--data", data, "--listen", address, "--metrics-listen", metrics),
	}
	n.cmd.Stdout, n.cmd.Stderr, n.cmd.Env = w, w, []string{"GORACE=atexit_sleep_ms=0"}
	prepare(r, w)
	if err := n.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(n.exited)
		_ = n.cmd.Wait()
	}()
	t.Cleanup(func() { <-n.exited })
	harness.Eventually(t, "the node serves", func() bool {
		select {
		case <-n.exited:
			t.Fatalf("the node ended: %s", n.cmd.ProcessState)
		default:
		}
		return n.Get("/healthz").Outcome() == harness.Success
	})
	return n
}

// The lines of these calls fill a pipe of 64 KiB several times.
const pipedCalls = 600

func (n *pipedNode) makeCalls(t *testing.T) {
	t.Helper()
	request := wire.VerifyTokenRequest{Subject: strings.Repeat("s", 200), Value: "123456"}
	for range pipedCalls {
		n.Post("/v1/tokens/verify", request).Want(t, problem.NotIssued)
	}
}

func (n *pipedNode) wantLost(t *testing.T, what string, holds func(lines int) bool) {
	t.Helper()
	sample := regexp.MustCompile(`(?m)^lockstep_log_lines_lost_total (\d+)$`)
	harness.Eventually(t, what, func() bool {
		found := sample.FindSubmatch(n.metrics.Get("/metrics").Body)
		if found == nil {
			t.Fatal("no metric counts the lost lines")
		}
		lines, _ := strconv.Atoi(string(found[1]))
		return holds(lines)
	})
}

func (n *pipedNode) stop(t *testing.T) {
	t.Helper()
	_ = n.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-n.exited:
	case <-time.After(time.Minute):
		t.Fatal("SIGTERM did not end the node")
	}
	if !n.cmd.ProcessState.Success() {
		t.Errorf("the node ended: %s", n.cmd.ProcessState)
	}
}

func TestANodeWorksWhenNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	node := startPiped(t, func(_, w *os.File) {
		// Fill the pipe, so that even the first line has to wait.
		_ = w.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		_, _ = w.Write(make([]byte, 2<<20))
	})
	node.makeCalls(t)
	node.stop(t)
}

func TestANodeOutlivesTheReaderOfItsOutput(t *testing.T) {
	t.Parallel()
	node := startPiped(t, func(r, _ *os.File) { r.Close() })
	node.makeCalls(t)
	node.wantLost(t, "each call's line, and the first, is counted", func(lines int) bool { return lines == pipedCalls+1 })
	node.stop(t)
}

func TestAReaderThatFellBehindGetsEveryLineAtTheExit(t *testing.T) {
	t.Parallel()
	var output io.Reader
	node := startPiped(t, func(r, _ *os.File) { output = r })
	node.makeCalls(t)
	node.wantLost(t, "no line is lost", func(lines int) bool { return lines == 0 })
	audits, last := make(chan int), ""
	go func() {
		count := 0
		for lines := bufio.NewScanner(output); lines.Scan(); time.Sleep(200 * time.Microsecond) {
			last = lines.Text()
			count += strings.Count(last, `"msg":"audit"`)
		}
		audits <- count
	}()
	node.stop(t)
	if count := <-audits; count != pipedCalls || !strings.Contains(last, `"msg":"stopped"`) {
		t.Errorf("got %d audit lines, and at the end %s", count, last)
	}
}
