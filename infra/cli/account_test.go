package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pquerna/otp/hotp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/client"
)

// on points the shell at a server of the test's own.
func (s shell) on(node *harness.Node) shell {
	return s.with("LOCKSTEP_URL="+node.URL, "LOCKSTEP_API_KEY="+node.Key)
}

// imported makes a user whose password is "correct horse", without the cost of a slow hash.
func (s shell) imported(flags ...string) string {
	s.Helper()
	user := harness.Name("user")
	s.input(user + ":" + ssha).ok(append([]string{"import", "passwords", "-"}, flags...)...)
	return user
}

// watched puts a proxy before the server, which shows each request to see first.
func (s shell) watched(see func(*http.Request)) shell {
	server, err := url.Parse(s.server.Nodes[0].URL)
	require.NoError(s, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		see(r)
		httputil.NewSingleHostReverseProxy(server).ServeHTTP(w, r)
	}))
	s.Cleanup(proxy.Close)
	return s.with("LOCKSTEP_URL=" + proxy.URL)
}

func TestDisablingAndEnablingAnAccount(t *testing.T) {
	const secret = "JBSWY3DPEHPK3PXP"
	s := newShell(t)
	target, receiver := s.webhook()
	user := s.imported("--targets", target)
	s.input("otpauth://hotp/a?counter=0&secret="+secret).ok("authenticator", "import", user)
	code, err := hotp.GenerateCode(secret, 0)
	require.NoError(t, err)
	token := s.ok("token", "refresh", user, "--kind=rotating").stdout
	s.ok("account", "status", user).says("State: active", "Password version: 1", "Targets: "+target, "Locks: none")
	s.ok("account", "enable", user, "--wait").says("was not disabled").lacks("reset")

	desk := s.with("LOCKSTEP_API_KEY=" + s.server.NewKey(t, client.ScopeReset).Key)
	desk.ok("account", "disable", user, "--operator=hr", "--wait").says("Disabled "+user, target+" COMMITTED").lacks("no password")
	desk.ok("account", "status", user).says("State: disabled")
	s.ok("account", "list", "--state=disabled").says(user + " disabled 2 " + target)
	s.ok("account", "list", "--state=active").lacks(user)
	s.input(code).exits(1, "authenticator", "verify", user).says("revoked")
	s.input("another horse").exits(1, "password", "reset", user).says("disabled")

	enabled := decode[client.AccountChanged](desk.ok("account", "enable", user, "--wait", "--json").says("needs a reset"))
	require.Equal(t, client.AccountActive, enabled.State)
	require.Equal(t, client.Committed, enabled.Task.Status)
	s.input(code).ok("authenticator", "verify", user)
	s.input(token).exits(1, "token", "verify", user).says("revoked")
	s.ok("password", "status", user).says("ACTION", enabled.Task.TaskID+" enable", " disable ", "hr", "- import")

	receiver.Always(http.StatusBadRequest)
	s.exits(1, "account", "disable", user, "--wait").says("failed: rejected")
	s.ok("account", "status", user).says("State: disabled")
}

func TestAMistypedIDIsNamedAsSuch(t *testing.T) {
	s, typo := newShell(t), harness.Name("usr")
	s.exits(1, "account", "status", typo).says("nothing is held")
	s.ok("account", "enable", typo, "--wait").says("Nothing was held").lacks("Enabled")
	s.ok("unlock", "password", typo).says("Nothing to unlock").lacks("Cleared")
	s.ok("account", "disable", typo, "--wait").says("has no password", "mistyped", "State: disabled").lacks("Task")
	s.ok("account", "status", typo).says("Password: none")
	s.ok("account", "enable", typo, "--wait").says("has no password", "State: active").lacks("reset")
	s.ok("account", "erase", typo, "--wait").says("has no password", "State: erased")
	s.ok("account", "erase", typo, "--wait").says("Nothing is held", "State: erased")
}

func TestAnAccountShowsItsLocks(t *testing.T) {
	s, user := newShell(t), harness.Name("user")
	s.ok("token", "refresh", user, "--purpose=pay", "--max-attempts=1")
	s.input("0").exits(1, "token", "verify", user, "--purpose=pay")
	locks := decode[client.AccountStatus](s.ok("account", "status", user, "--json")).Locks
	require.Len(t, locks, 1)
	s.ok("account", "status", user).says("token pay " + locks[0].Until.UTC().Format(time.RFC3339))

	s.ok("unlock", "token", user).says("Nothing to unlock", "purpose default")
	require.True(t, decode[client.Unlocked](s.ok("unlock", "token", user, "--purpose=pay", "--json")).Unlocked)
	s.ok("account", "status", user).says("Locks: none")
}

func TestAnEraseAsksAtATerminal(t *testing.T) {
	s := newShell(t)
	user := s.imported("--no-targets")
	s.with("LOCKSTEP_YES=true").answers(1, "", "account", "erase", user).says(user+" for good? [y/N]", "nothing was changed")
	s.ok("account", "status", user).says("State: active")
	s.answers(0, "y", "account", "erase", user, "--wait").says("State: erased").lacks("no password", "Task")
	s.exits(1, "account", "status", user).says("not_found")
	s.answers(0, "n", "account", "erase", s.imported("--no-targets"), "--yes").says("State: erased").lacks("[y/N]")
}

func TestWaitingForAnEraseEndsWhenTheAccountIsGone(t *testing.T) {
	s := newShell(t)
	target, receiver := s.webhook()
	user := s.imported("--targets", target)
	erased := decode[client.AccountChanged](s.ok("account", "erase", user, "--wait", "--json"))
	s.server.Post("/v1/accounts/status", client.UserRequest{UserID: user}).Want(t, client.NotFound)
	require.Equal(t, client.AccountErased, erased.State)
	require.Len(t, receiver.Messages(), 1)
}

func TestAFailedEraseSaysWhatToDo(t *testing.T) {
	s := newShell(t)
	target, receiver := s.webhook()
	user := s.imported("--targets", target)
	receiver.Always(http.StatusBadRequest)
	r := s.exits(1, "account", "erase", user, "--wait", "--json")
	task := decode[client.AccountChanged](r).Task.TaskID
	r.says("not erased", "lockstep task retry "+task, "leaves the account disabled")
	s.ok("account", "list", "--state=erasing").says(user + " erasing")
	s.exits(1, "account", "enable", user).says("invalid_state")
	s.exits(1, "account", "disable", user, "--wait").says("is being erased", "lockstep task retry "+task)

	receiver.Always(http.StatusOK)
	s.ok("task", "retry", task)
	s.ok("account", "erase", user, "--wait").says("State: erased")
	s.exits(1, "account", "status", user).says("not_found")
}

func TestAFailedDisableAndACancelledEraseSayWhatIsLeft(t *testing.T) {
	s := newShell(t)
	target, receiver := s.webhook()
	receiver.Always(http.StatusForbidden)
	user := s.imported("--targets", target)
	s.exits(1, "account", "disable", user, "--wait").says("may still work on "+target, "task retry")
	erase := harness.OK[client.AccountChanged](t, s.server.Post("/v1/accounts/erase", client.DisableRequest{UserID: user}))
	s.ok("task", "cancel", erase.Task.TaskID).says("stops the erase of " + user)
}

func TestAWaitFollowsWhatBecomesOfAnErase(t *testing.T) {
	// meanwhile runs an erase whose target answers only after act, which is called as the wait begins.
	meanwhile := func(s shell, status int, act func(user, taskPath string) harness.Reply) (string, result) {
		target, receiver := s.webhook()
		user, acted := s.imported("--targets", target), make(chan struct{})
		receiver.Answer(func(m harness.Message) int {
			select {
			case <-acted:
			case <-m.Gone:
			}
			return http.StatusOK
		})
		var once sync.Once
		return user, s.watched(func(r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/v1/tasks/") {
				once.Do(func() {
					defer close(acted)
					if reply := act(user, r.URL.Path); reply.Outcome() != harness.Success {
						s.Errorf("got %s", reply)
					}
				})
			}
		}).exits(status, "account", "erase", user, "--wait")
	}
	t.Run("cancelled", func(t *testing.T) {
		s := newShell(t)
		user, r := meanwhile(s, 1, func(_, taskPath string) harness.Reply { return s.server.Post(taskPath+"/cancel", struct{}{}) })
		r.says("was cancelled", "stays disabled").lacks("task retry")
		s.ok("account", "status", user).says("State: disabled")
	})
	t.Run("superseded", func(t *testing.T) {
		s := newShell(t)
		user, r := meanwhile(s, 0, func(user, _ string) harness.Reply {
			return s.server.Post("/v1/passwords/disable", client.DisableRequest{UserID: user})
		})
		r.says("State: erased")
		s.exits(1, "account", "status", user).says("not_found")
	})
}

func TestAListFollowsItsCursorsPastEmptyPages(t *testing.T) {
	s := newShell(t)
	s = s.against(harness.Deploy(t, harness.SQLite))
	users := []string{"ann", "bob", "cy", "di"}
	s.input(strings.Join(users, ":"+ssha+"\n")+":"+ssha).ok("import", "passwords", "-")
	onePerPage := s.watched(func(r *http.Request) {
		query := r.URL.Query()
		query.Set("limit", "1")
		r.URL.RawQuery = query.Encode()
	})
	listed := func(flags ...string) (ids []string) {
		for _, account := range decode[client.AccountList](onePerPage.ok(append([]string{"account", "list", "--json"}, flags...)...)).Accounts {
			ids = append(ids, account.UserID)
		}
		return ids
	}
	// Whatever the server's order, some round has an empty page before an active account.
	for i, user := range users {
		s.ok("account", "disable", user)
		require.Equal(t, users[:i+1], listed("--state=disabled"))
		require.True(t, slices.Equal(users[i+1:], listed("--state=active")), "after disabling %s", user)
	}
	require.Equal(t, users, listed())
}

func TestImportingAgainNamesTheUsersOfRelease1(t *testing.T) {
	const users = 230 // More than a page.
	s, old := newShell(t), harness.Launch(t, harness.Config{Binary: harness.Release1(t)}).Await(t)
	var rows strings.Builder
	for i := range users {
		fmt.Fprintf(&rows, "user-%d:%s\n", i, ssha)
	}
	file := s.file("htpasswd", rows.String())
	then := s.on(old)
	then.binary = old.Binary
	then.ok("import", "passwords", file)
	then.ok("password", "delete", "user-0")
	s.on(old).exits(3, "import", "passwords", file, "--name-only").says("upgrade it")
	old.Stop(t)

	s = s.on(harness.Launch(t, harness.Config{Data: old.Data}).Await(t))
	list := func() client.AccountList { return decode[client.AccountList](s.ok("account", "list", "--json")) }
	harness.Eventually(t, "the old users are counted", func() bool { return list().Unnamed == users-1 })
	s.ok("account", "list").says("Left out 229 users", "--name-only").lacks("user-")
	receiver := harness.NewReceiver(t)
	s.input(receiver.Secret).ok("target", "put", "hook", receiver.URL)
	s.eventuallySays("Left out 229 users", "target", "list")
	s.ok("target", "show", "hook").says("Left out 229 users")
	s.ok("target", "scan", "hook", "--wait").says("Left out 229 users")
	table := s.ok("account", "list", "--out-of-sync", "--csv")
	require.Equal(t, csvHeader, table.stdout)
	require.Contains(t, table.stderr, "Left out 229 users")
	s.exits(1, "import", "passwords", file, "--name-only").says("0 imported, 229 already there", "creates none", "has the ID of 229 users")
	require.Len(t, list().Accounts, users-1)
	s.ok("account", "list").says("user-229 active 1").lacks("Left out")
}

func TestAnOldFileBringsNoLeaverBack(t *testing.T) {
	for kind, row := range map[string]string{"passwords": "%s:" + ssha + "\n", "authenticators": "otpauth://totp/%s?secret=JBSWY3DPEHPK3PXP\n"} {
		t.Run(kind, func(t *testing.T) {
			s, disabled, erased := newShell(t), harness.Name("user"), harness.Name("user")
			rows := fmt.Sprintf(row+row+row, disabled, erased, harness.Name("user"))
			s.ok("import", kind, s.file("old", rows)).says("3 imported")
			s.ok("account", "disable", disabled)
			s.ok("account", "erase", erased, "--wait")

			s.exits(1, "import", kind, s.file("old", rows+fmt.Sprintf(row, harness.Name("user")))).says(
				"old:1: the account is disabled", "old:2: the account was erased", "1 imported, 1 already there, 2 bad")
			s.ok("account", "status", disabled).says("State: disabled")
			s.exits(1, "account", "status", erased).says("not_found")
		})
	}
}

func TestRecoveringAPassword(t *testing.T) {
	s := newShell(t)
	target, _ := s.webhook()
	user := s.imported("--targets", target)
	session := s.ok("token", "refresh", user, "--kind=rotating").stdout
	link := s.ok("token", "refresh", user, "--purpose=forgot", "--kind=link", "--context=mail").stdout
	command := []string{"password", "recover", user, "--purpose=forgot", "--context=mail", "--to=a@example.org", "--wait"}

	s.input(link).exits(2, command...).says("Code or link, New password")
	s.input(link+"password").exits(1, command...).says("password_policy")
	s.input(link+"another horse").exits(1, append(command, "--if-version=7")...).says("version_conflict")
	s.input(link+"another horse").ok(command...).says(target+" COMMITTED").lacks(strings.TrimSpace(link), "another horse", "Created")
	s.input(link+"a third horse").exits(1, command...)
	s.input("another horse").ok("password", "verify", user)
	s.input(session).exits(1, "token", "verify", user).says("revoked")
	s.ok("password", "status", user).says(" recover ")

	newcomer := harness.Name("user")
	s = s.input(s.ok("token", "refresh", newcomer, "--purpose=join").stdout + "another horse")
	s.exits(1, "password", "recover", newcomer, "--purpose=join").says("not_found")
	s.ok("password", "recover", newcomer, "--purpose=join", "--if-version=0").says("Created user " + newcomer)
}

func TestListingAndRevokingSessions(t *testing.T) {
	s := newShell(t)
	user := s.imported("--no-targets")
	signIn := func(status int, purpose string, flags ...string) result {
		return s.exits(status, append([]string{"token", "refresh", user, "--kind=rotating", "--purpose", purpose}, flags...)...)
	}
	laptop := decode[client.Token](signIn(0, "laptop", "--label=Zoë's\u202e", "--ttl=240h", "--max-lifetime=1h", "--password-version=1", "--json"))
	require.WithinDuration(t, time.Now().Add(time.Hour), laptop.ExpiresAt, 10*time.Minute)
	signIn(1, "stale", "--password-version=2").says("version_conflict")
	for _, purpose := range []string{"phone", "tablet", "tv"} {
		signIn(0, purpose)
	}
	s.ok("token", "list", user).says(`laptop rotating Zoë's\u202e 1`, "phone rotating - 1").lacks(laptop.Value, "\u202e", "stale")

	s.ok("token", "revoke", user, "--all", "--except=laptop,tv").says("Revoked 2 live tokens", "every purpose but laptop, tv")
	require.Equal(t, 1, decode[client.Revocation](s.ok("token", "revoke", user, "--purpose=tv", "--json")).Revoked)
	s.ok("token", "revoke", user, "--purpose=tv").says("Revoked 0 live tokens")
	s.ok("token", "list", user).says("laptop").lacks("phone")
	s.input("another horse").ok("password", "reset", user)
	s.ok("token", "list", user, "--json").says(`"tokens": []`)
}

func TestAVariableAllowsCommonPasswords(t *testing.T) {
	s := newShell(t).input("password")
	s.exits(1, "password", "reset", harness.Name("user")).says("password_policy")
	lenient := harness.Launch(t, harness.Config{Env: []string{"LOCKSTEP_ALLOW_COMMON_PASSWORDS=true"}}).Await(t)
	s.on(lenient).ok("password", "reset", "alice").says("Created user alice")
	s.ok("serve", "--help").says("$LOCKSTEP_ALLOW_COMMON_PASSWORDS")
}
