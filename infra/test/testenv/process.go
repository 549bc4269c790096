package testenv

import (
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// startTimeout is generous, because tests share the machine with a build.
	startTimeout = 3 * time.Minute
	stopTimeout  = 10 * time.Second
	probeTimeout = 10 * time.Second
	probePause   = 50 * time.Millisecond
	logTail      = 4096
)

// Command says how to run a program.
type Command struct {
	Path string
	Args []string
	// Env is added to PATH and a private HOME and TMPDIR. Nothing else is
	// inherited, so no real credential reaches the program.
	Env []string
	// Dir is the working folder; a private one if empty.
	Dir string
	// Unprivileged runs the program as "nobody" when the tests run as root.
	Unprivileged bool
	// StopSignal ends the program; SIGKILL if zero.
	StopSignal syscall.Signal
	// Ready returns nil once the server answers. If it is nil, Start does not wait.
	Ready func(ctx context.Context) error
}

// Process is a server that a test can stop and start again.
type Process struct {
	command Command
	home    string
	pid     int
	exited  chan struct{}
	status  int
}

// Start runs a server until the test ends, or the test binary dies.
func Start(t testing.TB, command Command) *Process {
	t.Helper()
	command.StopSignal = cmp.Or(command.StopSignal, syscall.SIGKILL)
	p := &Process{command: command, home: newDir(t, command.Unprivileged)}
	t.Cleanup(p.Stop)
	p.Restart(t)
	return p
}

// Run runs a program to its end, and fails the test if the program fails.
func Run(t testing.TB, command Command) {
	t.Helper()
	if output, err := command.prepare(t, newDir(t, command.Unprivileged)).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command.Path, err, output)
	}
}

// Listening is a Command.Ready that waits for a loopback port to open.
func Listening(port int) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// Restart stops the server if it is running, starts it, and waits until it is ready.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Stop()
	// A file, unlike a pipe, lets the server outlive the test that started it.
	log, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	cmd := p.command.prepare(t, p.home)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	dismiss := watchdog(t, `kill -"$1" "-$2"`, strconv.Itoa(int(p.command.StopSignal)), strconv.Itoa(cmd.Process.Pid))
	exited := make(chan struct{})
	p.pid, p.exited = cmd.Process.Pid, exited
	go func() {
		_ = cmd.Wait()
		p.status = cmd.ProcessState.ExitCode()
		dismiss()
		close(exited)
	}()
	if p.command.Ready != nil {
		p.await(t)
	}
}

// Stop ends the server and its process group, and waits for it.
func (p *Process) Stop() {
	if p.exited == nil {
		return
	}
	for _, signal := range []syscall.Signal{p.command.StopSignal, syscall.SIGKILL} {
		select {
		case <-p.exited:
			return
		default:
			_ = syscall.Kill(-p.pid, signal)
		}
		select {
		case <-p.exited:
		case <-time.After(stopTimeout):
		}
	}
}

// Signal sends a signal to the server, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(p.pid, signal)
	}
}

// PID identifies the server's current process.
func (p *Process) PID() int { return p.pid }

// Exited is closed when the server has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode waits for the server to end. It is -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.status
}

// Output returns all that the server has printed.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.logFile())
	return string(output)
}

func (p *Process) logFile() string { return filepath.Join(p.home, "output.log") }

func (p *Process) await(t testing.TB) {
	t.Helper()
	deadline := time.After(startTimeout)
	for {
		ctx, cancel := context.WithTimeout(t.Context(), probeTimeout)
		err := p.command.Ready(ctx)
		cancel()
		if err == nil {
			return
		}
		select {
		case <-time.After(probePause):
			continue
		case <-p.exited:
		case <-deadline:
		}
		output := p.Output()
		t.Fatalf("%s did not become ready: %v\n%s", p.command.Path, err, output[max(len(output)-logTail, 0):])
	}
}

func (c Command) prepare(t testing.TB, home string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(context.Background(), c.Path, c.Args...)
	cmd.Dir = cmp.Or(c.Dir, home)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, c.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if c.Unprivileged {
		cmd.SysProcAttr.Credential = nobody(t)
	}
	return cmd
}

// nobody returns nil unless the tests run as root.
func nobody(t testing.TB) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("nobody")
	require.NoError(t, err)
	uid, err := strconv.ParseUint(account.Uid, 10, 32)
	require.NoError(t, err)
	gid, err := strconv.ParseUint(account.Gid, 10, 32)
	require.NoError(t, err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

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
