package passwordsync

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/store"
)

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

// forEachTask runs a decision on each task that an index points at, and returns
// the answers in order. The index may lag, so the task is read afresh; the
// answer for one that is gone, that failed, or whose turn did not come in time
// is the zero value. One task's error does not stop the others.
func forEachTask[A any](ctx context.Context, s *Service, entries []store.Entry, inTime func() bool, decide func(*unit, *synctask.Task) (A, error)) ([]A, error) {
	answers := make([]A, len(entries))
	var group errgroup.Group
	group.SetLimit(parallelTasks)
	for i, entry := range entries {
		group.Go(func() (err error) {
			if !inTime() {
				return nil
			}
			answers[i], err = step(ctx, s, func(u *unit) (A, error) {
				task, err := u.findTask(strings.TrimPrefix(entry.Key.Partition, taskPrefix))
				if task == nil {
					var none A
					return none, err
				}
				return decide(u, task)
			})
			return err
		})
	}
	return answers, group.Wait()
}

func always() bool { return true }
