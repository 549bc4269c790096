package cli_test

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
)

// answers is like exits, with a terminal for standard input, on which a line has been typed.
func (s shell) answers(status int, line string, args ...string) result {
	s.Helper()
	keyboard, terminal, err := pty.Open()
	require.NoError(s, err)
	defer keyboard.Close()
	defer terminal.Close()
	_, err = io.WriteString(keyboard, line+"\n")
	require.NoError(s, err)
	return s.run(terminal, status, args...)
}

func TestAResetSaysWhatItMadeOrRemoved(t *testing.T) {
	s, user := newShell(t).input("correct horse"), harness.Name("user")
	kept, _ := s.webhook()
	dropped, _ := s.webhook()
	s.ok("password", "reset", user, "--targets", kept+","+dropped).says("Created user " + user).lacks("Removed")
	s.ok("password", "reset", user).lacks("Created", "Removed")
	s.ok("password", "reset", user, "--targets", kept).says("Removed " + dropped + " from the targets of " + user).lacks("Created")
	s.ok("password", "reset", user, "--no-targets", "--json").says("Removed " + kept + " from")
}

func TestDeletingATargetAsksAtATerminal(t *testing.T) {
	s := newShell(t)
	target, receiver := s.webhook()
	const endOfInput = "\x04"
	for _, line := range []string{"", "no", endOfInput} {
		s.with("LOCKSTEP_YES=true").answers(1, line, "target", "delete", target).says(receiver.URL, "every user's list", "[y/N]", "nothing was changed")
	}
	s.answers(0, "Y", "target", "delete", target).says("Deleted target " + target)
	s.answers(1, "y", "target", "delete", target).says("not_found").lacks("[y/N]")

	target, _ = s.webhook()
	s.answers(0, "n", "target", "delete", target, "--yes").lacks("[y/N]")
	target, receiver = s.webhook()
	s.input("n\n").ok("target", "delete", target).says(receiver.URL, "took it off every user's list").lacks("[y/N]")
	s.exits(1, "target", "show", target).says("not_found")
}

func TestAPutSaysWhatItReplaced(t *testing.T) {
	s, name, receiver := newShell(t), harness.Name("name"), harness.NewReceiver(t)
	s.input(receiver.Secret).ok("target", "put", name, receiver.URL, "--accounts=shop-*", "--timeout=9s").says("Created target " + name)
	s.ok("target", "put", name, receiver.URL, "--keep-secret", "--timeout=9s").says("Replaced target "+name, "Accounts: shop-* -> -").lacks("seconds ->", "secret")
	s.input(receiver.Secret).ok("target", "put", name, receiver.URL, "--timeout=9s").says("the same settings", "secret is the one that you gave")

	redis := strings.Replace(receiver.URL, "http://", "redis://", 1)
	s.ok("target", "put", name, redis, "--keep-secret", "--accounts=shop-*").says("Type: webhook -> redis", "It has no secret")

	s.ok("source", "put", name, "--users=shop-*", "--allow-force").says("Created source " + name)
	s.ok("source", "put", name, "--users=till-*").says("Replaced source "+name, "Users: shop-* -> till-*", "May force: yes -> no")
	s.ok("source", "put", name, "--users=till-*", "--new-secret").says("the same settings", "stops working")
}

func TestARemovalSaysWhatItRemoved(t *testing.T) {
	s, name := newShell(t), harness.Name("name")
	s.ok("source", "put", name, "--users=till-*")
	s.ok("source", "delete", name).says("Deleted source "+name, "till-*")
	s.exits(1, "source", "delete", name).says("not_found").lacks("Deleted")
	s.ok("key", "create", name, "--scopes=tokens")
	s.ok("key", "delete", name).says("Deleted key "+name, "scopes tokens").lacks("No key with")
	s.exits(1, "key", "delete", name).says("not_found").lacks("Deleted")
	s.ok("token", "revoke", name, "--purpose=laptop").says(name, "purpose laptop")
	s.ok("token", "revoke", name, "--all").says(name, "every purpose")
}
