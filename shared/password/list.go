package passwordsync

import (
	"context"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/store"
)

const (
	defaultPageSize = 50
	maxPageSize     = 200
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
	limit, err := field.Int("limit", filter.Limit, defaultPageSize, 1, maxPageSize)
	if err != nil {
		return wire.TaskList{}, err
	}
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
		tasks, err := forEachTask(ctx, s, page.Entries, always, func(_ *unit, task *synctask.Task) (*synctask.Task, error) { return task, nil })
		if err != nil {
			return wire.TaskList{}, err
		}
		for i, task := range tasks {
			if len(list.Tasks) == limit {
				page.Next = &page.Entries[i-1]
				break
			}
			if task != nil && matches(filter, task) && !slices.ContainsFunc(list.Tasks, func(t wire.Task) bool { return t.TaskID == task.ID }) {
				list.Tasks = append(list.Tasks, task.View())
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
	if filter.Target != "" {
		if err := field.Name("target", filter.Target); err != nil {
			return position{}, err
		}
	}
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
	default:
		return position{}, problem.Invalid("status", "must be PENDING, IN_FLIGHT, COMMITTED or FAILED")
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

func matches(filter wire.TaskFilter, task *synctask.Task) bool {
	return (filter.Status == "" || filter.Status == task.Status) &&
		(filter.Open == nil || *filter.Open == task.Open) &&
		(filter.Target == "" || slices.ContainsFunc(task.Deliveries, func(d synctask.Delivery) bool { return d.Target == filter.Target }))
}
