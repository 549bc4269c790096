package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"

	"github.com/lockstep/lockstep/shared/storage/store"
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

// sqliteEngine reads through a pool of connections and writes through one.
type sqliteEngine struct {
	readers *preparedDB
	writer  *sqliteWriter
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
	writing, err := connectSQLite(file, writerPragmas, 1)
	if err != nil {
		return nil, err
	}
	if err := migrateSQLite(ctx, writing.DB); err != nil {
		return nil, errors.Join(err, writing.Close())
	}
	if err := writing.prepare(ctx, writerStatements); err != nil {
		return nil, errors.Join(err, writing.Close())
	}
	// Each commit empties every reader's cache, so spare readers cost time. A scan's visitor needs a second.
	readers, err := connectSQLite(file, readerPragmas, max(2, runtime.GOMAXPROCS(0)))
	if err != nil {
		return nil, errors.Join(err, writing.Close())
	}
	reads := slices.AppendSeq(append([]string{selectSpan, selectAfter, selectKeys}, selectMany...), maps.Values(indexQueries))
	if err := readers.prepare(ctx, reads); err != nil {
		return nil, errors.Join(err, readers.Close(), writing.Close())
	}
	return &sqliteEngine{readers: readers, writer: startWriter(writing)}, nil
}

// migrateSQLite waits for another process that is making the same new file. The switch
// to WAL is the one step for which SQLite does not wait by itself.
func migrateSQLite(ctx context.Context, db *sql.DB) error {
	for giveUp := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		err := sqliteError(migrate(ctx, db, sqliteDialect))
		if !errors.Is(err, store.ErrBusy) || time.Now().After(giveUp) {
			return err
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

// preparedDB is a pool of connections with its statements, by their text.
type preparedDB struct {
	*sql.DB
	statements map[string]*sql.Stmt
}

func connectSQLite(file string, pragmas []string, connections int) (*preparedDB, error) {
	options := url.Values{"_pragma": pragmas, "_txlock": {"immediate"}}
	uri := url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(file)), RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &preparedDB{DB: db, statements: map[string]*sql.Stmt{}}, nil
}

func (db *preparedDB) prepare(ctx context.Context, texts []string) (err error) {
	for _, text := range texts {
		if db.statements[text], err = db.PrepareContext(ctx, text); err != nil {
			return err
		}
	}
	return nil
}

func (e *sqliteEngine) query(ctx context.Context, s statement, visit func(row) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Watching a context costs goroutines, and more time than most reads take.
	rows, err := e.readers.statements[s.text].QueryContext(context.WithoutCancel(ctx), s.args...)
	if err != nil {
		return sqliteError(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(rows); err != nil {
			return err
		}
	}
	return sqliteError(rows.Err())
}

func (e *sqliteEngine) commit(ctx context.Context, writes []store.Write) error {
	_, err := e.writer.submit(ctx, func(tx sqliteTx) (int, error) { return tx.apply(writes) })
	return err
}

func (e *sqliteEngine) purge(ctx context.Context, now time.Time) (int, error) {
	return e.writer.submit(ctx, func(tx sqliteTx) (int, error) {
		return tx.exec(statement{sqlitePurge, []any{now.UnixMilli(), purgeBatch}})
	})
}

func (e *sqliteEngine) close() error {
	// The last connection to close folds the log into the database.
	return errors.Join(e.readers.Close(), e.writer.close())
}

// sqliteError marks a lock that another process held for too long.
func sqliteError(err error) error {
	const primaryCode = 0xff
	if cause, ok := errors.AsType[*sqlite.Error](err); ok && cause.Code()&primaryCode == sqlitecodes.SQLITE_BUSY {
		return fmt.Errorf("%w: %w", store.ErrBusy, err)
	}
	return err
}
