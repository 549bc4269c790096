package passwordsync

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/lease"
	"github.com/lockstep/lockstep/shared/storage/store"
)

// Recover takes back the tasks of a process that has gone, and queues all that
// wait. Call it only at start-up, and only as the store's sole process: nobody
// else can then be at work on a task.
func (s *Service) Recover(ctx context.Context) error {
	// A nudge moves a task further along the index, so list first.
	var open []store.Entry
	err := s.pages(ctx, store.Query{Index: store.Due, Limit: sweepPageSize}, func(entries []store.Entry) bool {
		open = append(open, entries...)
		return true
	})
	for entries := range slices.Chunk(open, sweepPageSize) {
		err = cmp.Or(err, s.nudge(ctx, entries, always, recoverTask))
	}
	return err
}

func recoverTask(u *unit, task *synctask.Task) (nudge bool, err error) {
	grant := grantOf(task)
	if task.Resume(u.Now()) == nil {
		if err := lease.Release(u.Tx, grant); err != nil && !errors.Is(err, lease.ErrLost) {
			return false, err
		}
	}
	return task.Status == wire.Pending, nil
}
