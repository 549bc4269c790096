package bulkimport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

// Tally counts the rows processed so far.
type Tally struct {
	Imported int `json:"imported"`
	// Existing rows were there already, and were left as they are.
	Existing int `json:"existing"`
	Bad      int `json:"bad"`
}

// BadRow is a row that was not imported.
type BadRow struct {
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

// Job imports one file.
type Job[Request any] struct {
	File   *File[Request]
	Sender Sender[Request]
	// Parallel is the most requests that are sent at once.
	Parallel int
	// Report is called for each bad row, in the file's order.
	Report func(BadRow)
	// Progress is called with the number of rows so far, after each request.
	Progress func(rows int)
}

// stretch is a run of rows that have not been counted yet.
type stretch[Request any] struct {
	rows []Row[Request]
	// batches has the indexes of each request's rows, and finished gets each of them once its results are in.
	batches  [][]int
	finished chan []int
	results  []error
}

// errNotSent is the result of a row whose turn came after an error that stops the import.
var errNotSent = errors.New("the row was not sent")

// Run continues past bad rows. It stops at an error that would affect every row, such
// as a wrong API key or an outage. Rows that exist are not changed, so it can be
// run again.
func (j Job[Request]) Run(ctx context.Context) (Tally, error) {
	// An idempotency key would cost the server a slow hash for each request, and a repeat is harmless.
	ctx, cancel := context.WithCancel(client.WithoutIdempotencyKey(ctx))
	defer cancel()
	// Short stretches must overlap to run in parallel. Long ones need not, and would fill the memory.
	started := make(chan stretch[Request], j.Parallel/j.Sender.stretch)
	go j.start(ctx, started)

	var tally Tally
	for {
		var s stretch[Request]
		var more bool
		select {
		case s, more = <-started:
		case <-ctx.Done(): // The reader may be waiting on a pipe.
		}
		switch {
		case !more && ctx.Err() != nil:
			return tally, context.Cause(ctx)
		case !more:
			return tally, j.File.Err()
		}
		if err := j.count(&tally, s); err != nil {
			return tally, cmp.Or(context.Cause(ctx), err)
		}
	}
}

func (j Job[Request]) start(ctx context.Context, started chan<- stretch[Request]) {
	defer close(started)
	slots := make(chan struct{}, j.Parallel)
	var stopped atomic.Bool
	for rows := range stretches(ctx, j.File.Rows, j.Sender.batch, j.Sender.stretch) {
		s := stretch[Request]{rows: rows, batches: j.Sender.batches(rows), results: slices.Repeat([]error{errNotSent}, len(rows))}
		s.finished = make(chan []int, len(s.batches))
		select {
		case started <- s:
		case <-ctx.Done():
			return
		}
		for _, batch := range s.batches {
			slots <- struct{}{}
			skip := stopped.Load() // Not in the goroutine, which a later one may overtake.
			go func() {
				if !skip && slices.ContainsFunc(s.send(ctx, j.Sender, batch), stopsImport) {
					stopped.Store(true)
				}
				s.finished <- batch
				<-slots
			}()
		}
	}
}

func (s stretch[Request]) send(ctx context.Context, sender Sender[Request], batch []int) []error {
	requests := make([]Request, len(batch))
	for n, i := range batch {
		requests[n] = s.rows[i].Request
	}
	results := sender.send(ctx, requests)
	for n, i := range batch {
		s.results[i] = results[n]
	}
	return results
}

// count waits for a stretch, and counts each row that has a verdict. It returns the first error that stops the import.
func (j Job[Request]) count(tally *Tally, s stretch[Request]) (stop error) {
	rows := tally.Imported + tally.Existing + tally.Bad
	for range s.batches {
		if batch := <-s.finished; !stopsImport(s.results[batch[0]]) {
			rows += len(batch)
			j.Progress(rows)
		}
	}
	for i, row := range s.rows {
		switch result := s.results[i]; {
		case row.Err == nil && stopsImport(result):
			if stop == nil && !errors.Is(result, errNotSent) {
				stop = fmt.Errorf("line %d: %w", row.Line, result)
			}
		case row.Err == nil && result == nil:
			tally.Imported++
		case client.CodeOf(result) == client.Exists:
			tally.Existing++
		default:
			tally.Bad++
			j.Report(row.bad(cmp.Or(row.Err, result)))
		}
	}
	return stop
}

func stopsImport(result error) bool {
	return slices.Contains([]client.Code{client.Unavailable, client.Unauthorized, client.Forbidden, client.NotFound}, client.CodeOf(result))
}

func (r Row[Request]) bad(err error) BadRow {
	if r.name != "" {
		return BadRow{Line: r.Line, Cause: fmt.Sprintf("%.80q: %s", r.name, causeOf(err))}
	}
	return BadRow{Line: r.Line, Cause: causeOf(err)}
}

// causeOf returns a refusal's detail, without its code.
func causeOf(err error) string {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return e.Detail
	}
	if e, ok := errors.AsType[*problem.Error](err); ok {
		return e.Detail
	}
	return err.Error()
}
