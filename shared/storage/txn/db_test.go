package txn_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

func slow(apply func() error) error {
	time.Sleep(5 * time.Millisecond)
	return apply()
}

func TestWritersWhoCollideEachHaveOneEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, answers := newDB(t), make([]int, 100)
		var writers sync.WaitGroup
		for i := range answers {
			writers.Go(func() {
				var err error
				if answers[i], err = increment(t.Context(), through(db, slices.Repeat([]fault{slow}, 1000)...), counter); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		holds(t, db, counter, len(answers))
		if slices.Sort(answers); len(slices.Compact(slices.Clone(answers))) != len(answers) {
			t.Errorf("two writers got the same answer: %v", answers)
		}
	})
}

func TestAStoreThatStaysBusyIsUnavailableInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, began := newDB(t), time.Now()
		// Pauses that did not grow would use these up, and get through.
		answer, err := increment(t.Context(), through(db, slices.Repeat([]fault{busy}, 500)...), counter)
		if answer != 0 || !errors.Is(err, store.ErrBusy) || problem.CodeOf(err) != problem.Unavailable {
			t.Errorf("got %d, %v", answer, err)
		}
		if took := time.Since(began); took >= 30*time.Second {
			t.Errorf("it took %v, and API Gateway waits for 30 s", took)
		}
		holds(t, db, counter, 0)
	})
}

func TestOnlyASuccessOrAMarkedRefusalCommits(t *testing.T) {
	refusal := problem.New(problem.Mismatch, "wrong")
	for name, test := range map[string]struct {
		end     func(*txn.Tx) error
		code    problem.Code
		written int
	}{
		"success":          {func(*txn.Tx) error { return nil }, "", 1},
		"marked refusal":   {func(tx *txn.Tx) error { return tx.Refuse(refusal, counter) }, problem.Mismatch, 1},
		"plain refusal":    {func(*txn.Tx) error { return refusal }, problem.Mismatch, 0},
		"later failure":    {func(tx *txn.Tx) error { _ = tx.Refuse(refusal, counter); return errNoReply }, problem.Unavailable, 0},
		"discarded":        {func(tx *txn.Tx) error { tx.Discard(); return nil }, "", 0},
		"deleted again":    {func(tx *txn.Tx) error { tx.Delete(counter); return nil }, "", 0},
		"the last Put won": {func(tx *txn.Tx) error { tx.Put(counter, 2, store.Schedule{}); return nil }, "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDB(t)
			err := db.Update(t.Context(), func(tx *txn.Tx) error {
				tx.Put(counter, 1, store.Schedule{})
				return test.end(tx)
			})
			if problem.CodeOf(err) != test.code {
				t.Errorf("got %v, want %q", err, test.code)
			}
			holds(t, db, counter, test.written)
		})
	}
}

// Otherwise a failing store would give a guesser free attempts.
func TestACountedRefusalIsNotReturnedWithoutItsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, f := range []fault{busy, lostRequest} {
			err := through(newDB(t), slices.Repeat([]fault{f}, 1000)...).Update(t.Context(), func(tx *txn.Tx) error {
				tx.Put(counter, 1, store.Schedule{})
				return tx.Refuse(problem.New(problem.Mismatch, "wrong"), counter)
			})
			if problem.CodeOf(err) != problem.Unavailable {
				t.Errorf("got %v, want unavailable", err)
			}
		}
	})
}

func TestADecisionKeepsSeeingWhatItFirstRead(t *testing.T) {
	db, sibling := newDB(t), store.Key{Partition: counter.Partition, Sort: "b"}
	add(t, db, counter, 1)
	add(t, db, sibling, 5)
	var seen [][]int
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		if _, err := tx.Get(counter, new(int)); err != nil {
			return err
		}
		if !tx.Repeated() {
			add(t, db, counter, 1)
		}
		values, err := txn.All[int](tx, counter.Partition)
		seen = append(seen, values)
		tx.Put(counter, values[0]+values[1], store.Schedule{})
		return err
	}))
	if !slices.EqualFunc(seen, [][]int{{1, 5}, {2, 5}}, slices.Equal) {
		t.Errorf("the runs saw %v", seen)
	}
	holds(t, db, counter, 7)
}
