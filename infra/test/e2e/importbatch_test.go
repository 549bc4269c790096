package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func importBatch(c harness.Client, users ...wire.ImportPasswordRequest) harness.Reply {
	return c.Post("/v1/passwords/import-batch", wire.ImportPasswordsRequest{Users: users})
}

func newImports(prefix string, count int) (users []wire.ImportPasswordRequest) {
	for i := range count {
		users = append(users, wire.ImportPasswordRequest{UserID: fmt.Sprint(prefix, "-", i), Hash: ssha(firstPassword)})
	}
	return users
}

func codesOf(t *testing.T, reply harness.Reply) (codes []problem.Code) {
	t.Helper()
	for _, result := range harness.OK[wire.PasswordsImported](t, reply).Results {
		require.Equal(t, result.Code == "", result.Version > 0, reply)
		codes = append(codes, result.Code)
	}
	return codes
}

func TestEachUserOfABatchHasAResultAndAnAuditLine(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		node, users := d.Nodes[0], newImports(harness.Name("zoë"), 9)
		users[1].Hash = "hunter2"
		users[2].Targets = []string{"nowhere"}
		changeAccount(t, d.Client, "disable", users[3].UserID)
		changeAccount(t, d.Client, "erase", users[4].UserID)
		resetPassword(t, d.Client, users[5].UserID, "a newer password")
		users[6] = wire.ImportPasswordRequest{UserID: strings.Replace(users[0].UserID, "ë", "e\u0308", 1), Hash: ssha("a later row")}
		users[7].UserID = ""
		want := []problem.Code{"", problem.InvalidRequest, problem.InvalidRequest, problem.Disabled, problem.InvalidState, problem.Exists, problem.Exists, problem.InvalidRequest, ""}

		reply := importBatch(node.Client, users...)
		require.Equal(t, want, codesOf(t, reply))
		require.NoError(t, documentOf(t, d.Client).validate(t, "POST /v1/passwords/import-batch", "responses/200", reply.Body))
		passwordLogin(d.Client, users[0].UserID, firstPassword).Want(t, harness.Success)
		passwordLogin(d.Client, users[8].UserID, firstPassword).Want(t, harness.Success)
		passwordLogin(d.Client, users[5].UserID, "a newer password").Want(t, harness.Success)
		d.Post("/v1/passwords/status", wire.UserRequest{UserID: users[2].UserID}).Want(t, problem.NotFound)

		lines := importLines(t, node, reply, len(users)+1)
		for i, user := range users {
			require.Equal(t, importLine{user.UserID, string(cmp.Or(want[i], "ok")), "admin"}, lines[i])
		}
		for _, text := range []string{string(reply.Body), node.Log()} {
			require.NotContains(t, text, "hunter2")
			require.NotContains(t, text, strings.TrimPrefix(users[0].Hash, "{SSHA}"))
		}
	})
}

type importLine struct {
	About   string `json:"about"`
	Outcome string `json:"outcome"`
	Key     string `json:"key"`
}

// importLines waits for the call's own audit line, which is the last, and requires count in all.
func importLines(t *testing.T, node *harness.Node, reply harness.Reply, count int) (lines []importLine) {
	t.Helper()
	harness.Eventually(t, "the log has the call's line", func() (done bool) {
		lines = nil
		for text := range strings.Lines(node.Log()) {
			var line importLine
			if strings.Contains(text, `"msg":"audit","requestId":"`+reply.Header.Get("X-Request-Id")) && json.Unmarshal([]byte(text), &line) == nil {
				lines, done = append(lines, line), strings.Contains(text, `"ms":`)
			}
		}
		return done
	})
	require.Len(t, lines, count)
	return lines
}

func TestABatchThatIsTooLongImportsNobodyAndLogsOneLine(t *testing.T) {
	t.Parallel()
	node, users := harness.Shared(t, harness.SQLite).Nodes[0], newImports(harness.Name("user"), wire.MaxImportBatch+1)
	importLines(t, node, importBatch(node.Client, users...).Want(t, problem.InvalidRequest), 1)
	node.Post("/v1/passwords/status", wire.UserRequest{UserID: users[0].UserID}).Want(t, problem.NotFound)
}

// A target that needs the password puts each user in the list of those out of sync too, so this commit is the largest.
func TestAFullBatchIsReplayedUntilOneOfItsUsersIsErased(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		prefix := harness.Name("user")
		users, target := newImports(prefix, wire.MaxImportBatch), harness.NewReceiver(t).Target()
		for i := range users {
			users[i].Hash = sha256Hash(firstPassword)
		}
		target.Everyone, target.Accounts, target.HashFormat = true, []string{prefix + "*"}, "bcrypt"
		outOfSync := "&outOfSync=true&target=" + d.AddTarget(t, target)
		keyed := d.With("Idempotency-Key", prefix)

		first := importBatch(keyed, users...)
		require.Equal(t, make([]problem.Code, len(users)), codesOf(t, first))
		listed, _ := listAccounts(t, d.Client, outOfSync)
		require.Len(t, listed, len(users))
		again := importBatch(keyed, users...)
		require.True(t, again.Replayed())
		require.Equal(t, first.Body, again.Body)
		require.Equal(t, slices.Repeat([]problem.Code{problem.Exists}, len(users)), codesOf(t, importBatch(d.Client, users...)))

		other := slices.Clone(users)
		other[9].Hash = sha256Hash("another password")
		importBatch(keyed, other...).Want(t, problem.IdempotencyKeyReused)
		changeAccount(t, d.Client, "erase", users[9].UserID)
		harness.Eventually(t, "the account is erased", func() bool {
			return d.Post("/v1/accounts/status", wire.UserRequest{UserID: users[9].UserID}).Outcome() == problem.NotFound
		})
		importBatch(keyed, users...).Want(t, problem.InvalidState)
	})
}

func TestBatchesThatOverlapImportEachUserOnce(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		users := newImports(harness.Name("user"), 2*wire.MaxImportBatch)
		outcomes := map[problem.Code]int{}
		for _, reply := range harness.Burst(5, func(i int) harness.Reply {
			batch := slices.Clone(users[4*i:][:wire.MaxImportBatch])
			if i%2 == 1 {
				slices.Reverse(batch)
			}
			return importBatch(d.Client, batch...)
		}) {
			for _, code := range codesOf(t, reply) {
				outcomes[code]++
			}
		}
		require.Equal(t, map[problem.Code]int{"": 32, problem.Exists: 48}, outcomes)
	})
}
