package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const envPrefix = "LOCKSTEP"

// A variable reaches every command that a shell runs, long after it was set. So
// outside serve, only the flags that are listed here, or that name their own, read one. List no flag
// that makes a command overwrite, remove, grant or reach more than its arguments say.
var (
	everyCommandsEnvFlags = []string{"url", "api-key-file", "data", "store", "keyring-secret", "json", "wait", "dry-run", "if-version"}

	envFlagsByCommand = map[string][]string{
		"account": {"operator", "state", "out-of-sync", "target", "target-state", "csv"},
		"token": {
			"purpose", "context", "kind", "ttl", "grace", "digits", "max-attempts", "max-refreshes", "secret-file", "label", "max-lifetime", "password-version",
			"sender", "message", "client-key", // Its --subject would give one user's codes to any address.
		},
		"sender":        {"secret-file", "keep-secret", "timeout", "ca-file", "from", "channel", "account-sid", "region"},
		"authenticator": {"type", "issuer", "account", "label", "algorithm", "digits", "period", "counter", "secret-file", "secret-encoding"},
		"password":      {"operator", "secret-file", "purpose", "context", "to"},
		"target": {
			"secret-file", "keep-secret", "timeout", "hash-format", "ca-file", "bind-dn", "dn-template", "start-tls", "account-host", "persist",
			"search-base", "search-filter", "auto-retries", "scan-seconds",
		},
		"terminal": {"secret-file", "poll", "ca-file", "silent"},
		"source":   {"grace"}, // Its --secret-file replaces a secret that would otherwise stay.
		"task":     {"target", "failed", "status", "open", "limit"},
		"unlock":   {"purpose"},
		"import":   {"format", "id-field", "hash-field", "realm", "try", "secret-file", "key-file", "parallel", "secret-encoding", "name-only"},
		"restore":  {"from-keyring", "recover"},
		"lab": {
			"modes", "workers", "ratio", "duration", "repeats", "seed", "pause", "transit", "delay", "grace", "delete-first", "codes",
			"timeline", "report", "scenario", "probes", "trials", "rate",
		},
	}
)

// environment gives flags their variables, which is also what --help shows.
func environment() kong.Option {
	return kong.PostBuild(func(k *kong.Kong) error {
		for _, command := range k.Model.Children {
			allowed := slices.Concat(everyCommandsEnvFlags, envFlagsByCommand[command.Name])
			for _, flag := range flagsUnder(command) {
				if len(flag.Envs) == 0 && (command.Name == "serve" || slices.Contains(allowed, flag.Name)) {
					flag.Envs = []string{envName(flag)}
				}
				flag.Tag.Envs = flag.Envs
			}
		}
		return nil
	})
}

func flagsUnder(command *kong.Node) []*kong.Flag {
	flags := slices.Clone(command.Flags)
	for _, child := range command.Children {
		flags = append(flags, flagsUnder(child)...)
	}
	return flags
}

func envName(flag *kong.Flag) string {
	return envPrefix + "_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// warnOfIgnoredVariables reports each variable that is set for a flag that reads none.
func warnOfIgnoredVariables(command *kong.Context) {
	for _, flag := range command.Flags() {
		given := slices.ContainsFunc(command.Path, func(p *kong.Path) bool { return p.Flag == flag })
		if !given && len(flag.Envs) == 0 && os.Getenv(envName(flag)) != "" {
			fmt.Fprintf(os.Stderr, "lockstep: %s is ignored; --%s is taken from arguments only\n", envName(flag), flag.Name)
		}
	}
}
