package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// maxGroup bounds how many commits share one transaction.
const maxGroup = 256

var errClosed = errors.New("the store is closed")

// sqliteWriter does all of the writing. The jobs that arrive while it waits for
// the disk share its next transaction, and so one fsync.
type sqliteWriter struct {
	conn    *sqliteConn
	cache   *sqliteCache
	jobs    chan *job
	closing chan struct{}
	running sync.WaitGroup
}

// work is one caller's part of a transaction, and returns the writes that it made. It may
// return store.ErrConflict only if it made none; any other error fails the whole group.
type work func(*sqliteConn) ([]store.Write, error)

type job struct {
	work work
	made []store.Write
	err  error
	done chan struct{}
}

func startWriter(conn *sqliteConn, cache *sqliteCache) *sqliteWriter {
	w := &sqliteWriter{conn: conn, cache: cache, jobs: make(chan *job), closing: make(chan struct{})}
	w.running.Go(w.run)
	return w
}

// submit returns the number of writes that the work made, once they are on the disk.
func (w *sqliteWriter) submit(ctx context.Context, work work) (int, error) {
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
		return len(j.made), j.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (w *sqliteWriter) close() error {
	close(w.closing)
	w.running.Wait()
	return w.conn.close()
}

func (w *sqliteWriter) run() {
	for {
		select {
		case first := <-w.jobs:
			w.finish(w.transact(first))
		case <-w.cache.behind:
			w.cache.catchUp(w.conn, nil)
		case <-w.closing:
			return
		}
	}
}

// transact runs first and every job that is waiting behind it.
func (w *sqliteWriter) transact(first *job) ([]*job, error) {
	group := []*job{first}
	if _, err := w.conn.exec(statement{text: "BEGIN IMMEDIATE"}); err != nil {
		return group, err
	}
	for j := first; ; group = append(group, j) {
		if j.made, j.err = j.work(w.conn); j.err != nil && !errors.Is(j.err, store.ErrConflict) {
			return group, j.err
		}
		if len(group) == maxGroup {
			break
		}
		if j = w.waiting(); j == nil {
			break
		}
	}
	_, err := w.conn.exec(commitTx)
	return group, err
}

// finish answers a group's jobs. A conflict also waits for the commit, and fails with
// it, since its cause may be an earlier job of the same group.
func (w *sqliteWriter) finish(group []*job, failure error) {
	var made []store.Write
	for _, j := range group {
		if j.err = cmp.Or(failure, j.err); j.err != nil {
			j.made = nil
		}
		made = append(made, j.made...)
	}
	if failure == nil {
		w.cache.catchUp(w.conn, made)
	} else {
		_, _ = w.conn.exec(statement{text: "ROLLBACK"}) // After some errors, SQLite has done that.
		w.cache.forget()                                // A commit that fails may still have applied.
	}
	for _, j := range group {
		close(j.done)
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
