package account_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/authenticator"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue/memory"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/token"
)

const (
	ann         = "ann@example.org"
	oldPassword = "correct horse"
)

// withCredentials gives ann one credential of each kind, and returns a wrong guess at each.
func withCredentials(w fixture.World) map[string]func() error {
	tokens, devices := token.Service{DB: w.DB}, authenticator.Service{DB: w.DB}
	passwords := fixture.Passwords(w.DB, hash.New(), memory.New(), metrics.Discard{})
	_, err := tokens.Refresh(w.Context(), w.Caller, wire.RefreshRequest{Subject: ann})
	require.NoError(w, err)
	_, err = devices.Import(w.Context(), w.Caller, wire.ImportAuthenticatorRequest{Subject: ann, Secret: new("JBSWY3DPEHPK3PXP")})
	require.NoError(w, err)
	_, err = passwords.Receive(w.Context(), wire.Source{Name: "till", Users: []string{"*"}}, "message", wire.Delta{
		UserID: ann, OldHash: new(""), NewHash: fmt.Sprintf("sha256:%064d", 0), Timestamp: 1, Operator: "user",
	})
	require.NoError(w, err)
	_, err = passwords.Reset(w.Context(), fixture.Keyed("reset"), wire.ResetRequest{UserID: ann, NewPassword: oldPassword})
	require.NoError(w, err)
	return map[string]func() error{
		"token": func() error {
			_, err := tokens.Verify(w.Context(), w.Caller, wire.VerifyTokenRequest{Subject: ann, Value: "wrong"})
			return err
		},
		"authenticator": func() error {
			_, err := devices.Verify(w.Context(), w.Caller, wire.VerifyAuthenticatorRequest{Subject: ann, Value: "wrong"})
			return err
		},
		"password": func() error {
			_, err := passwords.Verify(w.Context(), w.Caller, wire.VerifyPasswordRequest{UserID: ann, Password: "wrong"})
			return err
		},
	}
}

func TestAnUnlockClearsOneCountOnce(t *testing.T) {
	w := fixture.NewWorld(t)
	guesses, left := withCredentials(w), map[string]int{"token": 5, "authenticator": 5, "password": 5}
	guessAtEach := func() {
		for kind, guess := range guesses {
			left[kind]--
			require.Equal(t, left[kind], *w.Expect(guess(), problem.Mismatch).AttemptsLeft, kind)
		}
	}
	unlock := func(kind, key string) {
		_, err := account.Service{DB: w.DB}.Unlock(t.Context(), fixture.Keyed(key+kind), wire.UnlockRequest{Kind: kind, Subject: ann})
		require.NoError(t, err)
	}
	for range 2 { // The first round has nothing to clear, and the second is a repeat.
		for kind := range guesses {
			unlock(kind, "early ")
		}
		guessAtEach()
	}
	for _, kind := range []string{"token", "authenticator", "password"} {
		unlock(kind, "")
		left[kind] = 5
		guessAtEach()
	}
}

func TestABadUnlockNamesItsField(t *testing.T) {
	w := fixture.NewWorld(t)
	for _, c := range []struct {
		field   string
		request wire.UnlockRequest
	}{
		{"kind", wire.UnlockRequest{Kind: "door", Subject: ann}},
		{"subject", wire.UnlockRequest{Kind: "authenticator"}},
		{"purpose", wire.UnlockRequest{Kind: "token", Subject: ann, Purpose: new("")}},
		{"purpose", wire.UnlockRequest{Kind: "authenticator", Subject: ann, Purpose: new("x")}},
		{"purpose", wire.UnlockRequest{Kind: "password", Subject: ann, Purpose: new("x")}},
	} {
		_, err := account.Service{DB: w.DB}.Unlock(t.Context(), w.Caller, c.request)
		detail := w.Expect(err, problem.InvalidRequest).Detail
		require.True(t, strings.HasPrefix(detail, c.field+" "), detail)
	}
}

func TestEachRecordObeysItsKindsEraseRule(t *testing.T) {
	w := fixture.NewWorld(t)
	withCredentials(w)
	seen := map[string]bool{}
	require.NoError(t, w.Store.Scan(t.Context(), store.Key{}, func(record store.Record) error {
		k, err := kind.Of(record.Key)
		require.NoError(t, err)
		seen[k.Partition("")] = true
		item, err := w.DB.Open(record)
		switch k.Erase() {
		case kind.ByAccountID:
			require.True(t, record.Key.Partition == k.Partition(store.Digest(ann)) || record.Key.Sort == store.Digest(ann), record.Key)
		case kind.ByExpiry:
			require.NotZero(t, record.Schedule.PurgeAt, record.Key)
		case kind.Nameless:
			require.NotContains(t, string(item.Body), ann, record.Key)
		}
		return err
	}))
	for _, k := range kind.All() {
		require.True(t, seen[k.Partition("")] || k.Erase() == kind.Nameless, "no record of %s was tried", k.Partition("*"))
	}
}
