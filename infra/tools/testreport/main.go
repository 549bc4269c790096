// Command testreport runs go test with its own arguments, and prints what plain
// go test prints, followed by the tests that were skipped and why. With
// LOCKSTEP_TEST_ALL=1 a skipped test is a failure.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	cmd := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	skipped, err := report(events, os.Stdout)
	if err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("go test: %w", err)
	}
	if skipped > 0 && os.Getenv("LOCKSTEP_TEST_ALL") == "1" {
		return errors.New("a full run may skip nothing")
	}
	return nil
}
