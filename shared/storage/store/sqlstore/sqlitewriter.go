package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"sync"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// maxGroup bounds how many commits share one transaction.
const maxGroup = 256

const (
	selectRevision = `SELECT revision FROM lockstep_records WHERE pk = $1 AND sk = $2`
	sqlitePurge    = `DELETE FROM lockstep_records WHERE rowid IN (SELECT rowid FROM lockstep_records WHERE purge_at <= $1 LIMIT $2)`
)

var (
	writerStatements = []string{insertRecord, updateRecord, deleteRecord, selectRevision, sqlitePurge}

	errClosed = errors.New("the store is closed")
)

// sqliteWriter does all of the writing. The jobs that arrive while it waits for
// the disk share its next transaction, and so one fsync.
type sqliteWriter struct {
	db      *preparedDB
	jobs    chan *job
	closing chan struct{}
	stop    func()
	running sync.WaitGroup
}

// job is one caller's part of a transaction. Its work returns the number of
// records that it changed. It may return store.ErrConflict only if it changed
// none; any other error fails the whole group.
type job struct {
	work    func(sqliteTx) (int, error)
	changed int
	err     error
	done    chan struct{}
}

func startWriter(db *preparedDB) *sqliteWriter {
	w := &sqliteWriter{db: db, jobs: make(chan *job), closing: make(chan struct{})}
	w.stop = sync.OnceFunc(func() { close(w.closing) })
	w.running.Go(w.run)
	return w
}

// submit returns once the work is on the disk.
func (w *sqliteWriter) submit(ctx context.Context, work func(sqliteTx) (int, error)) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	j := &job{work: work, done: make(chan struct{})}
	select {
	case w.jobs <- j:
	case <-w.closing:
		return 0, errClosed
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case <-j.done:
		return j.changed, j.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (w *sqliteWriter) close() error {
	w.stop()
	w.running.Wait()
	return w.db.Close()
}

func (w *sqliteWriter) run() {
	for {
		select {
		case first := <-w.jobs:
			group, err := w.transact(first)
			// A conflict also waits for the commit, and fails with it, since its cause may be an
			// earlier job of the same group.
			for _, j := range group {
				if err != nil {
					j.changed, j.err = 0, err
				}
				close(j.done)
			}
		case <-w.closing:
			return
		}
	}
}

// transact runs first and every job that is waiting behind it.
func (w *sqliteWriter) transact(first *job) ([]*job, error) {
	group := []*job{first}
	tx, err := w.db.BeginTx(context.Background(), nil)
	if err != nil {
		return group, sqliteError(err)
	}
	bound := sqliteTx{tx: tx, db: w.db, statements: map[string]*sql.Stmt{}}
	for j := first; ; group = append(group, j) {
		if j.changed, j.err = j.work(bound); j.err != nil && !errors.Is(j.err, store.ErrConflict) {
			return group, errors.Join(j.err, tx.Rollback())
		}
		if len(group) == maxGroup {
			return group, tx.Commit()
		}
		if j = w.waiting(); j == nil {
			return group, tx.Commit()
		}
	}
}

// waiting returns the next job, or nil. It first yields to runnable goroutines, which
// may be about to submit one. On an idle node that is free.
func (w *sqliteWriter) waiting() *job {
	for yielded := false; ; yielded = true {
		select {
		case j := <-w.jobs:
			return j
		default:
		}
		if yielded {
			return nil
		}
		runtime.Gosched()
	}
}

// sqliteTx is a transaction with the prepared statements that it has used.
type sqliteTx struct {
	tx         *sql.Tx
	db         *preparedDB
	statements map[string]*sql.Stmt
}

// apply makes all of the writes or none. Nobody else is writing, so checking the
// revisions first does the work of a savepoint. The first write, unless it is CheckOnly,
// is checked by its own statement.
func (t sqliteTx) apply(writes []store.Write) (int, error) {
	for i, write := range writes {
		if i == 0 && !write.CheckOnly {
			continue
		}
		var revision int64
		err := t.prepared(selectRevision).QueryRowContext(context.Background(), write.Key.Partition, write.Key.Sort).Scan(&revision)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return 0, err
		}
		if store.Revision(revision) != write.Expect {
			return 0, store.ErrConflict
		}
	}
	for i, write := range writes {
		if write.CheckOnly {
			continue
		}
		changed, err := t.exec(statementFor(write))
		if err != nil {
			return 0, err
		}
		if i == 0 && changed == 0 {
			return 0, store.ErrConflict
		}
	}
	return len(writes), nil
}

func (t sqliteTx) exec(s statement) (int, error) {
	result, err := t.prepared(s.text).ExecContext(context.Background(), s.args...)
	if err != nil {
		return 0, err
	}
	changed, err := result.RowsAffected()
	return int(changed), err
}

func (t sqliteTx) prepared(text string) *sql.Stmt {
	if t.statements[text] == nil {
		t.statements[text] = t.tx.StmtContext(context.Background(), t.db.statements[text])
	}
	return t.statements[text]
}
