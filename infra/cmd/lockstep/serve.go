package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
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

// A small heap is collected so often that it costs a tenth of the time, and a higher GOGC would multiply
// argon2's memory too. With these, a collection waits for 45 MiB of garbage, plus 70% of what is live.
const (
	ballastBytes = 64 << 20 // Never touched, so not resident.
	gcPercent    = 70
)

// stopTimeout keeps a slow reader of the log from taking a stop past the documented 35 s.
const stopTimeout = 34 * time.Second

func (c serveCommand) Run(ctx context.Context) error {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" { // The ballast would count against an operator's limit.
		defer runtime.KeepAlive(make([]byte, ballastBytes))
		debug.SetGCPercent(gcPercent)
	}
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
