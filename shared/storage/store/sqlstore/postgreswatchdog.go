package sqlstore

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	watchEvery = 500 * time.Millisecond
	// The server is asked about a call that has had no answer for suspectAfter. If it does
	// not have the call, an answer on its way gets answerGrace to arrive, and the call is
	// ended once it has been silent for silentAfter.
	suspectAfter = time.Second
	answerGrace  = time.Second
	silentAfter  = 3 * time.Second
	askTimeout   = 5 * time.Second

	// Each call's transaction holds the advisory lock of its ID.
	selectAbsentCalls = `SELECT id FROM unnest($1::bigint[]) id WHERE pg_try_advisory_xact_lock(id)`
)

var errSilent = errors.New("the connection to PostgreSQL has gone silent")

// watchdog ends the calls whose connections have gone silent, as they do when a
// firewall forgets them or the primary's machine dies.
//
// A timeout could not tell those from a call that waits for a lock, a disk or a
// synchronous standby, and must go on waiting. So the watchdog asks the primary over
// a new connection. If that fails too, a call would gain nothing by starting again.
type watchdog struct {
	config *pgx.ConnConfig
	// stop ends the watchdog and the calls that it watches.
	stop context.CancelFunc

	mu    sync.Mutex
	calls map[int64]*watchedCall
}

type watchedCall struct {
	id     int64
	cancel context.CancelCauseFunc
	// since is when the call last sent or received something. It is nil while the
	// caller's own code runs.
	since atomic.Pointer[time.Time]
}

func (c *watchedCall) wait()        { c.since.Store(new(time.Now())) }
func (c *watchedCall) stopWaiting() { c.since.Store(nil) }

func (c *watchedCall) waited() time.Duration {
	if since := c.since.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

func startWatchdog(config *pgx.ConnConfig) *watchdog {
	ctx, stop := context.WithCancel(context.Background())
	w := &watchdog{config: config, stop: stop, calls: map[int64]*watchedCall{}}
	go func() {
		for sleep(ctx, watchEvery) {
			if slices.ContainsFunc(w.current(), func(c *watchedCall) bool { return c.waited() >= suspectAfter }) {
				w.endSilentCalls(ctx)
			}
		}
		for _, call := range w.current() {
			call.cancel(errClosed)
		}
	}()
	return w
}

// watch returns a context that the watchdog may end. The call must be passed to forget.
func (w *watchdog) watch(ctx context.Context) (context.Context, *watchedCall) {
	call := &watchedCall{id: rand.Int64()}
	ctx, call.cancel = context.WithCancelCause(ctx)
	call.wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls[call.id] = call
	return ctx, call
}

func (w *watchdog) forget(call *watchedCall) {
	call.cancel(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.calls, call.id)
}

func (w *watchdog) current() []*watchedCall {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.calls))
}

func (w *watchdog) endSilentCalls(ctx context.Context) {
	conn, err := pgx.ConnectConfig(ctx, w.config)
	if err != nil {
		return
	}
	asked := time.Now()
	var ids []int64
	for _, call := range w.current() {
		ids = append(ids, call.id)
	}
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	rows, _ := conn.Query(asking, selectAbsentCalls, ids)
	absent, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	_ = conn.Close(asking)
	if err != nil || !sleep(ctx, answerGrace) {
		return
	}
	for _, call := range w.current() {
		if slices.Contains(absent, call.id) && call.waited() >= max(silentAfter, time.Since(asked)) {
			call.cancel(errSilent)
		}
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
