package reset_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/account/reset"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/store/sqlstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/token"
)

const (
	oldPassword = "correct horse"
	newPassword = "battery staple"
)

var errNoReply = errors.New("no reply")

// A fault stands between a writer and one commit, which apply performs.
type fault func(apply func() error) error

func lostRequest(func() error) error     { return errNoReply }
func lostReply(apply func() error) error { _ = apply(); return errNoReply }

// node is a deployment whose next commits meet the faults. It notes what it commits and queues.
type node struct {
	store.Store
	tokens    token.Service
	passwords *password.Service

	mu       sync.Mutex
	faults   []fault
	commits  [][]string
	messages int
}

func (n *node) Commit(ctx context.Context, writes ...store.Write) error {
	apply := func() error {
		err := n.Store.Commit(ctx, writes...)
		if err == nil {
			n.noteCommit(writes)
		}
		return err
	}
	n.mu.Lock()
	faults := n.faults
	n.faults = faults[min(1, len(faults)):]
	n.mu.Unlock()
	if len(faults) == 0 {
		return apply()
	}
	return faults[0](apply)
}

func (n *node) noteCommit(writes []store.Write) {
	var kinds []string
	for _, write := range writes {
		if prefix, _, _ := strings.Cut(write.Key.Partition, "#"); !write.CheckOnly {
			kinds = append(kinds, prefix)
		}
	}
	slices.Sort(kinds)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.commits = append(n.commits, slices.Compact(kinds))
}

func (n *node) Send(_ context.Context, messages ...queue.Message) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.messages += len(messages)
	return nil
}

func onEachStore(t *testing.T, test func(t *testing.T, n *node)) {
	sql := func(t *testing.T, s *sqlstore.Store, err error) store.Store {
		require.NoError(t, err)
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	for name, open := range map[string]func(*testing.T) store.Store{
		"sqlite": func(t *testing.T) store.Store {
			s, err := sqlstore.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "lockstep.db"))
			return sql(t, s, err)
		},
		"postgres": func(t *testing.T) store.Store {
			s, err := sqlstore.OpenPostgres(t.Context(), testenv.Postgres(t))
			return sql(t, s, err)
		},
		"dynamodb": func(t *testing.T) store.Store { return dynamo.New(testenv.AWS(t).DynamoDB(), testenv.AWS(t).Table(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := &node{Store: open(t)}
			db := fixture.NewDB(t, n)
			n.tokens, n.passwords = token.Service{DB: db}, fixture.Passwords(db, hash.New(), n, metrics.Discard{})
			_, err := target.Registry{DB: db}.Put(t.Context(), "app", wire.TargetRequest{
				TargetSettings: wire.TargetSettings{Type: wire.TargetWebhook, URL: "http://127.0.0.1/never-called", Default: true},
				Secret:         new(signing.NewSecret()),
			})
			require.NoError(t, err)
			test(t, n)
		})
	}
}

// forgetful returns a new user at version 1, and a value that was issued to them.
func (n *node) forgetful(t *testing.T, kind wire.TokenKind) (user, value string) {
	user = t.Name()
	_, err := n.passwords.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: user, NewPassword: oldPassword})
	require.NoError(t, err)
	issued, err := n.tokens.Refresh(t.Context(), fixture.Admin, wire.RefreshRequest{Subject: user, Kind: &kind})
	require.NoError(t, err)
	n.commits, n.messages = nil, 0
	return user, issued.Value
}

func (n *node) redeem(ctx context.Context, caller apikey.Caller, user, value, text string) (wire.Changed, error) {
	return reset.Service{Passwords: n.passwords}.Recover(ctx, caller, wire.RecoverRequest{UserID: user, Purpose: wire.DefaultPurpose, Value: value, NewPassword: text})
}

// expect checks the password by a login, and then the value by a verify.
func (n *node) expect(t *testing.T, user, text string, version int64, value string, verdict problem.Code) {
	t.Helper()
	login, err := n.passwords.Verify(t.Context(), fixture.Caller, wire.VerifyPasswordRequest{UserID: user, Password: text})
	require.NoError(t, err)
	require.Equal(t, version, login.Version)
	_, err = n.tokens.Verify(t.Context(), fixture.Caller, wire.VerifyTokenRequest{Subject: user, Value: value})
	require.Equal(t, verdict, problem.CodeOf(err))
}

func TestARecoverIsOneCommit(t *testing.T) {
	const always = 4 // The first send and each resend.
	// A second commit only notes that the tokens have been swept.
	both := [][]string{{"acct", "guess", "idem", "pwd", "task", "tok"}, {"acct"}}
	onEachStore(t, func(t *testing.T, n *node) {
		for name, c := range map[string]struct {
			faults   []fault
			first    problem.Code
			commits  [][]string
			messages int
		}{
			"no fault":                    {nil, "", both, 1},
			"a fault before the commit":   {[]fault{lostRequest}, "", both, 1},
			"a fault after the commit":    {[]fault{lostReply}, "", both, 1},
			"an outage before the commit": {slices.Repeat([]fault{lostRequest}, always), problem.Unavailable, nil, 1},
			// The writer never saw this commit succeed, so its message is left to the sweeper.
			"an outage after the commit": {slices.Repeat([]fault{lostReply}, always), problem.Unavailable, both[:1], 0},
		} {
			t.Run(name, func(t *testing.T) {
				user, code := n.forgetful(t, wire.KindCode)
				n.faults = c.faults
				first, err := n.redeem(t.Context(), fixture.Keyed(name), user, code, newPassword)
				require.Equal(t, c.first, problem.CodeOf(err), err)
				require.Empty(t, n.faults)
				require.Equal(t, c.commits, n.commits)

				retry := fixture.Keyed(name)
				again, err := n.redeem(t.Context(), retry, user, code, newPassword)
				require.NoError(t, err)
				require.EqualValues(t, 2, again.Version)
				require.Equal(t, c.commits != nil, retry.Idempotency.Replayed)
				if c.first == "" {
					require.Equal(t, first.Task.TaskID, again.Task.TaskID)
				}
				require.Equal(t, both, n.commits)
				require.Equal(t, c.messages, n.messages)
				n.expect(t, user, newPassword, 2, code, problem.Used)
			})
		}
	})
}

func TestARefusalByOneStepUndoesTheOther(t *testing.T) {
	onEachStore(t, func(t *testing.T, n *node) {
		user, code := n.forgetful(t, wire.KindCode)
		_, err := n.redeem(t.Context(), fixture.Keyed("short"), user, code, "password")
		require.Equal(t, problem.PasswordPolicy, problem.CodeOf(err))
		require.Empty(t, n.commits)

		for range 2 {
			_, err = n.redeem(t.Context(), fixture.Keyed("wrong"), user, "wrong", newPassword)
			refusal, ok := errors.AsType[*problem.Error](err)
			require.True(t, ok && refusal.Code == problem.Mismatch, err)
			require.Equal(t, 4, *refusal.AttemptsLeft)
		}
		require.Equal(t, [][]string{{"idem", "tok"}}, n.commits)
		require.Zero(t, n.messages)
		n.expect(t, user, oldPassword, 1, code, "")
	})
}

func TestThePolicysRefusalDoesNotTellWhoExists(t *testing.T) {
	w := fixture.NewWorld(t)
	passwords := fixture.Passwords(w.DB, hash.New(), &node{}, metrics.Discard{})
	_, err := target.Registry{DB: w.DB}.Put(t.Context(), "app", wire.TargetRequest{
		TargetSettings: wire.TargetSettings{Type: wire.TargetWebhook, URL: "http://127.0.0.1/never-called", Default: true, HashFormat: "bcrypt"},
		Secret:         new(signing.NewSecret()),
	})
	require.NoError(t, err)
	_, err = passwords.Reset(t.Context(), fixture.Caller, wire.ResetRequest{UserID: "known", NewPassword: oldPassword})
	require.NoError(t, err)
	for _, user := range []string{"known", "unknown"} {
		for _, text := range []string{"password", strings.Repeat("too long for bcrypt ", 4)} {
			signUp := wire.RecoverRequest{UserID: user, Purpose: "sign-up", Value: "junk", NewPassword: text, IfVersion: new(int64(0))}
			_, err := reset.Service{Passwords: passwords}.Recover(t.Context(), fixture.Caller, signUp)
			w.Expect(err, problem.PasswordPolicy)
		}
	}
}

func TestARivalForTheCodeStopsThePassword(t *testing.T) {
	onEachStore(t, func(t *testing.T, n *node) {
		user, code := n.forgetful(t, wire.KindCode)
		n.faults = []fault{func(apply func() error) error {
			_, err := n.tokens.Revoke(t.Context(), fixture.Caller, wire.RevokeRequest{Subject: user, All: true})
			require.NoError(t, err)
			return apply()
		}}
		_, err := n.redeem(t.Context(), fixture.Keyed("redeem"), user, code, newPassword)
		require.Equal(t, problem.Revoked, problem.CodeOf(err), err)
		n.expect(t, user, oldPassword, 1, code, problem.Revoked)
	})
}

func TestAValueThatCannotBeSpentSetsNoPassword(t *testing.T) {
	onEachStore(t, func(t *testing.T, n *node) {
		user, session := n.forgetful(t, wire.KindRotating)
		_, err := n.redeem(t.Context(), fixture.Keyed("redeem"), user, session, newPassword)
		require.Equal(t, problem.Mismatch, problem.CodeOf(err), err)
		n.expect(t, user, oldPassword, 1, session, "")
	})
}

// dying is a store whose process dies at a given call: before that call takes effect, or just after.
type dying struct {
	store.Store
	callsLeft int
	after     bool
}

func (d *dying) call(effect func() error) error {
	d.callsLeft--
	if d.callsLeft > 0 {
		return effect()
	}
	if d.callsLeft == 0 && d.after {
		_ = effect()
	}
	return store.ErrInvalid // An error that nothing retries.
}

func (d *dying) Get(ctx context.Context, key store.Key) (r store.Record, err error) {
	err = d.call(func() (err error) { r, err = d.Store.Get(ctx, key); return err })
	return r, err
}

func (d *dying) List(ctx context.Context, span store.Span) (r []store.Record, err error) {
	err = d.call(func() (err error) { r, err = d.Store.List(ctx, span); return err })
	return r, err
}

func (d *dying) Commit(ctx context.Context, writes ...store.Write) error {
	return d.call(func() error { return d.Store.Commit(ctx, writes...) })
}

func TestARecoverKilledAtAnyStepIsAllOrNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, n *node) {
		outcomes := map[bool]int{}
		for step, died := 2, true; died; step++ {
			t.Run(fmt.Sprint(step), func(t *testing.T) {
				user, code := n.forgetful(t, wire.KindCode)
				session := wire.VerifyTokenRequest{Subject: user, Purpose: new("session")}
				issued, err := n.tokens.Refresh(t.Context(), fixture.Caller, wire.RefreshRequest{Subject: user, Purpose: session.Purpose, Kind: new(wire.KindRotating)})
				require.NoError(t, err)
				session.Value = issued.Value
				done := func() bool {
					status, err := n.passwords.Status(t.Context(), fixture.Caller, wire.UserRequest{UserID: user})
					require.NoError(t, err)
					live, err := n.tokens.List(t.Context(), fixture.Caller, wire.ListTokensRequest{Subject: user})
					require.NoError(t, err)
					require.Contains(t, [][]int{{1, 2}, {2, 0}}, []int{int(status.Version), len(live.Tokens)})
					return status.Version == 2
				}

				doomed := &dying{Store: n.Store, callsLeft: step / 2, after: step%2 == 1}
				victim := &node{passwords: fixture.Passwords(&txn.DB{Store: doomed, Keyring: n.tokens.DB.Keyring}, n.passwords.Hasher, n, metrics.Discard{})}
				_, _ = victim.redeem(t.Context(), fixture.Keyed(user), user, code, newPassword)
				died = doomed.callsLeft <= 0
				outcomes[done()]++

				_, err = n.redeem(t.Context(), fixture.Keyed(user), user, code, newPassword)
				require.NoError(t, err)
				require.True(t, done())
				n.expect(t, user, newPassword, 2, code, problem.Used)
				_, err = n.tokens.Verify(t.Context(), fixture.Caller, session)
				require.Equal(t, problem.Revoked, problem.CodeOf(err))
			})
			require.False(t, t.Failed())
		}
		require.Greater(t, min(outcomes[false], outcomes[true]), 2, outcomes)
	})
}
