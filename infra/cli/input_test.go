package cli_test

import (
	"bufio"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/signing"
)

func utf16(bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	return encoded
}

// savedForms are the ways in which editors and shells save a text.
func savedForms(text string) []string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	return []string{text, strings.TrimSuffix(text, "\n"), text + "\n \n", "\ufeff" + windows, utf16(unicode.UseBOM, windows), strings.ReplaceAll(text, "\n", "\r")}
}

func TestSecretsAreNotTakenFromArguments(t *testing.T) {
	s, name := newShell(t), harness.Name("name")
	for _, command := range []string{
		"password reset NAME hunter2hunter2", "password reset NAME --password=hunter2hunter2", "password verify NAME hunter2",
		"token verify NAME 123456", "authenticator import NAME JBSWY3DPEHPK3PXP", "task list --api-key=key",
		"source put NAME --users=* --secret=whsec_",
	} {
		s.input("correct horse").exits(2, strings.Fields(strings.ReplaceAll(command, "NAME", name))...).lacks("hunter2", "123456", "JBSWY3DPEHPK3PXP")
	}
	address := strings.Replace(harness.NewReceiver(t).URL, "http://", "postgres://me:hunter2@", 1)
	s.input("secret").exits(2, "target", "put", name, address, "--accounts=*").says("must hold no password").lacks("hunter2")
	s.exits(1, "password", "status", name).says("not_found")
}

func TestASecretFileHoweverItIsSaved(t *testing.T) {
	s, user := newShell(t), harness.Name("user")
	const password = " pass wörd "
	s.input(password).ok("password", "reset", user)
	s.input(strings.TrimSpace(password)).exits(1, "password", "verify", user)
	keys := savedForms(s.server.Key + "\n")
	for i, saved := range savedForms(password + "\n" + password + "\n") {
		s.with("LOCKSTEP_API_KEY=").exits(1, "password", "change", user, "--if-version=9",
			"--secret-file", s.file("secrets", saved), "--api-key-file", s.file("key", keys[i])).says("version_conflict")
	}
	for _, saved := range savedForms(password + "\n") {
		s.input(saved).ok("password", "verify", user)
	}
}

// On Windows, echo whsec_… > file leaves a space at the end.
func TestASigningSecretMayBePadded(t *testing.T) {
	s, name, receiver := newShell(t), harness.Name("name"), harness.NewReceiver(t)
	s = s.input(receiver.Secret + " \r\n")
	s.ok("source", "put", name, "--users=*", "--secret-file=-")
	s.ok("target", "put", name, receiver.URL)
	s.ok("target", "check", name)
}

func TestUnusableSecretsAreNotSent(t *testing.T) {
	s := newShell(t)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.URL) }))
	defer server.Close()
	s = s.with("LOCKSTEP_URL=" + server.URL)
	for content, cause := range map[string]string{
		"":                                    "nothing was given",
		"\r\n":                                "nothing was given",
		"hunter2\nhunter2\n":                  "has 2 lines, and must have 1",
		"hunter2 caf\xe9":                     "not UTF-8",
		utf16(unicode.IgnoreBOM, "hunter2"):   "not UTF-8",
		strings.Repeat("hunter2", (64<<10)/6): "over 64 KiB",
	} {
		s.input(content).exits(2, "password", "reset", "alice").says(cause).lacks("hunter2")
		s.exits(2, "task", "list", "--api-key-file", s.file("web.key", content)).says("web.key: ", cause).lacks("hunter2")
	}
	s.input("\nnew password\n").exits(2, "password", "change", "alice").says("Old password: nothing was given")
	s.exits(2, "target", "put", "hook", server.URL).says("add --keep-secret")
}

func TestACAFileHoweverItIsSaved(t *testing.T) {
	s, name := newShell(t), harness.Name("target")
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	put := func(status int, content string) result {
		return s.input(signing.NewSecret()).exits(status, "target", "put", name, server.URL, "--ca-file", s.file("ca.pem", content))
	}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for _, saved := range savedForms(certificate) {
		put(0, saved)
		s.ok("target", "check", name).says("tls yes")
	}
	put(2, string(server.Certificate().Raw)).says("ca.pem", "takes PEM certificates")
	put(2, certificate+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY"}))).says("holds a private key")
	put(2, "").says("no PEM certificate")
	s.exits(2, "target", "put", name, server.URL, "--keep-secret", "--ca-file=.").says("is a directory")
}

// typed runs a command on a terminal, and types an entry at each prompt. It
// returns the status and all that the terminal has shown.
func (s shell) typed(args []string, entries ...string) (int, result) {
	s.Helper()
	screen, terminal, err := pty.Open()
	require.NoError(s, err)
	defer screen.Close()
	defer terminal.Close()
	echoing, err := term.GetState(int(terminal.Fd()))
	require.NoError(s, err)
	echoes := func() bool {
		now, err := term.GetState(int(terminal.Fd()))
		return err == nil && reflect.DeepEqual(now, echoing)
	}
	cmd := s.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	require.NoError(s, cmd.Start())

	var shown strings.Builder
	lines := bufio.NewReader(io.TeeReader(screen, &shown))
	for _, entry := range entries {
		_, err := lines.ReadString(':')
		require.NoError(s, err)
		harness.Eventually(s, "the echo is off", func() bool { return !echoes() })
		if entry == interrupt {
			require.NoError(s, cmd.Process.Signal(os.Interrupt))
		} else {
			_, err = io.WriteString(screen, entry+"\n")
			require.NoError(s, err)
		}
	}
	_ = cmd.Wait() // The status is returned.
	if !echoes() {
		s.Error("the echo was left off")
	}
	terminal.Close()
	_, _ = io.Copy(io.Discard, lines) // A closed terminal ends in an error.
	return cmd.ProcessState.ExitCode(), result{t: s.T, stdout: shown.String()}
}

const interrupt = "^C"

func TestAPromptShowsNoPassword(t *testing.T) {
	s, user := newShell(t), harness.Name("user")
	for _, test := range []struct {
		entries []string
		status  int
		says    string
	}{
		{[]string{"hunter2 first", "hunter2 first"}, 0, "COMMITTED"},
		{[]string{"hunter2 second", "hunter2 typo"}, 2, "the two entries differ"},
		{[]string{interrupt}, 3, "interrupt"},
	} {
		status, shown := s.typed([]string{"password", "reset", user}, test.entries...)
		if shown.says("New password:", test.says).lacks("hunter2"); status != test.status {
			t.Errorf("%q: got status %d, want %d", test.entries, status, test.status)
		}
	}
	s.input("hunter2 first").ok("password", "verify", user)
}
