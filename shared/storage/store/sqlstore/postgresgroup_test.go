package sqlstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/platform/panics"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/storetest"
)

// sleepers are calls that each ask for a time at the server. A group takes as long as its slowest.
type sleepers struct {
	grouper[time.Duration, time.Duration]
	calls sync.WaitGroup
	mu    sync.Mutex
	sizes []int
}

func newSleepers() *sleepers {
	s := &sleepers{}
	s.run = func(ctx context.Context, group []*member[time.Duration, time.Duration]) {
		s.mu.Lock()
		s.sizes = append(s.sizes, len(group))
		s.mu.Unlock()
		var longest time.Duration
		for _, m := range group {
			longest = max(longest, m.in)
		}
		sleep(ctx, longest)
		for _, m := range group {
			m.out, m.err = m.in, ctx.Err()
		}
	}
	return s
}

func (s *sleepers) start(ctx context.Context, t *testing.T, count int, takes time.Duration, want error) {
	for range count {
		s.calls.Go(func() {
			if got, err := s.do(ctx, takes); !errors.Is(err, want) || err == nil && got != takes {
				t.Errorf("a call for %v got %v, %v", takes, got, err)
			}
		})
		synctest.Wait()
	}
}

func TestCallsThatWaitForALaneShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSleepers()
		s.start(t.Context(), t, lanes+maxMembers+3, time.Millisecond, nil)
		s.calls.Wait()
		require.ElementsMatch(t, append(slices.Repeat([]int{1}, lanes), maxMembers, 3), s.sizes)
	})
}

func TestStuckCallsHoldUpOthersOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newSleepers(), time.Now()
		s.start(t.Context(), t, lanes, time.Hour, nil)
		_, err := s.do(t.Context(), time.Millisecond)
		require.NoError(t, err)
		require.Equal(t, patience+time.Millisecond, time.Since(began))
		s.calls.Wait()
	})
}

func TestAGroupGoesOnUntilItsLastCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSleepers()
		for _, secondLeaves := range []error{nil, context.DeadlineExceeded} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			s.start(t.Context(), t, lanes, time.Millisecond, nil)
			s.start(ctx, t, 1, time.Minute, context.DeadlineExceeded)
			if secondLeaves == nil {
				ctx = t.Context()
			}
			s.start(ctx, t, 1, time.Minute, secondLeaves)
			s.calls.Wait()
			cancel()
			synctest.Wait()
			require.Zero(t, s.busy)
		}
	})
}

func commitAsOneGroup(t *testing.T, s *Store, commits ...[]store.Write) (errs []error) {
	var group []*commitMember
	for _, writes := range commits {
		group = append(group, &commitMember{ctx: t.Context(), in: writes})
	}
	s.engine.(*postgresEngine).commitTogether(t.Context(), group)
	for _, m := range group {
		errs = append(errs, m.err)
	}
	return errs
}

func TestEachCommitInAGroupIsAllOrNothing(t *testing.T) {
	address := testenv.Postgres(t)
	s, taken := postgresAt(address).open(t), record("taken")
	require.NoError(t, s.Commit(t.Context(), taken, record("taken2"), record("taken3")))
	absent := func(sort string) store.Write { return store.Write{Record: record(sort).Record, CheckOnly: true} }

	errs := commitAsOneGroup(t, s, []store.Write{record("a")}, []store.Write{record("taken")}, []store.Write{absent("z")}, []store.Write{record("a")})
	require.Equal(t, []error{nil, store.ErrConflict, nil, errAlone}, errs)

	errs = commitAsOneGroup(t, s,
		[]store.Write{record("b"), record("y"), absent("z")},
		[]store.Write{record("half"), record("taken2")},
		[]store.Write{record("checked"), absent("taken3")},
		[]store.Write{record("a")},
		[]store.Write{storetest.Remove(taken.Record)},
	)
	require.Equal(t, []error{nil, store.ErrConflict, store.ErrConflict, store.ErrConflict, nil}, errs)
	holds(t, s, "a", "b", "taken2", "taken3", "y")

	var transactions int
	require.NoError(t, session(t, address, "").QueryRow(t.Context(), "SELECT count(DISTINCT xmin::text) FROM lockstep_records").Scan(&transactions))
	require.Equal(t, 3, transactions)
}

func TestALockedRowBreaksUpItsGroup(t *testing.T) {
	address, locked := testenv.Postgres(t), record("locked")
	s := postgresAt(address).open(t)
	require.NoError(t, s.Commit(t.Context(), locked))
	session(t, address, "BEGIN; SELECT FROM lockstep_records FOR UPDATE")
	errs := commitAsOneGroup(t, s, []store.Write{record("free")}, []store.Write{storetest.Replace(locked.Record, "new")})
	require.Equal(t, []error{errAlone, errAlone}, errs)
	holds(t, s, "locked")
}

// endsAt is a context that has ended from its nth check on.
type endsAt struct {
	context.Context
	n int
}

func (c *endsAt) Err() error {
	if c.n--; c.n > 0 {
		return nil
	}
	return context.DeadlineExceeded
}

func TestAGroupCommitsNothingForACallerWhoHasGivenUp(t *testing.T) {
	for name, check := range map[string]int{"while it waits for a connection": 1, "between its round trips": 2} {
		s := postgresAt(testenv.Postgres(t)).open(t)
		gone := &commitMember{ctx: &endsAt{t.Context(), check}, in: []store.Write{record("late"), record("later")}[:check]}
		patient := &commitMember{ctx: t.Context(), in: []store.Write{record("kept")}}
		s.engine.(*postgresEngine).commitTogether(t.Context(), []*commitMember{gone, patient})
		require.Equal(t, []error{context.DeadlineExceeded, nil}, []error{gone.err, patient.err}, name)
		holds(t, s, "kept")
	}
}

func TestAPanicFailsItsGroupAndFreesItsLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSleepers()
		s.start(t.Context(), t, lanes, time.Millisecond, nil)
		s.run = func(context.Context, []*member[time.Duration, time.Duration]) { panic("a bug") }
		s.start(t.Context(), t, 2, time.Millisecond, panics.ErrPanicked)
		s.calls.Wait()
		synctest.Wait()
		require.Zero(t, s.busy)
	})
}
