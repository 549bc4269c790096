package e2e

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	_ "modernc.org/sqlite"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// logins is a call for each kind of credential, all of which would succeed.
type logins map[string]any

func prepareLogins(t *testing.T, client harness.Client) logins {
	t.Helper()
	code := harness.OK[wire.Token](t, client.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice", MaxAttempts: new(1)}))
	// The secret and its first code are those of RFC 4226.
	client.Post("/v1/authenticators/import", wire.ImportAuthenticatorRequest{
		Subject: "alice", Type: new(wire.TypeHOTP), Secret: new("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"),
	}).Want(t, harness.Success)
	client.Post("/v1/passwords/reset", wire.ResetRequest{UserID: "alice", NewPassword: "the first password"}).Want(t, harness.Success)
	return logins{
		"/v1/tokens/verify":         wire.VerifyTokenRequest{Subject: "alice", Value: code.Value},
		"/v1/authenticators/verify": wire.VerifyAuthenticatorRequest{Subject: "alice", Value: "755224"},
		"/v1/passwords/verify":      wire.VerifyPasswordRequest{UserID: "alice", Password: "the first password"},
	}
}

// wantUnavailable checks that no login gets a verdict.
func (l logins) wantUnavailable(t *testing.T, client harness.Client) {
	t.Helper()
	replies := make(chan harness.Reply, len(l))
	for path, request := range l {
		go func() { replies <- client.With(idempotencyKey, path).Post(path, request) }()
	}
	for range l {
		reply := <-replies
		wantProblem(t, reply, http.StatusServiceUnavailable, problem.Unavailable, idempotencyKey)
		if reply.Header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", reply)
		}
	}
}

// wantSuccess repeats each login with its idempotency key, as a caller would.
func (l logins) wantSuccess(t *testing.T, client harness.Client) {
	t.Helper()
	for path, request := range l {
		var reply harness.Reply
		harness.Eventually(t, "the store is back", func() bool {
			reply = client.With(idempotencyKey, path).Post(path, request)
			return reply.Outcome() != problem.Unavailable
		})
		reply.Want(t, harness.Success)
	}
}

func alterSQLite(t *testing.T, node *harness.Node, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(node.Data, "lockstep.db")+"?_pragma=busy_timeout(60000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

func TestAStoreThatCannotReadGives503(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	logins := prepareLogins(t, node.Client)
	alterSQLite(t, node, "ALTER TABLE lockstep_records RENAME TO away")
	logins.wantUnavailable(t, node.Client)
	node.As("a key that cannot be looked up").Get("/v1/keys").Want(t, problem.Unavailable)
	harness.Eventually(t, "the sweeper complains", func() bool { return strings.Contains(node.Log(), "the sweeper is failing") })

	alterSQLite(t, node, "ALTER TABLE away RENAME TO lockstep_records")
	logins.wantSuccess(t, node.Client)
	harness.Eventually(t, "the sweeper recovers", func() bool { return strings.Contains(node.Log(), "the sweeper works again") })
}

// A guess, right or wrong, is answered only after its commit. Otherwise a full
// disk would allow any number of them.
func TestAStoreThatCannotWriteGives503(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	right := prepareLogins(t, node.Client)
	alterSQLite(t, node, `
		CREATE TRIGGER no_insert BEFORE INSERT ON lockstep_records BEGIN SELECT RAISE(ABORT, 'disk full'); END;
		CREATE TRIGGER no_update BEFORE UPDATE ON lockstep_records BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	right.wantUnavailable(t, node.Client)
	logins{
		"/v1/tokens/verify":         wire.VerifyTokenRequest{Subject: "alice", Value: "0000000"},
		"/v1/authenticators/verify": wire.VerifyAuthenticatorRequest{Subject: "alice", Value: "000000"},
		"/v1/passwords/verify":      wire.VerifyPasswordRequest{UserID: "alice", Password: "a wrong password"},
	}.wantUnavailable(t, node.Client)
	harness.Eventually(t, "the log names the cause", func() bool { return strings.Contains(node.Log(), "disk full") })

	alterSQLite(t, node, "DROP TRIGGER no_insert; DROP TRIGGER no_update")
	right.wantSuccess(t, node.Client)
}

func TestANodeOutlastsACrashOfPostgreSQL(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	node := harness.Start(t, "--store", server.Database(t))
	logins := prepareLogins(t, node.Client)
	server.Stop()
	logins.wantUnavailable(t, node.Client)
	server.Restart(t)
	logins.wantSuccess(t, node.Client)
}

// storeVia returns the URL of a new database, with another host:port in the server's place.
func storeVia(t *testing.T, server *testenv.PostgresServer, address string) string {
	return strings.Replace(server.Database(t), server.Address(), address, 1)
}

// The pooler keeps the node's connections open while it changes servers.
func TestAStandbyGivesNoVerdict(t *testing.T) {
	t.Parallel()
	primary := testenv.StartPostgres(t)
	pooler := testenv.StartPgBouncer(t, primary, nil)
	node := harness.Start(t, "--store", storeVia(t, primary, pooler.Address()))
	token := harness.OK[wire.Token](t, node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice", Kind: new(wire.KindRotating)}))
	verify := func() harness.Reply {
		return node.Post("/v1/tokens/verify", wire.VerifyTokenRequest{Subject: "alice", Value: token.Value})
	}
	verify().Want(t, harness.Success)
	standby := primary.StartStandby(t, "recovery_min_apply_delay=1h")
	node.Post("/v1/tokens/revoke", wire.RevokeRequest{Subject: "alice", All: true}).Want(t, harness.Success)
	revoked := verify().Outcome()

	pooler.Switch(t, standby)
	verify().Want(t, problem.Unavailable)
	harness.Eventually(t, "the log names the cause", func() bool { return strings.Contains(node.Log(), "standby") })

	pooler.Switch(t, primary)
	verify().Want(t, revoked)
	node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "bob"}).Want(t, harness.Success)
}

func TestANodeOutlastsSilentConnections(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	network := testenv.StartRelay(t, server.Address())
	node := harness.Start(t, "--store", storeVia(t, server, network.Address))
	refresh := func(int) harness.Reply {
		return node.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: harness.Name("user")})
	}
	const callers = 32 // More than the pool has connections.
	harness.Burst(callers, refresh)

	network.Silence()
	silenced := time.Now()
	outcomes := harness.Tally(harness.Burst(callers, refresh))
	if took := time.Since(silenced); outcomes[harness.Success] != callers || took > 10*time.Second {
		t.Errorf("got %v after %s", outcomes, took)
	}

	network.Silence()
	finish := beginRequest(t, node, "/v1/tokens/refresh", `{"subject": "alice"}`)
	node.Signal(syscall.SIGTERM)
	signalled := time.Now()
	if status := finish(); status != http.StatusOK {
		t.Errorf("a request that had begun got %d", status)
	}
	if status, took := node.Wait(t), time.Since(signalled); status != 0 || took > 35*time.Second {
		t.Errorf("the node ended with status %d after %s", status, took)
	}
}

func TestALostDynamoDBTableGives503(t *testing.T) {
	t.Parallel()
	aws := testenv.AWS(t)
	table := aws.Table(t)
	node := harness.Launch(t, harness.Config{Flags: []string{"--store", "dynamodb://" + table}, Env: aws.Env()}).Await(t)
	logins := prepareLogins(t, node.Client)
	if _, err := aws.DynamoDB().DeleteTable(t.Context(), &dynamodb.DeleteTableInput{TableName: &table}); err != nil {
		t.Fatal(err)
	}
	logins.wantUnavailable(t, node.Client)
}

func TestAFailingStoreGivesNoVerdictOnACode(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	for _, outage := range []struct{ begin, end string }{
		{ // Reads work, so the node knows which guess is right. It must not tell.
			`CREATE TRIGGER outage BEFORE UPDATE ON lockstep_records BEGIN SELECT RAISE(ABORT, 'disk full'); END`,
			`DROP TRIGGER outage`,
		},
		{`ALTER TABLE lockstep_records RENAME TO gone`, `ALTER TABLE gone RENAME TO lockstep_records`},
	} {
		h := newTokenHolder(node.Client)
		code := h.issue(t, wire.RefreshRequest{MaxAttempts: new(1)})
		alterSQLite(t, node, outage.begin)
		wrong, right := h.verify(wrongCode(0)).Want(t, problem.Unavailable), h.verify(code.Value)
		if right.String() != wrong.String() || right.Status != http.StatusServiceUnavailable || right.Header.Get("Retry-After") == "" {
			t.Errorf("the right code: %s, with the headers %v\na wrong code: %s", right, right.Header, wrong)
		}
		alterSQLite(t, node, outage.end)
		h.verify(code.Value).Want(t, harness.Success)
	}
}
