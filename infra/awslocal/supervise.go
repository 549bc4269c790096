package awslocal

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Supervise keeps the terminal's signals from a command, so that Ctrl-C reaches
// it once, through its Cancel. On Linux it also ends if this process is killed.
func Supervise(cmd *exec.Cmd) { cmd.SysProcAttr = supervised() }

// UntilSignal returns a context that ends on Ctrl-C, SIGTERM or the loss of the
// terminal, none of which a supervised command sees for itself.
func UntilSignal() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(context.Background(), signals...)
}
