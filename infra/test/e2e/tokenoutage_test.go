package e2e

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestAFailingStoreGivesNoVerdictOnACode(t *testing.T) {
	t.Parallel()
	node := harness.Start(t)
	db, err := sql.Open("sqlite", filepath.Join(node.Data, "lockstep.db")+"?_pragma=busy_timeout(60000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	run := func(statement string) {
		t.Helper()
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}

	for _, outage := range []struct{ begin, end string }{
		{ // Reads work, so the node knows which guess is right. It must not tell.
			`CREATE TRIGGER outage BEFORE UPDATE ON lockstep_records BEGIN SELECT RAISE(ABORT, 'disk full'); END`,
			`DROP TRIGGER outage`,
		},
		{`ALTER TABLE lockstep_records RENAME TO gone`, `ALTER TABLE gone RENAME TO lockstep_records`},
	} {
		h := newTokenHolder(node.Client)
		code := h.issue(t, wire.RefreshRequest{MaxAttempts: new(1)})
		run(outage.begin)
		wrong, right := h.verify(wrongCode(0)).Want(t, problem.Unavailable), h.verify(code.Value)
		if right.String() != wrong.String() || right.Status != http.StatusServiceUnavailable || right.Header.Get("Retry-After") == "" {
			t.Errorf("the right code: %s, with the headers %v\na wrong code: %s", right, right.Header, wrong)
		}
		run(outage.end)
		h.verify(code.Value).Want(t, harness.Success)
	}
}
