package guard

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/infra/lab/history"
)

// entry is what a cell holds. The zero entry stands for none.
type entry struct {
	Version int64  `json:"version"`
	Value   string `json:"value"`
}

func (e entry) next() entry { return entry{Version: e.Version + 1, Value: rand.Text()} }

func (e entry) compare(value string) history.Outcome {
	switch e.Value {
	case "":
		return history.Empty
	case value:
		return history.OK
	}
	return history.Refused
}

// cells are the few operations that any store offers.
type cells interface {
	read(ctx context.Context, name string) (entry, error)
	// write sets the cell whatever it holds.
	write(ctx context.Context, name string, next entry) error
	// swap sets the cell only if it still holds old.
	swap(ctx context.Context, name string, old, next entry) (bool, error)
	// ifFree runs work under the cell's lease, unless someone else holds that.
	ifFree(ctx context.Context, name string, work func(context.Context) error) (bool, error)
}

// handmade is a token as applications typically implement it. Its three modes differ
// only in update.
type handmade struct {
	cells       cells
	mode        Mode
	deleteFirst bool
}

const tokenCell = "token"

func codeCell(number int64) string { return fmt.Sprint("code-", number) }

func (h handmade) Refresh(ctx context.Context) (Issued, error) {
	var made entry
	waited, err := h.update(ctx, tokenCell, func(old entry) entry {
		made = old.next()
		return made
	})
	return Issued{Version: made.Version, Value: made.Value, LockWait: waited}, err
}

func (h handmade) Verify(ctx context.Context, value string) (history.Outcome, error) {
	current, err := h.cells.read(ctx, tokenCell)
	return current.compare(value), err
}

func (h handmade) IssueCode(ctx context.Context, number int64) (string, error) {
	code := entry{}.next()
	return code.Value, h.cells.write(ctx, codeCell(number), code)
}

func (h handmade) Spend(ctx context.Context, number int64, code string) (history.Outcome, error) {
	var outcome history.Outcome
	_, err := h.update(ctx, codeCell(number), func(old entry) entry {
		if outcome = old.compare(code); outcome == history.OK {
			return entry{}
		}
		return old
	})
	return outcome, err
}

// update replaces a cell with what decide makes of it, and returns how long it
// waited for a lease.
func (h handmade) update(ctx context.Context, name string, decide func(entry) entry) (waited time.Duration, err error) {
	switch h.mode {
	case Lock:
		asked := time.Now()
		err = retry(ctx, func() (bool, error) {
			return h.cells.ifFree(ctx, name, func(held context.Context) error {
				waited = time.Since(asked)
				return h.readThenWrite(held, name, decide)
			})
		})
	case Atomic:
		err = retry(ctx, func() (bool, error) {
			old, err := h.cells.read(ctx, name)
			next := decide(old)
			if err != nil || next == old {
				return true, err
			}
			return h.cells.swap(ctx, name, old, next)
		})
	default:
		err = h.readThenWrite(ctx, name, decide)
	}
	return waited, err
}

func (h handmade) readThenWrite(ctx context.Context, name string, decide func(entry) entry) error {
	old, err := h.cells.read(ctx, name)
	next := decide(old)
	if err != nil || next == old {
		return err
	}
	if h.deleteFirst && next != (entry{}) {
		if err := h.cells.write(ctx, name, entry{}); err != nil {
			return err
		}
	}
	return h.cells.write(ctx, name, next)
}
