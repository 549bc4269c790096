// Command testreport runs go test with its own arguments, and prints what plain
// go test prints, followed by the tests that were skipped and why. With
// LOCKSTEP_TEST_ALL=1 a skipped test is a failure.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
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

// event is a line of go test -json.
type event struct{ Action, Package, Test, Output string }

// logLine matches what t.Log and t.Skip print.
var logLine = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: (.*)$`)

// report prints each package's verdict and the output of failed tests as they
// come, and the skipped tests at the end.
func report(events io.Reader, out io.Writer) (skipped int, err error) {
	var passed, failed int
	unfinished := map[string]map[string][]string{} // Output, by package and test.
	skips := map[string][]string{}                 // Tests, by reason.
	for decoder := json.NewDecoder(events); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, fmt.Errorf("read the output of go test: %w", err)
		}
		tests := unfinished[e.Package]
		switch {
		case e.Action == "start":
			unfinished[e.Package] = map[string][]string{}
		case e.Test == "" && e.Action == "fail":
			// A panic or a timeout leaves tests without a verdict.
			for _, test := range slices.Sorted(maps.Keys(tests)) {
				fmt.Fprint(out, strings.Join(tests[test], ""))
			}
		case e.Test == "":
			if e.Output != "PASS\n" && !strings.HasSuffix(e.Output, "[no test files]\n") {
				fmt.Fprint(out, e.Output)
			}
		case e.Action == "output" && !strings.HasPrefix(e.Output, "=== "):
			tests[e.Test] = append(tests[e.Test], e.Output)
		case e.Action == "pass":
			passed++
			delete(tests, e.Test)
		case e.Action == "fail":
			failed++
			fmt.Fprint(out, strings.Join(tests[e.Test], ""))
			delete(tests, e.Test)
		case e.Action == "skip":
			skipped++
			reason := skipReason(strings.Join(tests[e.Test], ""))
			skips[reason] = append(skips[reason], path.Base(e.Package)+"."+e.Test)
			delete(tests, e.Test)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(skips)) {
		fmt.Fprintf(out, "\nSkipped: %s\n  %s\n", reason, strings.Join(skips[reason], "\n  "))
	}
	fmt.Fprintf(out, "\n%d passed, %d failed, %d skipped\n", passed, failed, skipped)
	return skipped, nil
}

func skipReason(output string) string {
	lines := logLine.FindAllStringSubmatch(output, -1)
	if len(lines) == 0 {
		return "no reason given"
	}
	return lines[len(lines)-1][1]
}
