package password_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

func (n *node) loginHash() string {
	n.t.Helper()
	r, err := txn.Run(n.t.Context(), n.DB, func(tx *txn.Tx) (record.Record, error) { return record.Get(tx, user) })
	require.NoError(n.t, err)
	return r.LoginHash()
}

func TestALoginReplacesAnImportedOrUnsaltedHash(t *testing.T) {
	bcrypted := func(text string) string {
		made, err := bcrypt.GenerateFromPassword([]byte(text), bcrypt.MinCost)
		require.NoError(t, err)
		return string(made)
	}
	long := strings.Repeat("ab", 36)
	for name, c := range map[string]struct {
		hash, typed     string
		delta, replaced bool
		// alsoWorks is another spelling that must still log in afterwards.
		alsoWorks string
	}{
		"an import":               {hash: bcrypted("secret"), typed: "secret", replaced: true},
		"an unsalted delta":       {hash: sha("secret"), typed: "secret", delta: true, replaced: true},
		"a salted delta":          {hash: bcrypted("secret"), typed: "secret", delta: true},
		"71 bytes of bcrypt":      {hash: bcrypted(long[:71]), typed: long[:71], replaced: true},
		"72 bytes of bcrypt":      {hash: bcrypted(long), typed: long, alsoWorks: long + "the owner's tail"},
		"a typo in bcrypt's tail": {hash: "{CRYPT}" + bcrypted(long), typed: long + "typo", alsoWorks: long + "the owner's tail"},
		"a match in NFKC":         {hash: sha("office"), typed: "o\ufb03ce", replaced: true, alsoWorks: "office"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.Hasher = hash.New()
			var err error
			if c.delta {
				_, err = n.Receive(t.Context(), wire.Source{Name: "till", Users: []string{"*"}}, "message", wire.Delta{
					UserID: user, OldHash: new(""), NewHash: c.hash, Timestamp: time.Now().Unix(), Operator: "user",
				})
			} else {
				_, err = n.Import(t.Context(), fixture.Caller, wire.ImportPasswordRequest{UserID: user, Hash: c.hash})
			}
			require.NoError(t, err)
			before := n.status()
			wantCode(t, n.login("wrong"), problem.Mismatch)
			require.Equal(t, c.hash, n.loginHash())

			wantCode(t, n.login(c.typed), "")
			require.Equal(t, c.replaced, strings.HasPrefix(n.loginHash(), "$argon2id$"))
			require.Equal(t, before, n.status())
			wantCode(t, n.login(c.typed), "")
			if c.alsoWorks != "" {
				wantCode(t, n.login(c.alsoWorks), "")
			}
			n.reset("a new password")
			wantCode(t, n.login(c.typed), problem.Mismatch)
		})
	}
}

func TestARehashDoesNotUndoAChangeThatOverlapsIt(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		_, err := n.Import(t.Context(), fixture.Caller, wire.ImportPasswordRequest{UserID: user, Hash: sha("secret")})
		require.NoError(t, err)
		n.hasher.duringCheck.Store(new(func() { n.reset("a new password") }))
		wantCode(t, n.login("secret"), problem.Mismatch)
		wantCode(t, n.login("a new password"), "")
	})
}
