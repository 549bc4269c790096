package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const firstPassword = "the first password"

var aSession = wire.RefreshRequest{Kind: new(wire.KindRotating)}

func changeAccount(t *testing.T, c harness.Client, action, user string) wire.AccountChanged {
	t.Helper()
	reply := c.Post("/v1/accounts/"+action, wire.DisableRequest{UserID: user})
	require.Equal(t, http.StatusAccepted, reply.Status, reply)
	return harness.OK[wire.AccountChanged](t, reply)
}

func listAccounts(t *testing.T, c harness.Client, query string) (ids []string, unnamed int) {
	t.Helper()
	for cursor := ""; ; {
		page := harness.OK[wire.AccountList](t, c.Get("/v1/accounts?limit=200"+query+cursor))
		for _, account := range page.Accounts {
			ids = append(ids, account.UserID)
		}
		if unnamed, cursor = unnamed+page.Unnamed, "&cursor="+page.Cursor; page.Cursor == "" {
			return ids, unnamed
		}
	}
}

// newUser returns someone who has firstPassword.
func newUser(t *testing.T, c harness.Client, targets ...string) (h tokenHolder, first wire.Task) {
	h = newTokenHolder(c)
	return h, resetPassword(t, c, h.subject, firstPassword, targets...)
}

func recoverPassword(c harness.Client, user, code, password string) harness.Reply {
	return c.Post("/v1/passwords/recover", wire.RecoverRequest{UserID: user, Purpose: wire.DefaultPurpose, Value: code, NewPassword: password})
}

func TestNoValueFromBeforeOrDuringADisableEverVerifiesAgain(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h, _ := newUser(t, d.Client)
		const racers = 100
		var (
			values   [racers][]wire.VerifyTokenRequest
			disabled atomic.Bool
			begun    sync.WaitGroup
			ended    sync.WaitGroup
		)
		begun.Add(racers)
		for i := range racers {
			ended.Go(func() {
				request, hasBegun := aSession, sync.OnceFunc(begun.Done)
				defer hasBegun()
				request.Purpose = new(fmt.Sprint("device ", i))
				for {
					late := disabled.Load()
					var reply harness.Reply
					var next struct {
						wire.Token
						Next wire.Token `json:"next"`
					}
					if held := values[i]; i%2 == 0 || held == nil {
						reply = h.refresh(request)
					} else {
						reply = h.show(wire.VerifyTokenRequest{Purpose: request.Purpose, Value: held[len(held)-1].Value, Rotate: true})
					}
					if reply.Outcome() != harness.Success {
						assert.Equal(t, []problem.Code{problem.Disabled, problem.Revoked}[i%2], reply.Outcome(), reply)
						return
					}
					if !assert.False(t, late, "a call after the disable's answer succeeded") || !assert.NoError(t, json.Unmarshal(reply.Body, &next)) {
						return
					}
					values[i] = append(values[i], wire.VerifyTokenRequest{Purpose: request.Purpose, Value: next.Value + next.Next.Value})
					hasBegun()
				}
			})
		}
		begun.Wait()
		changeAccount(t, d.Client, "disable", h.subject)
		disabled.Store(true)
		ended.Wait()

		changeAccount(t, d.Client, "enable", h.subject)
		harness.Burst(racers, func(i int) (reply harness.Reply) {
			// The last values are the ones that raced. Half of the purposes are in use again.
			if i%4 < 2 {
				assert.Equal(t, harness.Success, h.refresh(wire.RefreshRequest{Kind: aSession.Kind, Purpose: values[i][0].Purpose}).Outcome())
			}
			for _, value := range values[i][max(0, len(values[i])-3):] {
				assert.Equal(t, problem.Revoked, h.show(value).Outcome())
			}
			return reply
		})
	})
}

func TestARefreshRightAfterLoggingOutEverywhereGivesNoGrace(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		for range 5 {
			old := h.issue(t, aSession)
			require.Equal(t, 1, harness.OK[wire.Revocation](t, d.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: h.subject, All: true})).Revoked)
			next := h.issue(t, aSession)
			h.verify(old.Value).Want(t, problem.Revoked)
			h.verify(next.Value).Want(t, harness.Success)
		}
	})
}

func TestOneOfTwentyRecoversWins(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h, _ := newUser(t, d.Client)
		code := h.issue(t, wire.RefreshRequest{}).Value
		replies := harness.Burst(20, func(i int) harness.Reply {
			return recoverPassword(d.Client, h.subject, code, fmt.Sprint("recovered by ", i))
		})
		wantTally(t, replies, harness.Outcomes{harness.Success: 1, problem.Used: 19})
		winner := slices.IndexFunc(replies, func(r harness.Reply) bool { return r.Status == http.StatusAccepted })
		require.EqualValues(t, 2, harness.OK[wire.PasswordVerified](t, passwordLogin(d.Client, h.subject, fmt.Sprint("recovered by ", winner))).Version)
	})
}

func TestARecoverTakesOnlyAGoodPasswordAndATrustedCode(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h, _ := newUser(t, d.Client)
		for range 5 {
			passwordLogin(d.Client, h.subject, "a wrong guess").Want(t, problem.Mismatch)
		}
		issueAs := func(scopes ...wire.Scope) string {
			request := wire.RefreshRequest{Subject: h.subject, Digits: new(10)}
			return harness.OK[wire.Token](t, d.NewKey(t, scopes...).Post("/v1/tokens/refresh", request)).Value
		}
		trusted, untrusted := issueAs(wire.ScopeTokens, wire.ScopeReset), issueAs(wire.ScopeTokens)
		for _, weak := range []string{"short", "password", "12345678", h.subject} {
			recoverPassword(d.Client, h.subject, trusted, weak).Want(t, problem.PasswordPolicy)
			recoverPassword(d.Client, "nobody", trusted, strings.ReplaceAll(weak, h.subject, "qwertyuiop")).Want(t, problem.PasswordPolicy)
		}
		require.Equal(t, 4, *recoverPassword(d.Client, h.subject, untrusted, "a good password").Want(t, problem.Mismatch).Problem.AttemptsLeft)
		require.Equal(t, http.StatusAccepted, recoverPassword(d.Client, h.subject, trusted, "a good password").Status)
		passwordLogin(d.Client, h.subject, "a good password").Want(t, harness.Success)

		stranger := newTokenHolder(d.Client)
		recoverPassword(d.Client, stranger.subject, stranger.issue(t, wire.RefreshRequest{}).Value, "a good password").Want(t, problem.NotFound)
	})
}

func TestALoginThatOverlapsAResetGetsNoSession(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h, _ := newUser(t, d.Client)
		password, session := firstPassword, aSession
		for round := range 6 {
			session.PasswordVersion = new(harness.OK[wire.PasswordVerified](t, passwordLogin(d.Client, h.subject, password)).Version)
			password = fmt.Sprint("the password of round ", round)
			var last string
			replies := harness.Burst(2, func(i int) harness.Reply {
				if i == 0 {
					return d.Post("/v1/passwords/reset", wire.ResetRequest{UserID: h.subject, NewPassword: password})
				}
				for deadline := time.Now().Add(time.Minute); ; {
					var token wire.Token
					if reply := h.refresh(session); reply.Outcome() != harness.Success || json.Unmarshal(reply.Body, &token) != nil || time.Now().After(deadline) {
						return reply
					}
					last = token.Value
				}
			})
			wantTally(t, replies, harness.Outcomes{harness.Success: 1, problem.VersionConflict: 1})
			if last != "" {
				h.verify(last).Want(t, problem.Revoked)
			}
		}
	})
}

func TestAfterAnEraseTheIDAppearsNowhereAndNothingComesBack(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		user, receiver := harness.Name("leaver"), harness.NewReceiver(t)
		imported := wire.ImportPasswordRequest{UserID: user, Hash: ssha(firstPassword), Targets: []string{d.AddTarget(t, receiver.Target())}}
		d.Post("/v1/passwords/import", imported).Want(t, harness.Success)
		source := addSource(t, d.Client, harness.Name("source"), "leaver-*")
		delta := wire.Delta{UserID: user, OldHash: &imported.Hash, NewHash: sha256Hash("from a terminal"), Timestamp: time.Now().Unix(), Operator: "user"}
		d.SendDelta(t, source, "first", delta).Want(t, harness.Success)
		keyed, reset := d.With("Idempotency-Key", harness.Name("key")), wire.ResetRequest{UserID: user, NewPassword: firstPassword}
		old := harness.OK[wire.Changed](t, keyed.Post("/v1/passwords/reset", reset)).Task
		d.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: user, Label: &user}).Want(t, harness.Success)
		d.Post("/v1/authenticators/enroll", wire.EnrollRequest{Subject: user}).Want(t, harness.Success)

		erase := changeAccount(t, d.Client, "erase", user)
		harness.Eventually(t, "the account is erased", func() bool {
			return d.Post("/v1/accounts/status", wire.UserRequest{UserID: user}).Outcome() == problem.NotFound
		})
		require.True(t, slices.ContainsFunc(receiver.Messages(), func(m harness.Message) bool { return m.Delta.Version == erase.Version }))

		for _, reply := range []harness.Reply{
			keyed.Post("/v1/passwords/reset", reset).Want(t, problem.InvalidState),
			d.Post("/v1/passwords/import", imported).Want(t, problem.InvalidState),
			d.SendDelta(t, source, "first", delta).Want(t, problem.InvalidState),
			d.SendDelta(t, source, "second", delta).Want(t, problem.InvalidState),
			d.Get("/v1/tasks/"+old.TaskID).Want(t, problem.NotFound),
			d.Get("/v1/tasks/"+erase.Task.TaskID).Want(t, problem.NotFound),
			d.Get("/v1/tasks?limit=200").Want(t, harness.Success),
			d.Get("/v1/accounts?limit=200").Want(t, harness.Success),
			d.Post("/v1/tokens/list", wire.ListTokensRequest{Subject: user}).Want(t, harness.Success),
			d.Post("/v1/authenticators/list", wire.SubjectRequest{Subject: user}).Want(t, harness.Success),
			d.Post("/v1/passwords/status", wire.UserRequest{UserID: user}).Want(t, problem.NotFound),
			passwordLogin(d.Client, user, firstPassword).Want(t, problem.Mismatch),
			d.Post("/v1/accounts/status", wire.UserRequest{UserID: user}).Want(t, problem.NotFound),
		} {
			require.NotContains(t, string(reply.Body), user)
		}
	})
}

func TestAfterARehashAPairStillKnowsTheImportedHash(t *testing.T) {
	t.Parallel()
	a, b := harness.Start(t), harness.Start(t)
	user := harness.Name("user")
	pairUp(t, a, b, user)
	for _, node := range []*harness.Node{a, b} {
		node.Post("/v1/passwords/import", wire.ImportPasswordRequest{UserID: user, Hash: ssha(firstPassword)}).Want(t, harness.Success)
		require.EqualValues(t, 1, harness.OK[wire.PasswordVerified](t, passwordLogin(node.Client, user, firstPassword)).Version)
	}
	wantTask(t, a.Client, resetPassword(t, a.Client, user, "the second password"), "COMMITTED")
	passwordLogin(b.Client, user, "the second password").Want(t, harness.Success)
	passwordLogin(b.Client, user, firstPassword).Want(t, problem.Mismatch)

	changeAccount(t, b.Client, "disable", user)
	wantTask(t, a.Client, resetPassword(t, a.Client, user, "the third password"), "rejected")
}

func TestBothNodesOfAPairCanDisableAndEraseAnAccount(t *testing.T) {
	t.Parallel()
	a, b := harness.Start(t), harness.Start(t)
	user := harness.Name("user")
	pairUp(t, a, b, user)
	wantTask(t, a.Client, resetPassword(t, a.Client, user, firstPassword), "COMMITTED")
	for _, node := range []*harness.Node{a, b} {
		wantTask(t, node.Client, *changeAccount(t, node.Client, "disable", user).Task, "COMMITTED")
	}
	for _, node := range []*harness.Node{a, b} {
		changeAccount(t, node.Client, "erase", user)
		harness.Eventually(t, "the account is erased", func() bool {
			return node.Post("/v1/accounts/status", wire.UserRequest{UserID: user}).Outcome() == problem.NotFound
		})
	}
}

func TestCommonPasswordsCanBeAllowed(t *testing.T) {
	t.Parallel()
	resetPassword(t, harness.Start(t, "--allow-common-passwords").Client, "ann", "password")
}
