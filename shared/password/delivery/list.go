package delivery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	defaultPageSize = 50
	// maxIndexReads bounds the work for one page when a filter matches little.
	maxIndexReads = 10
)

// position is a place in a run of indexes that are listed one after another.
type position struct {
	indexes []store.Index
	after   *store.Entry
}

// Tasks returns a page of the tasks that match a filter, newest first.
func (s *Service) Tasks(ctx context.Context, filter wire.TaskFilter) (wire.TaskList, error) {
	if err := field.Check(&filter); err != nil {
		return wire.TaskList{}, err
	}
	limit := field.Or(filter.Limit, defaultPageSize)
	at, err := startOf(filter)
	if err != nil {
		return wire.TaskList{}, err
	}
	var list wire.TaskList
	for reads := 0; reads < maxIndexReads && len(at.indexes) > 0 && len(list.Tasks) < limit; reads++ {
		page, err := s.DB.Store.Index(ctx, store.Query{Index: at.indexes[0], NewestFirst: true, After: at.after, Limit: limit})
		if err != nil {
			return wire.TaskList{}, err
		}
		tasks, err := forEachTask(ctx, s, page.Entries, always, func(tx *txn.Tx, t *task.Task) (*task.Task, error) {
			if !matches(filter, t) {
				return nil, nil
			}
			return unlessErased(tx, t)
		})
		if err != nil {
			return wire.TaskList{}, err
		}
		for i, t := range tasks {
			if len(list.Tasks) == limit {
				page.Next = &page.Entries[i-1]
				break
			}
			if t != nil && !slices.ContainsFunc(list.Tasks, func(listed wire.Task) bool { return listed.TaskID == t.ID }) {
				list.Tasks = append(list.Tasks, t.View())
			}
		}
		if at.after = page.Next; at.after == nil {
			at.indexes = at.indexes[1:]
		}
	}
	list.Cursor = at.cursor()
	return list, nil
}

// startOf picks the smallest indexes that hold every match, and finds the cursor in them.
func startOf(filter wire.TaskFilter) (position, error) {
	at := position{indexes: []store.Index{store.Created}}
	onlyOpen := filter.Open != nil && *filter.Open
	switch filter.Status {
	case wire.Pending, wire.InFlight:
		at.indexes = []store.Index{store.Due}
	case wire.Failed, wire.Committed:
		if onlyOpen {
			at.indexes = []store.Index{store.Failed}
		}
	case "":
		if onlyOpen {
			at.indexes = []store.Index{store.Failed, store.Due}
		}
	}
	if filter.Cursor == "" {
		return at, nil
	}
	index, rest, _ := strings.Cut(filter.Cursor, ".")
	i := slices.Index(at.indexes, store.Index(index))
	entry, err := store.ParseCursor(rest)
	if i < 0 || rest != "" && err != nil {
		return position{}, problem.Invalid("cursor", "is not from an earlier page with these filters")
	}
	if at.indexes = at.indexes[i:]; rest != "" {
		at.after = &entry
	}
	return at, nil
}

func (p position) cursor() string {
	switch {
	case len(p.indexes) == 0:
		return ""
	case p.after == nil:
		return string(p.indexes[0]) + "."
	}
	return string(p.indexes[0]) + "." + p.after.Cursor()
}

func matches(filter wire.TaskFilter, t *task.Task) bool {
	return (filter.Status == "" || filter.Status == t.Status) &&
		(filter.Open == nil || *filter.Open == t.Open) &&
		(filter.Target == "" || slices.ContainsFunc(t.Deliveries, func(d task.Delivery) bool { return d.Target == filter.Target }))
}

// parallelTasks is how many tasks a listing or a sweep works on at a time.
const parallelTasks = 8

// pages visits an index page by page, until it ends or visit returns false.
func (s *Service) pages(ctx context.Context, query store.Query, visit func([]store.Entry) bool) error {
	for {
		page, err := s.DB.Store.Index(ctx, query)
		if err != nil {
			return fmt.Errorf("list %s tasks: %w", query.Index, err)
		}
		if !visit(page.Entries) || page.Next == nil {
			return nil
		}
		query.After = page.Next
	}
}

// forEachTask runs a transaction on each task that an index points at, and returns
// the answers in order. The index may lag, so the task is read afresh; the
// answer for one that is gone, that failed, or that was skipped for lack of time
// is the zero value. One task's error does not stop the others.
func forEachTask[A any](ctx context.Context, s *Service, entries []store.Entry, inTime func() bool, decide func(*txn.Tx, *task.Task) (A, error)) ([]A, error) {
	answers := make([]A, len(entries))
	var group errgroup.Group
	group.SetLimit(parallelTasks)
	for i, entry := range entries {
		group.Go(func() (err error) {
			if !inTime() {
				return nil
			}
			answers[i], err = txn.Run(ctx, s.DB, func(tx *txn.Tx) (A, error) {
				t, err := s.Find(tx, task.IDOf(entry.Key))
				if t == nil {
					var none A
					return none, err
				}
				return decide(tx, t)
			})
			return err
		})
	}
	return answers, group.Wait()
}

func always() bool { return true }
