// Command lockstep serves the API, and operates a deployment.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/cli"
)

// root lists the commands. A command's Run method may take a context.Context,
// which ends at the first interrupt, and its error may be a kong.ExitCoder.
type root struct {
	Lab   labCommand   `cmd:"" help:"Expose races by experiment, on a store or a running service."`
	Serve serveCommand `cmd:"" help:"Serve the API, and run the sync worker and the sweeper."`
	cli.Commands
	Keyring  keyringCommand  `cmd:"" help:"Rotate the key that seals the store, or replace a lost admin key."`
	Backup   backupCommand   `cmd:"" help:"Copy a deployment to one sealed file."`
	Restore  restoreCommand  `cmd:"" help:"Fill an empty store from a backup."`
	Unfreeze unfreezeCommand `cmd:"" help:"Let a store take writes again after backup --final."`
	Version  versionCommand  `cmd:"" help:"Print the version."`
}

func main() {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.Background())
	context.AfterFunc(signalled, func() {
		stop() // Before ctx is cancelled, so that a second interrupt always ends the process.
		cancel(context.Cause(signalled))
	})
	os.Exit(run(ctx, os.Args[1:]))
}

func newParser(ctx context.Context) *kong.Kong {
	return kong.Must(&root{},
		kong.Name("lockstep"),
		kong.Description("One-time codes, rotating tokens, authenticators and password sync, without races."),
		environment(),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
}

func run(ctx context.Context, args []string) (exitCode int) {
	parser := newParser(ctx)
	cli.Complete(parser)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		printError(fmt.Errorf("%w (see --help)", redactArgument(err)))
		return cli.ExitUsage
	}
	warnOfIgnoredVariables(command)
	if err := command.Run(); err != nil {
		printError(err)
		return cli.ExitCode(err)
	}
	return 0
}

// redactArgument keeps a password that was typed as an argument out of logs.
// A mistyped command is still named.
func redactArgument(err error) error {
	failure, ok := errors.AsType[*kong.ParseError](err)
	if !ok || !strings.HasPrefix(err.Error(), "unexpected argument") {
		return err
	}
	if command := failure.Context.Selected(); command == nil || len(command.Children) > 0 {
		return err
	}
	return errors.New("too many arguments; a secret comes from a prompt, standard input or a file")
}

// printError prints an error as one line, although drivers' errors may have several.
func printError(err error) {
	fmt.Fprintln(os.Stderr, "lockstep:", cli.Printable(strings.Join(strings.Fields(err.Error()), " ")))
}

type versionCommand struct {
	JSON bool `help:"Print JSON."`
}

// Run prints what Go stamped on the binary: a tag, or else the commit.
func (c versionCommand) Run() error {
	build := struct {
		Version string `json:"version"`
		OS      string `json:"os"`
		Arch    string `json:"arch"`
		Go      string `json:"go"`
	}{"(devel)", runtime.GOOS, runtime.GOARCH, runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(info.Main.Version, build.Version)
	}
	if c.JSON {
		defer fmt.Println()
		return json.MarshalWrite(os.Stdout, build)
	}
	_, err := fmt.Printf("lockstep %s %s/%s %s\n", build.Version, build.OS, build.Arch, build.Go)
	return err
}
