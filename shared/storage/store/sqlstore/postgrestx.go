package sqlstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

var (
	beginTx  = statement{text: "BEGIN ISOLATION LEVEL READ COMMITTED"}
	commitTx = statement{text: "COMMIT"}
)

// txSetup is the first query of every transaction. Nothing is left to the session,
// since a pooler may run each transaction in another one, or on another server.
type txSetup statement

func newTxSetup(settings map[string]string) txSetup {
	columns, args := []string{
		`current_setting('transaction_read_only')::bool`,
		`pg_backend_pid()`,
		`pg_advisory_xact_lock($1)`, // Shows the watchdog that the server has the call.
	}, []any{nil}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, name, settings[name])
		columns = append(columns, fmt.Sprintf("set_config($%d, $%d, true)", len(args)-1, len(args)))
	}
	columns = append(columns,
		// Makes the commit durable whatever the default, without weakening a stricter one.
		`CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`,
		// Frees the locks of a node that has stalled, or been cut off, in the middle of a commit.
		`set_config('idle_in_transaction_session_timeout', '5s', true)`)
	return txSetup{"SELECT " + strings.Join(columns, ", "), args}
}

func (s txSetup) forCall(id int64) statement {
	return statement{s.text, append([]any{id}, s.args[1:]...)}
}

// postgresTx is one call's transaction.
type postgresTx struct {
	conn  *pgx.Conn
	call  *watchedCall
	setup txSetup
}

// begin opens the transaction and runs the statements, all in one round trip. It
// returns the number of rows that each affected, and passes their rows to visit.
// After errReadOnly, nothing was written and no row was visited.
func (tx postgresTx) begin(ctx context.Context, visit func(row) error, statements ...statement) ([]int64, error) {
	conn := tx.conn.PgConn()
	batch := newPostgresBatch(conn)
	for _, s := range slices.Concat([]statement{beginTx, tx.setup.forCall(tx.call.id)}, statements) {
		batch.add(s)
	}
	results := conn.ExecBatch(ctx, &batch.Batch)
	var affected []int64
	var failure error
	for results.NextResult() {
		rows := pgx.RowsFromResultReader(tx.conn.TypeMap(), results.ResultReader())
		for rows.Next() {
			tx.call.stopWaiting()
			switch {
			case failure != nil: // The rest is read, so that the connection can be used again.
			case len(affected) > 1: // Past BEGIN and the setup.
				failure = visit(rows)
			case rows.RawValues()[0][0] != 0:
				failure = errReadOnly
			case binary.BigEndian.Uint32(rows.RawValues()[1]) == conn.PID(): // A pooler makes up the ID that it gives a client.
				allowPrepared(conn)
			}
			tx.call.wait()
		}
		if tag := rows.CommandTag(); !batch.notePrepared(tag) {
			affected = append(affected, tag.RowsAffected())
		}
	}
	if err := results.Close(); failure == nil {
		failure = err
	}
	if failure != nil {
		return nil, failure
	}
	return affected[2:], nil
}

// end sends COMMIT or ROLLBACK.
func (tx postgresTx) end(ctx context.Context, command string) error {
	tx.call.wait()
	return tx.conn.PgConn().Exec(ctx, command).Close()
}
