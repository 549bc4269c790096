package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	// closeTimeout is how long Close waits for the calls that are under way.
	closeTimeout = 2 * time.Second

	// postgresPurge waits for no lock, so it cannot be part of a deadlock.
	postgresPurge = `DELETE FROM lockstep_records WHERE (pk, sk) IN
		(SELECT pk, sk FROM lockstep_records WHERE purge_at <= $1 ORDER BY purge_at LIMIT $2 FOR UPDATE SKIP LOCKED)`
)

var (
	postgresDialect = dialect{
		keyType:   `TEXT COLLATE "C"`,
		bytesType: "BYTEA",
		isolation: sql.LevelReadCommitted,
		lock:      `SELECT pg_advisory_xact_lock(x'6c6f636b73746570'::bigint)`, // "lockstep" in ASCII.
		// A query of the catalogue, unlike to_regclass, sees past the session's caches.
		hasVersions: `SELECT COUNT(*) > 0 FROM pg_tables WHERE tablename = 'lockstep_schema' AND schemaname = ANY (current_schemas(false))`,
	}

	// busyStates are the SQLSTATEs with which the server rejects work without applying it.
	busyStates = []string{
		"40001", // serialization_failure
		"40P01", // deadlock_detected
		"53300", // too_many_connections
		"55P03", // lock_not_available
		"57P03", // cannot_connect_now
	}
)

// postgresEngine runs each call, or group of calls, as one transaction on a primary.
type postgresEngine struct {
	pool     *pgxpool.Pool
	setup    txSetup
	watchdog *watchdog
	reads    grouper[[]store.Key, []store.Record]
	commits  grouper[[]store.Write, struct{}]
}

// OpenPostgres connects to the primary among the hosts of a postgres:// URL, which
// may carry the options of libpq and pgxpool. No error shows the URL's password.
func OpenPostgres(ctx context.Context, url string) (*Store, error) {
	config, err := postgresConfig(url)
	if err != nil {
		return nil, err
	}
	setup := newTxSetup(takeSettings(config.ConnConfig.RuntimeParams))
	db, d := stdlib.OpenDB(*config.ConnConfig), postgresDialect
	d.setup = setup.forCall(rand.Int64())
	if err := errors.Join(migrate(ctx, db, d), db.Close()); err != nil {
		return nil, fmt.Errorf("open the PostgreSQL database: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open the PostgreSQL database: %w", err)
	}
	e := &postgresEngine{pool: pool, setup: setup, watchdog: startWatchdog(config.ConnConfig)}
	e.reads.run, e.commits.run = e.readTogether, e.commitTogether
	return &Store{e}, nil
}

func (e *postgresEngine) query(ctx context.Context, s statement, visit func(row) error) error {
	visited := false
	return e.transact(ctx, func() bool { return !visited }, func(ctx context.Context, tx postgresTx) error {
		_, err := tx.begin(ctx, func(r row) error {
			visited = true
			return visit(r)
		}, s, commitTx)
		return err
	})
}

func (e *postgresEngine) get(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	return e.reads.do(ctx, keys)
}

// readTogether takes one round trip.
func (e *postgresEngine) readTogether(ctx context.Context, group []*member[[]store.Key, []store.Record]) {
	var keys []store.Key
	for _, m := range group {
		keys = append(keys, m.in...)
	}
	slices.SortFunc(keys, store.Key.Compare)
	statements := append(lookups(slices.Compact(keys)), commitTx)

	found := map[store.Key]store.Record{}
	err := e.transact(ctx, func() bool { return true }, func(ctx context.Context, tx postgresTx) error {
		clear(found)
		_, err := tx.begin(ctx, eachRecord(func(record store.Record) error {
			found[record.Key] = record
			return nil
		}), statements...)
		return err
	})
	for _, m := range group {
		m.err = err
		for _, key := range m.in {
			if record, ok := found[key]; ok && err == nil {
				record.Data = bytes.Clone(record.Data) // Another member may have asked for it too.
				m.out = append(m.out, record)
			}
		}
	}
}

func (e *postgresEngine) purge(ctx context.Context, now time.Time) (deleted int, err error) {
	err = e.transact(ctx, func() bool { return true }, func(ctx context.Context, tx postgresTx) error {
		affected, err := tx.begin(ctx, nil, statement{postgresPurge, []any{now.UnixMilli(), purgeBatch}}, commitTx)
		if err == nil {
			deleted = int(affected[0])
		}
		return err
	})
	return deleted, err
}

func (e *postgresEngine) close() error {
	defer e.watchdog.stop()
	defer time.AfterFunc(closeTimeout, e.watchdog.stop).Stop()
	e.pool.Close()
	return nil
}

// transact runs work, and rolls back what it leaves open. It runs work once more, on
// a new connection, if the server was read-only, or if the connection was lost and
// repeatable says so.
func (e *postgresEngine) transact(ctx context.Context, repeatable func() bool, work func(context.Context, postgresTx) error) error {
	stale, err := e.attempt(ctx, work)
	if err != nil && stale && ctx.Err() == nil && (errors.Is(err, errReadOnly) || repeatable()) {
		_, err = e.attempt(ctx, work)
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(busyStates, cause.Code) {
		return fmt.Errorf("%w: %w", store.ErrBusy, err)
	}
	return err
}

// attempt reports whether its connection no longer led to a primary.
func (e *postgresEngine) attempt(ctx context.Context, work func(context.Context, postgresTx) error) (stale bool, err error) {
	pooled, err := e.pool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer pooled.Release()
	watched, call := e.watchdog.watch(ctx)
	defer e.watchdog.forget(call)

	tx := postgresTx{conn: pooled.Conn(), call: call, setup: e.setup}
	err = work(watched, tx)
	if !tx.conn.IsClosed() && tx.conn.PgConn().TxStatus() != 'I' {
		_ = tx.end(watched, "ROLLBACK")
	}
	stale = errors.Is(err, errReadOnly)
	if tx.conn.IsClosed() {
		// The driver spends up to 15 s on a clean shutdown, which must not hold a place in the pool.
		pooled.Hijack()
		// A caller who gives up early says nothing about the connection.
		stale = stale || ctx.Err() == nil || call.waited() >= suspectAfter
	}
	if stale {
		e.pool.Reset() // The others lead to the same server. Don't spend a call on each.
	}
	if errors.Is(err, context.Canceled) && ctx.Err() == nil && watched.Err() != nil {
		err = context.Cause(watched)
	}
	return stale, err
}
