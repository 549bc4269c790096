package converge

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// runPage runs the shell blocks of a page in one script, on free ports and with these pairs of old and
// new text. It returns what they printed, and leaves the nodes running until the test ends.
func runPage(t *testing.T, page string, replacements ...string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", page))
	require.NoError(t, err)
	script, folder := "set -eo pipefail; trap 'kill $(jobs -p)' EXIT\n", testenv.Dir(t)
	for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		script += block[1]
	}
	script = strings.NewReplacer(append(replacements,
		"make build", "", "bin/lockstep", harness.Binary(t),
		":8081", fmt.Sprint(":", testenv.FreePort(t)), ":8082", fmt.Sprint(":", testenv.FreePort(t)),
	)...).Replace(script)
	return testenv.Start(t, testenv.Command{
		Path: "bash", Args: []string{"-c", script + "touch done; wait"}, Dir: folder,
		Ready: func(context.Context) error {
			_, err := os.Stat(filepath.Join(folder, "done"))
			return err
		},
	}).Output()
}

// Only the addresses and the directory's account differ from the page.
func TestThePairInTheManualWorksAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "OpenLDAP")
	d := startDirectory(t)
	d.create(t, "alice")
	runPage(t, "pair.md",
		"ldap://127.0.0.1:389", d.URL(), "cn=lockstep,", "cn=admin,", "ou=people,", "", "connection secret", testenv.LDAPRootPassword,
		"a target check site-b    # fails", "a target check site-b && exit 1 #",
		" && b target check site-a", "; b target check site-a",
	)
	harness.Eventually(t, "alice's password is in the directory", func() bool { return d.login(t, "alice", "a long walk home") })
}

// The page's curl succeeds whatever the answer, so here it also prints the status.
func TestTheTerminalInTheManualWorksAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "bash and curl")
	printed := runPage(t, "terminals.md", "curl -sS ", `curl -sS -w "$1 was %{http_code}" `)
	require.Contains(t, printed, "verify was 200")
	require.Contains(t, printed, "change was 202")
}

// onPort moves a quick start's server from the default port, for curl and the commands alike.
func onPort(t *testing.T) []string {
	address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	return []string{"make build", "export LOCKSTEP_LISTEN=" + address + " LOCKSTEP_URL=http://" + address, "127.0.0.1:8080", address}
}

func TestTheBackendQuickStartWorksAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "bash, curl and jq")
	printed := runPage(t, "quickstart-backend.md", append(onPort(t), "%{http_code}", "status %{http_code}")...)
	var statuses []string
	for _, match := range regexp.MustCompile(`status (\d+)`).FindAllStringSubmatch(printed, -1) {
		statuses = append(statuses, match[1])
	}
	require.Equal(t, "200 200 422 202 422 200 200 200 200 202 422 200", strings.Join(statuses, " "), printed)
}

// Only the addresses and the directory's accounts differ from the page.
func TestTheOperatorQuickStartWorksAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "OpenLDAP")
	d := startDirectory(t)
	d.create(t, "alice")
	runPage(t, "quickstart-operator.md", append(onPort(t),
		"ldap://127.0.0.1:389", d.URL(), "cn=lockstep,", "cn=admin,", "ou=people,", "", "connection secret", testenv.LDAPRootPassword,
		" -W ", " -w "+testenv.LDAPRootPassword+" ", "her old password", initial,
	)...)
	wantLogin(t, d, "alice", "a long walk home", initial)
}
