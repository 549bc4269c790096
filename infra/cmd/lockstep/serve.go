package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/infra/server/logbuffer"
)

type serveCommand struct {
	server.Config
	LogLevel slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error; the audit lines are info (default: ${default})."`
}

// ballastBytes spaces out the garbage collections of a heap that is otherwise so small
// that they would take a tenth of the time. The ballast is never touched, so it
// is not resident. A higher GOGC would multiply argon2's memory too.
const ballastBytes = 16 << 20

// stopTimeout keeps a slow reader of the log from taking a stop past the documented 35 s.
const stopTimeout = 34 * time.Second

func (c serveCommand) Run(ctx context.Context) error {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	// A closed or stalled pipe on the output must not stop or block the server.
	signal.Ignore(syscall.SIGPIPE)
	stdout := logbuffer.New(os.Stdout, func(uint64) {})
	stderr := logbuffer.New(os.Stderr, func(lines uint64) { slog.Error("log lines were lost", "lines", lines) })
	log := slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: c.LogLevel}))
	slog.SetDefault(log) // For the AWS SDK, and whatever uses package log.
	c.LostLogLines = stderr.Lost

	flushing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, giveUp) })
	defer func() {
		if !stderr.Close(flushing) {
			_ = os.Stderr.Close() // Or printing the command's error would hang.
		}
		stdout.Close(flushing)
	}()

	node, err := server.Start(ctx, c.Config, log)
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, firstCall, node.URL, shellWord(c.AdminKeyFile()))
	return node.Wait()
}

// firstCall names the key's file, so that no key reaches a terminal or a log.
const firstCall = `Lockstep is serving on %[1]s, with its console at %[1]s/console
Issue a one-time code from another terminal:

  curl %[1]s/v1/tokens/refresh -H "Authorization: Bearer $(cat %[2]s)" -d '{"subject": "alice"}'

`

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
