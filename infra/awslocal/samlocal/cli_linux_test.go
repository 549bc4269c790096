package samlocal

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/lockstep/lockstep/infra/awslocal"
)

// journalVariable names the file in which the stand-in for SAM notes what happens to it.
const journalVariable = "SAMLOCAL_TEST_JOURNAL"

// TestMain lets the test binary play both `make sam-local` and the SAM CLI.
func TestMain(m *testing.M) {
	switch journal := os.Getenv(journalVariable); {
	case journal == "":
		m.Run()
	case len(os.Args) == 1:
		ctx, stop := awslocal.UntilSignal()
		defer stop()
		_ = Command(ctx, os.Args[0], "start-api", "3000", "template.yaml").Run()
	default:
		playSAM(journal)
	}
}

// playSAM cleans up after a signal, unless another one comes meanwhile.
func playSAM(journal string) {
	file, err := os.Create(journal)
	if err != nil {
		panic(err)
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	fmt.Fprint(file, "serving, ")
	select {
	case first := <-signals:
		fmt.Fprintf(file, "%s, ", first)
	case <-time.After(time.Minute):
		return
	}
	select {
	case second := <-signals:
		fmt.Fprintf(file, "%s.", second)
	case <-time.After(500 * time.Millisecond):
		fmt.Fprint(file, "cleaned up.")
	}
}

func TestSAMIsSignalledOnceAndCleansUp(t *testing.T) {
	const ctrlC = "\x03"
	type session struct {
		terminal *os.File
		parent   *os.Process
		await    func(text string) string
	}
	for name, c := range map[string]struct {
		end  func(session) error
		want string
	}{
		"Ctrl-C, and again during the clean-up": {func(s session) error {
			_, _ = s.terminal.WriteString(ctrlC)
			s.await("interrupt")
			_, _ = s.terminal.WriteString(ctrlC) // This fails if both have ended by now.
			return nil
		}, "serving, interrupt, cleaned up."},
		"the terminal closes":  {func(s session) error { return s.terminal.Close() }, "serving, interrupt, cleaned up."},
		"SIGTERM":              {func(s session) error { return s.parent.Signal(syscall.SIGTERM) }, "serving, interrupt, cleaned up."},
		"the parent is killed": {func(s session) error { return s.parent.Kill() }, "serving, terminated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			self, err := os.Executable()
			if err != nil {
				t.Fatal(err)
			}
			journal := filepath.Join(t.TempDir(), "journal")
			parent := exec.CommandContext(ctx, self)
			parent.Env = append(os.Environ(), journalVariable+"="+journal)
			terminal, err := pty.Start(parent)
			if err != nil {
				t.Fatal(err)
			}
			defer terminal.Close()
			defer func() { _ = parent.Wait() }()

			await := func(text string) string {
				for ; ; time.Sleep(10 * time.Millisecond) {
					noted, _ := os.ReadFile(journal)
					if strings.Contains(string(noted), text) {
						return string(noted)
					}
					if ctx.Err() != nil {
						t.Fatalf("SAM noted %q, and never %q", noted, text)
					}
				}
			}
			await("serving")
			if err := c.end(session{terminal, parent.Process, await}); err != nil {
				t.Fatal(err)
			}
			if got := await("."); !strings.HasPrefix(got, c.want) {
				t.Errorf("SAM noted %q, want %q", got, c.want)
			}
		})
	}
}
