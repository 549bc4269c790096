package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/lockstep/lockstep/shared/platform/textfile"
)

var errEmpty = errors.New("nothing was given")

// Secrets is the flag of a command that reads a password, a code or a secret.
type Secrets struct {
	SecretFile string `predictor:"file" placeholder:"FILE" help:"Read secrets from this file, one a line, not from a prompt or standard input."`
}

// prompts reports whether read will prompt at a terminal.
func (s Secrets) prompts() bool { return s.fromStdin() && atTerminal() }

func (s Secrets) fromStdin() bool { return s.SecretFile == "" || s.SecretFile == "-" }

// read returns one secret for each name.
func (s Secrets) read(ctx context.Context, names ...string) ([]string, error) {
	lines := func(file io.Reader) ([]string, error) { return secretLines(file, names) }
	switch {
	case s.prompts():
		return prompt(ctx, names)
	case s.fromStdin():
		return interruptible(ctx, func() ([]string, error) { return lines(os.Stdin) })
	}
	return fromFile(s.SecretFile, lines)
}

func (s Secrets) readOne(ctx context.Context, name string) (string, error) {
	secrets, err := s.read(ctx, name)
	if err != nil {
		return "", err
	}
	return secrets[0], nil
}

// readNew is like read, but a prompt asks for the last secret twice, since it has no echo.
func (s Secrets) readNew(ctx context.Context, names ...string) ([]string, error) {
	secrets, err := s.read(ctx, names...)
	if err != nil || !s.prompts() {
		return secrets, err
	}
	again, err := s.readOne(ctx, "Once more")
	if err == nil && again != secrets[len(secrets)-1] {
		err = usage("the two entries differ")
	}
	return secrets, err
}

// secretLines removes line ends and surplus blank lines, and no more: a space may be part of a password.
func secretLines(file io.Reader, names []string) ([]string, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if len(lines) > len(names) {
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	if len(lines) != len(names) {
		return nil, usage("the input has %s, and must have %d: %s", count(len(lines), "line"), len(names), strings.Join(names, ", "))
	}
	return lines, refuseEmpty(lines, names)
}

// refuseEmpty rejects an empty secret, which is what a failed command in a pipe leaves.
func refuseEmpty(secrets, names []string) error {
	if i := slices.Index(secrets, ""); i >= 0 {
		return usage("%s: %w", names[i], errEmpty)
	}
	return nil
}

func prompt(ctx context.Context, names []string) ([]string, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	defer term.Restore(terminal, state) //nolint:errcheck // An interrupt must not leave the echo off.
	var secrets []string
	for _, name := range names {
		fmt.Fprintf(os.Stderr, "%s: ", name)
		secret, err := interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(terminal) })
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, string(secret))
	}
	return secrets, refuseEmpty(secrets, names)
}

// interruptible abandons a blocked read when ctx ends. The process exits soon after.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var none, value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// maxTextBytes is the API's limit on a whole request.
const maxTextBytes = 64 << 10

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads a small text file, and converts its line ends to LF.
func readText(file io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxTextBytes+1))
	text := string(raw)
	switch {
	case err != nil:
		return "", usage("%w", err)
	case len(text) > maxTextBytes:
		return "", usage("the input is over 64 KiB")
	case !utf8.ValidString(text), strings.Contains(text, "\x00"): // UTF-16 without its mark passes for UTF-8.
		return "", usage("the input is not UTF-8 text")
	}
	return lineEnds.Replace(text), nil
}

func fromFile[T any](path string, read func(io.Reader) (T, error)) (T, error) {
	var none T
	file, err := os.Open(path)
	if err != nil {
		return none, usage("%w", err)
	}
	defer file.Close()
	content, err := read(file)
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}

// Confirmation is the flag of a command that asks before it acts.
type Confirmation struct {
	Yes bool `help:"Go ahead without asking."`
}

// asks reports whether to prompt: at a terminal, unless --yes was given.
func (c Confirmation) asks() bool { return !c.Yes && atTerminal() }

// confirm returns an error if the operator was asked and did not say yes.
func (c Confirmation) confirm(ctx context.Context, out output, question string) error {
	if !c.asks() {
		return nil
	}
	yes, err := out.ask(ctx, question)
	if err == nil && !yes {
		return refusal("not confirmed, so nothing was changed")
	}
	return err
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// ask prompts for a yes or no. Anything but y or yes means no.
func (o output) ask(ctx context.Context, question string) (bool, error) {
	fmt.Fprintf(o.stderr, "%s [y/N]: ", Printable(question))
	line, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(o.stderr)
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		return false, err
	}
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes", nil
}
