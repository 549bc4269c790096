package client

import (
	"context"
	"iter"
	"time"

	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// waitPause keeps WaitTask from spinning if a server does not hold the request.
const waitPause = 100 * time.Millisecond

// Task returns a task, whatever its status.
func (c *Client) Task(ctx context.Context, id string) (Task, error) {
	return doNamed(ctx, c, route.GetTask, id, wire.TaskQuery{})
}

// WaitTask returns a task once it is [Committed] or [Failed]. A failed task is not
// an error: look at its Status. The wait has no limit but ctx, and a fault
// that outlasts the retries.
func (c *Client) WaitTask(ctx context.Context, id string) (Task, error) {
	for {
		task, err := doNamed(ctx, c, route.GetTask, id, wire.TaskQuery{Wait: new(20)})
		if err != nil || task.Status == Committed || task.Status == Failed {
			return task, err
		}
		select {
		case <-ctx.Done():
			return task, ctx.Err()
		case <-time.After(waitPause):
		}
	}
}

// ListTasks returns one page of tasks, newest first. [Client.Tasks] reads them all.
func (c *Client) ListTasks(ctx context.Context, filter TaskFilter) (TaskList, error) {
	return do(ctx, c, route.ListTasks, filter)
}

// Tasks yields every task that matches, in pages of filter.Limit. An error ends it.
func (c *Client) Tasks(ctx context.Context, filter TaskFilter) iter.Seq2[Task, error] {
	return pages(filter.Cursor, func(cursor string) ([]Task, string, error) {
		filter := filter
		filter.Cursor = cursor
		page, err := c.ListTasks(ctx, filter)
		return page.Tasks, page.Cursor, err
	})
}

// RetryTask reopens a failed task. It returns the task to follow, which
// after a force may be a new one.
func (c *Client) RetryTask(ctx context.Context, id string, request RetryRequest) (Task, error) {
	return doNamed(ctx, c, route.RetryTask, id, request)
}

// CancelTask closes an open task.
func (c *Client) CancelTask(ctx context.Context, id string) (Task, error) {
	return doNamed(ctx, c, route.CancelTask, id, wire.Empty{})
}
