package synctask

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

const heldByRestore = "held by a restore: the target may have a newer password than the backup; retry only if the user has not changed it since"

// Hold fails a waiting or running task that comes from an out-of-date backup, by
// ending its time. Left to run, it could carry an old password over a newer one.
func (t *Task) Hold(now time.Time) {
	t.Restored = t.Open
	for i := range t.Deliveries {
		d := &t.Deliveries[i]
		if d.Force = false; d.unsettled() {
			d.Error = heldByRestore
		}
	}
	switch t.Status {
	case wire.Pending:
		t.DueAt = now.Add(-neglectLimit)
		t.GiveUp(now)
	case wire.InFlight:
		t.Deadline = now
		t.TimeOut(now)
	}
}

// Held reports whether the task is open and came from a backup. Tasks that
// release 1 restored show that only in their deliveries' errors.
func (t *Task) Held() bool {
	return t.NeedsPerson() && (t.Restored || slices.ContainsFunc(t.Deliveries, func(d Delivery) bool { return d.Error == heldByRestore }))
}
