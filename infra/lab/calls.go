package lab

import (
	"bufio"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/lab/history"
)

const (
	callTimeout = 20 * time.Second
	// labItself is the worker number of a round's opening and closing calls.
	labItself = -1
)

func (r *round) refresh(ctx context.Context, worker int) history.Call {
	return r.record(ctx, history.Call{Worker: worker, Op: history.Refresh}, func(ctx context.Context, call *history.Call) error {
		issued, err := r.token.Refresh(ctx)
		if err == nil {
			call.Outcome, call.Version, call.Value = history.OK, issued.Version, issued.Value
			call.LockWait = history.Nanos(issued.LockWait)
		}
		return err
	})
}

func (r *round) verify(ctx context.Context, worker int, issued history.Call) history.Call {
	asked := history.Call{Worker: worker, Op: history.Verify, Version: issued.Version, Value: issued.Value}
	return r.record(ctx, asked, func(ctx context.Context, call *history.Call) (err error) {
		call.Outcome, err = r.token.Verify(ctx, call.Value)
		return err
	})
}

func (r *round) spend(ctx context.Context, worker int, number int64, code string) {
	asked := history.Call{Worker: worker, Op: history.Spend, Version: number, Value: code}
	r.record(ctx, asked, func(ctx context.Context, call *history.Call) (err error) {
		call.Outcome, err = r.token.Spend(ctx, number, code)
		return err
	})
}

// record times a call and adds it to the window.
func (r *round) record(ctx context.Context, call history.Call, do func(context.Context, *history.Call) error) history.Call {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	call.Start = history.Nanos(time.Since(r.began))
	err := do(ctx, &call)
	call.End = history.Nanos(time.Since(r.began))
	if err != nil {
		call.Outcome, call.Error = history.Unanswered, strings.ToValidUTF8(err.Error(), "?")
	}
	r.made.Add(1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.window = append(r.window, call)
	// Ignore a late answer with a lower version, but never a refresh that began later.
	if call.Op == history.Refresh && err == nil && (call.Version >= r.newest.Version || call.Start > r.newest.End) {
		r.newest = call
	}
	return call
}

// delivered is the newest value that a refresh has returned.
func (r *round) delivered() history.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest
}

// TimelineEntry is one line of the timeline.
type TimelineEntry struct {
	Round int        `json:"round"`
	Mode  guard.Mode `json:"mode"`
	history.Call
}

func (r *round) writeTimeline(calls []history.Call) error {
	if r.Timeline == nil {
		return nil
	}
	slices.SortFunc(calls, func(a, b history.Call) int { return cmp.Compare(a.Start, b.Start) })
	buffer := bufio.NewWriter(r.Timeline)
	lines := jsontext.NewEncoder(buffer)
	for _, call := range calls {
		if err := json.MarshalEncode(lines, TimelineEntry{Round: r.result.Number, Mode: r.result.Mode, Call: call}); err != nil {
			return err
		}
	}
	return buffer.Flush()
}
