package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	selectRevision = `SELECT revision FROM lockstep_records WHERE pk = $1 AND sk = $2`
	sqlitePurge    = `DELETE FROM lockstep_records WHERE rowid IN (SELECT rowid FROM lockstep_records WHERE purge_at <= $1 LIMIT $2) RETURNING pk, sk`
)

var (
	sqliteDialect = dialect{
		keyType:     "TEXT",
		bytesType:   "BLOB",
		hasVersions: `SELECT COUNT(*) > 0 FROM sqlite_schema WHERE name = 'lockstep_schema'`,
	}
	readerPragmas = []string{"busy_timeout(5000)", "query_only(ON)"}
	writerPragmas = []string{
		"busy_timeout(5000)", "journal_mode(WAL)", "synchronous(FULL)", "secure_delete(ON)",
		"fullfsync(ON)",                // On macOS a plain fsync stops at the drive's cache.
		"journal_size_limit(67108864)", // Gives back the space that a long scan made the log take.
		"wal_autocheckpoint(4000)",     // In pages. One that several commits changed is copied once.
		"cache_size(-16384)",           // In KiB.
	}
)

// sqliteEngine reads from its cache or through a pool of connections, and writes through one.
type sqliteEngine struct {
	// readers holds the connections that are free.
	readers chan *sqliteConn
	writer  *sqliteWriter
	cache   *sqliteCache
	closing sync.Once
	closed  chan struct{}
}

// OpenSQLite opens the database in a file, which it creates with mode 0600 if there is
// none. The folder must exist.
func OpenSQLite(ctx context.Context, file string) (*Store, error) {
	engine, err := openSQLite(ctx, file)
	if err != nil {
		return nil, fmt.Errorf("open the SQLite database %s: %w", file, err)
	}
	return &Store{engine}, nil
}

func openSQLite(ctx context.Context, file string) (*sqliteEngine, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(file); err != nil {
		return nil, err
	}
	if err := migrateSQLite(ctx, sqliteURI(file, writerPragmas)); err != nil {
		return nil, err
	}
	// Each commit empties every reader's pages, so spare readers cost time. A scan's visitor needs a second.
	readers := max(2, runtime.GOMAXPROCS(0))
	var conns []*sqliteConn
	for _, pragmas := range append([][]string{writerPragmas}, slices.Repeat([][]string{readerPragmas}, 1+readers)...) {
		conn, err := connectSQLite(sqliteURI(file, pragmas))
		if err != nil {
			for _, opened := range conns {
				_ = opened.close() // The first error is the one to fix.
			}
			return nil, err
		}
		conns = append(conns, conn)
	}
	e := &sqliteEngine{readers: make(chan *sqliteConn, readers), cache: newSQLiteCache(conns[1]), closed: make(chan struct{})}
	e.writer = startWriter(conns[0], e.cache)
	for _, conn := range conns[2:] {
		e.readers <- conn
	}
	return e, nil
}

func sqliteURI(file string, pragmas []string) string {
	options := url.Values{"_pragma": pragmas, "_txlock": {"immediate"}}
	return (&url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(file)), RawQuery: options.Encode()}).String()
}

// migrateSQLite waits for another process that is making the same new file. The switch
// to WAL is the one step for which SQLite does not wait by itself.
func migrateSQLite(ctx context.Context, uri string) error {
	db, err := sql.Open("sqlite", uri)
	if err != nil {
		return err
	}
	for giveUp := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		err := sqliteError(migrate(ctx, db, sqliteDialect))
		if !errors.Is(err, store.ErrBusy) || time.Now().After(giveUp) {
			return errors.Join(err, db.Close())
		}
	}
}

// createPrivate sets the mode that SQLite then copies to its other two files.
// It never opens an existing file: closing that would drop the process's locks.
func createPrivate(file string) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func (e *sqliteEngine) get(ctx context.Context, keys []store.Key) ([]store.Record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return e.cache.get(keys, func() (records []store.Record, err error) {
		for _, lookup := range lookups(keys) {
			if err := e.query(ctx, lookup, collectInto(&records)); err != nil {
				return nil, err
			}
		}
		return records, nil
	})
}

func (e *sqliteEngine) query(ctx context.Context, s statement, visit func(row) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-e.closed:
		return errClosed
	case conn := <-e.readers:
		defer func() { e.readers <- conn }()
		return conn.query(s, func(r row) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(r)
		})
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *sqliteEngine) commit(ctx context.Context, writes []store.Write) error {
	_, err := e.writer.submit(ctx, func(conn *sqliteConn) ([]store.Write, error) { return writes, apply(conn, writes) })
	return err
}

// apply makes all of the writes or none, for less than a savepoint costs. Nobody else is writing, so it checks
// the revisions first. New records need no check, since they go in before the rest and can be taken out again.
func apply(conn *sqliteConn, writes []store.Write) error {
	if len(writes) == 1 && !writes[0].CheckOnly {
		return applyOne(conn, writes[0])
	}
	var created, changed []store.Write
	for _, write := range writes {
		if write.Expect == 0 && !write.CheckOnly {
			created = append(created, write)
			continue
		}
		revision, err := conn.number(statement{selectRevision, []any{write.Key.Partition, write.Key.Sort}})
		if err != nil {
			return err
		}
		if store.Revision(revision) != write.Expect {
			return store.ErrConflict
		}
		if !write.CheckOnly {
			changed = append(changed, write)
		}
	}
	for i, write := range created {
		if err := applyOne(conn, write); errors.Is(err, store.ErrConflict) {
			return cmp.Or(takeOut(conn, created[:i]), err)
		} else if err != nil {
			return err
		}
	}
	for _, write := range changed {
		if _, err := conn.exec(statementFor(write)); err != nil {
			return err
		}
	}
	return nil
}

func applyOne(conn *sqliteConn, write store.Write) error {
	changed, err := conn.exec(statementFor(write))
	if err == nil && changed == 0 {
		return store.ErrConflict
	}
	return err
}

func takeOut(conn *sqliteConn, created []store.Write) error {
	for _, write := range created {
		if _, err := conn.exec(statementFor(store.Write{Record: write.Record, Expect: write.Revision, Delete: true})); err != nil {
			return err
		}
	}
	return nil
}

func (e *sqliteEngine) purge(ctx context.Context, now time.Time) (int, error) {
	return e.writer.submit(ctx, func(conn *sqliteConn) (deleted []store.Write, err error) {
		err = conn.query(statement{sqlitePurge, []any{now.UnixMilli(), int64(purgeBatch)}}, func(r row) error {
			write := store.Write{Delete: true}
			err := r.Scan(&write.Key.Partition, &write.Key.Sort)
			deleted = append(deleted, write)
			return err
		})
		return deleted, err
	})
}

func (e *sqliteEngine) close() (err error) {
	e.closing.Do(func() {
		close(e.closed)
		for range cap(e.readers) {
			err = errors.Join(err, (<-e.readers).close())
		}
		// The last connection to close folds the log into the database.
		err = errors.Join(err, e.cache.probe.close(), e.writer.close())
		e.cache.records.Reset() // Nothing else frees its memory.
	})
	return err
}
