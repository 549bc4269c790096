package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/shared/platform/panics"
)

const (
	// lanes is how many groups of one sort are at the server at a time. With two, the server
	// works on one while the other waits for the disk or the network.
	lanes = 2
	// patience is how long a call waits for a lane. So calls that are stuck, as behind a
	// lock, hold up the others only for this long.
	patience = 25 * time.Millisecond
	// maxMembers bounds a group.
	maxMembers = 64
)

// errAlone is a member's result if it has had no effect, and must be run by itself.
var errAlone = errors.New("the call cannot be part of this group")

// grouper lets the calls that arrive while the server is busy share a transaction, whose
// round trip, set-up and flush cost more than their statements. A call that finds a lane free waits for nothing.
type grouper[In, Out any] struct {
	// run sets the result of each member. It does not give errAlone to a group of one.
	run func(ctx context.Context, group []*member[In, Out])

	mu      sync.Mutex
	busy    int
	waiting []*member[In, Out]
}

type member[In, Out any] struct {
	// ctx is the caller's, and may end before the group's.
	ctx context.Context
	in  In
	out Out
	err error

	done chan struct{}
	// leave is set when the member joins a group. It tells the group that its caller has given up.
	leave func()
}

func (g *grouper[In, Out]) do(ctx context.Context, in In) (out Out, err error) {
	if err := ctx.Err(); err != nil {
		return out, err
	}
	m := &member[In, Out]{ctx: ctx, in: in, done: make(chan struct{})}
	if g.takeLaneOrWait(m) {
		defer g.passLane()
	} else if !g.await(ctx, m) {
		return out, ctx.Err()
	} else if !errors.Is(m.err, errAlone) {
		return m.out, m.err
	}
	g.run(ctx, []*member[In, Out]{m})
	return m.out, m.err
}

func (g *grouper[In, Out]) takeLaneOrWait(m *member[In, Out]) (took bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if took = g.busy < lanes; took {
		g.busy++
	} else {
		g.waiting = append(g.waiting, m)
	}
	return took
}

// await reports whether a waiting member has a result. It has none if ctx ends first.
func (g *grouper[In, Out]) await(ctx context.Context, m *member[In, Out]) bool {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for {
		select {
		case <-m.done:
			return true
		case <-timer.C:
			if g.withdraw(m) {
				m.err = errAlone
				return true
			}
		case <-ctx.Done():
			if !g.withdraw(m) {
				m.leave()
			}
			return false
		}
	}
}

// withdraw reports whether the member was still waiting.
func (g *grouper[In, Out]) withdraw(m *member[In, Out]) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.waiting, m)
	if i >= 0 {
		g.waiting = slices.Delete(g.waiting, i, i+1)
	}
	return i >= 0
}

// passLane gives a lane to those who wait, or frees it.
func (g *grouper[In, Out]) passLane() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.busy--
		return
	}
	group := slices.Clone(g.waiting[:min(len(g.waiting), maxMembers)])
	g.waiting = slices.Delete(g.waiting, 0, len(group))

	// The group goes on for as long as any of its callers waits.
	ctx, cancel := context.WithCancel(context.Background())
	var left atomic.Int64
	leave := func() {
		if left.Add(1) == int64(len(group)) {
			cancel()
		}
	}
	for _, m := range group {
		m.leave = leave
	}
	go func() {
		defer g.passLane()
		defer cancel()
		err := g.runRecovering(ctx, group)
		for _, m := range group {
			m.err = cmp.Or(err, m.err)
			close(m.done)
		}
	}()
}

// runRecovering is for a goroutine that no request's handler protects.
func (g *grouper[In, Out]) runRecovering(ctx context.Context, group []*member[In, Out]) (err error) {
	defer panics.Recover(ctx, &err)
	g.run(ctx, group)
	return nil
}
