package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/lockstep/lockstep/shared/client"
)

// Remote is the flags of every command that calls a deployment. The API key
// itself is no flag, because other users of a machine can read arguments.
type Remote struct {
	URL        string `default:"http://127.0.0.1:8080" placeholder:"URL" help:"The deployment (default: ${default})."`
	APIKeyFile string `name:"api-key-file" predictor:"file" placeholder:"FILE" help:"A file with the API key, in place of LOCKSTEP_API_KEY."`
	JSON       bool   `help:"Print the answer, or the refusal, as JSON."`
}

// BeforeApply is called by kong, which would turn each byte that is not UTF-8
// into U+FFFD, and so make two users' names one.
func (Remote) BeforeApply(k *kong.Context) error {
	for i, arg := range k.Args {
		if !utf8.ValidString(arg) {
			return fmt.Errorf("argument %d is not UTF-8", i+1)
		}
	}
	for _, flag := range k.Flags() {
		for _, name := range flag.Envs {
			if !utf8.ValidString(os.Getenv(name)) {
				return fmt.Errorf("%s is not UTF-8", name)
			}
		}
	}
	return nil
}

// session is a command's API client and its output.
type session struct {
	*client.Client
	output
}

// ProvideOutput is called by kong for a command whose Run takes an output.
func (r *Remote) ProvideOutput(k *kong.Context) (output, error) {
	return output{stdout: k.Stdout, stderr: k.Stderr, json: r.JSON}, nil
}

// ProvideSession is called by kong for a command whose Run takes a session.
func (r *Remote) ProvideSession(out output) (session, error) {
	c, err := r.connect()
	return session{c, out}, err
}

func (r *Remote) connect() (*client.Client, error) {
	// A mistyped URL comes first, or it would show as a missing local key.
	if _, err := client.New(r.URL, ""); err != nil {
		return nil, usage("%w", err)
	}
	key, err := r.apiKey()
	if err != nil {
		return nil, err
	}
	c, err := client.New(r.URL, key)
	if err != nil {
		return nil, usage("%w", err)
	}
	return c, nil
}

func (r *Remote) apiKey() (string, error) {
	if r.APIKeyFile != "" {
		return fromFile(r.APIKeyFile, oneSecret)
	}
	if key := os.Getenv("LOCKSTEP_API_KEY"); key != "" {
		return key, nil
	}
	// The local server's key is never sent to another machine.
	local := filepath.Join(cmp.Or(os.Getenv("LOCKSTEP_DATA"), ".lockstep"), "admin.key")
	if _, err := os.Stat(local); err == nil && isLoopback(r.URL) {
		return fromFile(local, oneSecret)
	}
	return "", usage("no API key: set LOCKSTEP_API_KEY, name a file with --api-key-file, or run this in the folder where `lockstep serve` runs")
}

func oneSecret(file io.Reader) (string, error) {
	lines, err := secretLines(file, []string{"API key"})
	if err != nil {
		return "", err
	}
	return lines[0], nil
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return ip.IsLoopback() || u.Hostname() == "localhost"
}
