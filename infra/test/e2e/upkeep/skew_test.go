package upkeep_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

// shiftClock makes a database tell another time, by putting a function of its own before PostgreSQL's.
func (s shell) shiftClock(database, interval string) {
	s.Helper()
	conn, err := pgx.Connect(s.Context(), database)
	require.NoError(s, err)
	defer conn.Close(s.Context())
	_, err = conn.Exec(s.Context(), `ALTER DATABASE `+conn.Config().Database+` SET search_path = public, pg_catalog;
		CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql
		AS $$ SELECT pg_catalog.clock_timestamp() + interval '`+interval+`' $$`)
	require.NoError(s, err)
}

func TestANodeAndTheCommandsRefuseAClockThatIsFarFromTheStores(t *testing.T) {
	t.Parallel()
	database, empty, sh := testenv.Postgres(t), testenv.Postgres(t), shellWith(t)
	sh.shiftClock(database, "-35 seconds")
	sh.shiftClock(empty, "1 year")
	node := harness.Start(t, "--store", database)
	sh.env = append(sh.env, "LOCKSTEP_DATA="+node.Data, "LOCKSTEP_STORE="+database)

	node.Get("/healthz").Want(t, problem.Unavailable)
	logIn(node.Client).Want(t, problem.Unavailable)
	harness.Eventually(t, "the log names the cause", func() bool { return strings.Contains(node.Log(), "the clock check is failing") })
	for _, command := range []string{"backup new.backup", "backup --final new.backup", "keyring add", "keyring reseal", "keyring retire k1", "keyring reset-admin-key"} {
		sh.refuses("ahead of the store's", strings.Fields(command)...)
	}
	sh.run("keyring", "export", "keyring.copy")

	sh.shiftClock(database, "0")
	harness.Eventually(t, "the node recovers", func() bool { return strings.Contains(node.Log(), "the clock check works again") })
	node.Get("/healthz").Want(t, harness.Success)
	makeLogins(t, node.Client).checkAllWork(t, node.Client)
	sh.run("backup", "new.backup")
	sh.refuses("behind the store's", "restore", "new.backup", "--store", empty)
}
