package task

import (
	"fmt"
	"hash/crc32"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	longestBackOff = 15 * time.Minute
	unclaimedLimit = 24 * time.Hour

	firstBusyWait = time.Second
	// maxWaits take most of a day. After that, a busy target counts as a failing one.
	maxWaits = 150

	// The gaps between resent messages double, so that they cannot multiply a backlog.
	firstRequeueGap   = 15 * time.Second
	longestRequeueGap = time.Hour
)

// backOff grows fourfold with each retry already made.
func backOff(first time.Duration, retries int) time.Duration {
	return min(min(first, longestBackOff)<<(2*min(retries, 10)), longestBackOff)
}

// busyWait doubles with each wait, so that a backlog costs few claims. It is
// shortened by up to three quarters, or a burst would come back all at once.
func (t *Task) busyWait() time.Duration {
	longest := min(firstBusyWait<<min(t.Waits, 10), longestBackOff)
	spread := crc32.ChecksumIEEE(fmt.Append(nil, t.Waits, t.ID)) % 750
	return longest - longest/1000*time.Duration(spread)
}

func (t *Task) dueAt(at time.Time) { t.DueAt, t.Requeues, t.RequeuedAt = at, 0, time.Time{} }

// WakeAt is when the sweeper should look at the task, or zero for never.
func (t *Task) WakeAt() time.Time {
	if t.Status == wire.InFlight {
		return t.Deadline
	}
	if t.Status != wire.Pending {
		return time.Time{}
	}
	since := t.DueAt
	if t.RequeuedAt.After(since) {
		since = t.RequeuedAt
	}
	wake := since.Add(min(firstRequeueGap<<min(t.Requeues, 10), longestRequeueGap))
	if limit := t.DueAt.Add(unclaimedLimit); since.Before(limit) && wake.After(limit) {
		return limit
	}
	return wake
}

// Requeue notes that a PENDING task's message is being sent again.
func (t *Task) Requeue(now time.Time) {
	t.Requeues++
	t.RequeuedAt = now
}
