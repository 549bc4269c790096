package e2e

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/go-ldap/ldap/v3"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// These tests run release 1's binary beside this one, as an upgrade does.

func startRelease1(t *testing.T, config harness.Config) *harness.Node {
	t.Helper()
	config.Binary = harness.Release1(t)
	return harness.Launch(t, config).Await(t)
}

// inBothOrders gives a scenario each release in each role.
func inBothOrders(t *testing.T, old, current *harness.Node, scenario func(t *testing.T, first, second *harness.Node)) {
	t.Run("release 1 first", func(t *testing.T) { scenario(t, old, current) })
	t.Run("this release first", func(t *testing.T) { scenario(t, current, old) })
}

func TestAPairWithRelease1(t *testing.T) {
	t.Parallel()
	inBothOrders(t, startRelease1(t, harness.Config{}), harness.Start(t), func(t *testing.T, a, b *harness.Node) {
		user := harness.Name("user")
		pairUp(t, a, b, user)
		change := func(on *harness.Node, password string) {
			t.Helper()
			wantTask(t, on.Client, resetPassword(t, on.Client, user, password), "COMMITTED")
			passwordLogin(a.Client, user, password).Want(t, harness.Success)
			passwordLogin(b.Client, user, password).Want(t, harness.Success)
		}
		change(a, "password A")
		change(b, "password B")
		change(a, "password A")

		// A change without targets makes them diverge.
		peers := passwordStatus(t, b.Client, user).Targets
		b.Post("/v1/passwords/reset", wire.ResetRequest{UserID: user, NewPassword: "only on b", Targets: []string{}}).Want(t, harness.Success)
		task := wantTask(t, a.Client, resetPassword(t, a.Client, user, "only on a"), "conflict")
		wantTask(t, a.Client, retryTask(t, a.Client, task, true), "COMMITTED")
		passwordLogin(b.Client, user, "only on a").Want(t, harness.Success)
		wantTask(t, b.Client, resetPassword(t, b.Client, user, "joined again", peers...), "COMMITTED")
		passwordLogin(a.Client, user, "joined again").Want(t, harness.Success)
	})
}

func TestSideBySideWithRelease1OnOnePostgreSQL(t *testing.T) {
	t.Parallel()
	old := startRelease1(t, harness.Config{Flags: []string{"--store", testenv.Postgres(t), harness.QuickRetries}})
	current := harness.Launch(t, harness.Config{Data: old.Data, Flags: old.Flags}).Await(t)
	mailbox := harness.NewMailbox(t)
	current.AddSender(t, mailbox.Sender(wire.ChannelEmail))
	sendTo := func(address string) wire.VerifyTokenRequest {
		current.With("Idempotency-Key", address).Post("/v1/tokens/send", wire.SendRequest{To: address, Subject: new("ann")}).Want(t, harness.Success)
		messages := mailbox.Messages()
		return wire.VerifyTokenRequest{Subject: "ann", Value: messages[len(messages)-1].Outgoing(t).Value}
	}
	sent := sendTo("ann@example.com")
	old.Restart(t) // Release 1 still starts on a store and a folder that this release has used.
	old.Post("/v1/tokens/verify", sent).Want(t, harness.Success)
	current.Post("/v1/tokens/verify", sent).Want(t, problem.Used)

	// When release 1 counts a guess it drops where the code went, which must not let the code recover a password.
	sent = sendTo("mallory@example.com")
	old.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "ann", Value: "wrong"}).Want(t, problem.Mismatch)
	current.Post("/v1/passwords/recover", wire.RecoverRequest{
		UserID: "ann", Purpose: wire.DefaultPurpose, Value: sent.Value, To: new("ann@example.com"), NewPassword: firstPassword, IfVersion: new(int64(0)),
	}).Want(t, problem.Mismatch)
	require.Empty(t, harness.OK[wire.TokenVerified](t, current.Post("/v1/tokens/verify", sent)).To)

	both := harness.NewClient(old.Key, old.URL, current.URL)

	inBothOrders(t, old, current, func(t *testing.T, first, second *harness.Node) {
		user := harness.Name("user")
		verify := func(c harness.Client, purpose, value string) harness.Reply {
			return c.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: user, Purpose: &purpose, Value: value})
		}
		issue := func(c harness.Client, purpose string, kind wire.TokenKind) string {
			return harness.OK[wire.Token](t, c.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: user, Purpose: &purpose, Kind: &kind})).Value
		}

		code := issue(first.Client, "login", wire.KindCode)
		if got := harness.Tally(harness.Burst(20, func(int) harness.Reply { return verify(both, "login", code) })); got[harness.Success] != 1 {
			t.Errorf("20 verifies of one code: %v", got)
		}
		session := issue(first.Client, "session", wire.KindRotating)
		verify(second.Client, "session", session).Want(t, harness.Success)
		second.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: user, All: true}).Want(t, harness.Success)
		verify(first.Client, "session", session).Want(t, problem.Revoked)
		session = issue(first.Client, "session", wire.KindRotating)
		for _, node := range []*harness.Node{second, first, second} { // Release 1 drops the token's stamp.
			rotate := wire.VerifyTokenRequest{Subject: user, Purpose: new("session"), Value: session, Rotate: true}
			session = harness.OK[wire.TokenVerified](t, node.Post("/v1/tokens/verify", rotate)).Next.Value
		}

		receiver := harness.NewReceiver(t)
		receiver.Always(http.StatusBadRequest)
		request := wire.ResetRequest{UserID: user, NewPassword: "password 1", Targets: []string{first.AddTarget(t, receiver.Target())}}
		key := harness.Name("key")
		changed := harness.OK[wire.Changed](t, first.With("Idempotency-Key", key).Post("/v1/passwords/reset", request))
		if again := second.With("Idempotency-Key", key).Post("/v1/passwords/reset", request).Want(t, harness.Success); !again.Replayed() {
			t.Errorf("the other node did not replay the reset: %s", again)
		}
		failed := wantTask(t, second.Client, changed.Task, "rejected")
		receiver.Always(http.StatusOK)
		wantTask(t, first.Client, retryTask(t, second.Client, failed, false), "COMMITTED")
		for i := 2; i <= 5; i++ {
			wantTask(t, both, resetPassword(t, []*harness.Node{first, second}[i%2].Client, user, fmt.Sprint("password ", i)), "COMMITTED")
		}
		var versions []int64
		for _, message := range receiver.Messages() {
			versions = append(versions, message.Delta.Version)
		}
		if !slices.Equal(versions, []int64{1, 1, 2, 3, 4, 5}) {
			t.Errorf("the receiver was sent the versions %v", versions)
		}

		for range 5 {
			passwordLogin(both, user, "a wrong guess").Want(t, problem.Mismatch)
		}
		passwordLogin(first.Client, user, "password 5").Want(t, problem.Locked)
		second.Post("/v1/unlock", wire.UnlockRequest{Subject: user, Kind: "password"}).Want(t, harness.Success)
		passwordLogin(first.Client, user, "password 5").Want(t, harness.Success)

		// Release 1 doesn't read an account's state, so a disable must reach the records that it does read.
		session = issue(current.Client, "session", wire.KindRotating)
		changeAccount(t, current.Client, "disable", user)
		verify(old.Client, "session", session).Want(t, problem.Revoked)
		passwordLogin(old.Client, user, "password 5").Want(t, problem.Mismatch)
		resetPassword(t, old.Client, user, "password 6")
		passwordLogin(current.Client, user, "password 6").Want(t, problem.Mismatch)
		session = issue(old.Client, "session", wire.KindRotating)
		changeAccount(t, current.Client, "enable", user)
		verify(old.Client, "session", session).Want(t, problem.Revoked)
		verify(current.Client, "session", session).Want(t, problem.Revoked)
		verify(current.Client, "session", issue(old.Client, "session", wire.KindRotating)).Want(t, harness.Success)
	})
}

func TestTheUsersInAFolderOfRelease1CanBeListedDisabledAndErased(t *testing.T) {
	t.Parallel()
	old := startRelease1(t, harness.Config{})
	h, first := newUser(t, old.Client)
	revoke := func(c harness.Client) harness.Reply {
		return c.With("Idempotency-Key", "log out").Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: h.subject, All: true})
	}
	revoke(old.Client).Want(t, harness.Success)
	session := h.issue(t, aSession).Value
	imports := map[string]wire.ImportPasswordRequest{}
	for _, user := range []string{"logs in", "is imported again", "is in a batch", "is disabled", "is erased"} {
		imports[user] = wire.ImportPasswordRequest{UserID: user, Hash: ssha(firstPassword)}
		old.Post("/v1/passwords/import", imports[user]).Want(t, harness.Success)
	}
	old.Stop(t)
	c := harness.Launch(t, harness.Config{Data: old.Data}).Await(t).Client
	h.Client = c
	expect := func(query string, unnamed int, named ...string) {
		t.Helper()
		ids, others := listAccounts(t, c, query)
		require.ElementsMatch(t, named, ids)
		require.Equal(t, unnamed, others)
	}
	expect("", 5, h.subject)
	require.True(t, revoke(c).Want(t, harness.Success).Replayed())
	h.verify(session).Want(t, harness.Success)
	require.Len(t, harness.OK[wire.TokenList](t, c.Post("/v1/tokens/list", wire.ListTokensRequest{Subject: h.subject})).Tokens, 1)

	passwordLogin(c, "logs in", firstPassword).Want(t, harness.Success)
	c.Post("/v1/passwords/import", imports["is imported again"]).Want(t, problem.Exists)
	require.Equal(t, []problem.Code{problem.Exists}, codesOf(t, importBatch(c, imports["is in a batch"])))
	changeAccount(t, c, "disable", "is disabled")
	changeAccount(t, c, "erase", "is erased")
	changeAccount(t, c, "disable", h.subject)
	h.verify(session).Want(t, problem.Revoked)
	expect("&state=disabled", 0, "is disabled", h.subject)
	changeAccount(t, c, "erase", h.subject)
	c.Get("/v1/tasks/"+first.TaskID).Want(t, problem.NotFound)
	expect("", 0, "logs in", "is imported again", "is in a batch", "is disabled")
}

func TestAPasswordSetInTheDirectorySinceTheImportIsAConflict(t *testing.T) {
	t.Parallel()
	directory := testenv.StartOpenLDAP(t, "", "")
	admin := directory.Admin(t)
	require.NoError(t, admin.Add(&ldap.AddRequest{DN: testenv.LDAPSuffix, Attributes: []ldap.Attribute{{Type: "objectClass", Vals: []string{"domain"}}}}))
	dn := func(user string) string { return "uid=" + user + "," + testenv.LDAPSuffix }

	// What each entry holds when its user's first change comes, and how that ends.
	cases := []struct {
		name, holds, want string
	}{{"same", "imported", "COMMITTED"}, {"empty", "", "COMMITTED"}, {"changed", "set by an administrator", "conflict"}}
	importUsers := func(node *harness.Node, prefix string) {
		for _, c := range cases {
			entry := ldap.NewAddRequest(dn(prefix+c.name), nil)
			entry.Attribute("objectClass", []string{"account", "extensibleObject"})
			if c.holds != "" {
				entry.Attribute("userPassword", []string{ssha(c.holds)})
			}
			require.NoError(t, admin.Add(entry))
			node.Post("/v1/passwords/import", wire.ImportPasswordRequest{UserID: prefix + c.name, Hash: ssha("imported")}).Want(t, harness.Success)
		}
	}
	old := startRelease1(t, harness.Config{})
	old.Put("/v1/targets/hq", wire.TargetRequest{Secret: new(testenv.LDAPRootPassword), TargetSettings: wire.TargetSettings{
		Type: wire.TargetLDAP, URL: directory.URL(), Default: true, Accounts: []string{"*"}, BindDN: testenv.LDAPRootDN, DNTemplate: dn("{userId}"),
	}}).Want(t, harness.Success)
	importUsers(old, "before-")
	old.Stop(t)
	current := harness.Launch(t, harness.Config{Data: old.Data}).Await(t)
	importUsers(current, "after-")

	for _, prefix := range []string{"before-", "after-"} {
		for _, c := range cases {
			user, works := prefix+c.name, "a new password"
			wantTask(t, current.Client, resetPassword(t, current.Client, user, works), c.want)
			if c.want == "conflict" {
				works = c.holds
			}
			if err := directory.Admin(t).Bind(dn(user), works); err != nil {
				t.Errorf("%s can't bind with %q: %v", user, works, err)
			}
		}
	}
}

func ssha(password string) string {
	const salt = "saltsalt"
	sum := sha1.Sum([]byte(password + salt))
	return "{SSHA}" + base64.StdEncoding.EncodeToString(append(sum[:], salt...))
}
