package txn_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// bump is a step that adds one to a record.
func bump(t *testing.T, tx *txn.Tx, key store.Key) {
	var value int
	_, err := tx.Get(key, &value)
	require.NoError(t, err)
	tx.Put(key, value+1, store.Schedule{})
}

// before is the fault that lets a rival commit first.
func before(rival func()) fault { return func(apply func() error) error { rival(); return apply() } }

func TestTwoEditsOfOneRecordBothCount(t *testing.T) {
	db := newDB(t)
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		bump(t, tx, counter)
		bump(t, tx, counter)
		return nil
	}))
	holds(t, db, counter, 2)
}

func TestAListShowsTheTransactionsOwnWrites(t *testing.T) {
	db, watched := newDB(t), &memstore.Watched{}
	db.Store = watched
	a, b, c, d := numbers.Key("1", "a"), numbers.Key("1", "b"), numbers.Key("1", "c"), numbers.Key("1", "d")
	add(t, db, b, 5)
	add(t, db, c, 7)
	watched.Trips = 0
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		values, err := txn.All[int](tx, a.Partition)
		require.Equal(t, []int{5, 7}, values)
		bump(t, tx, a)
		bump(t, tx, c)
		bump(t, tx, d)
		tx.Delete(b)
		tx.Delete(d)
		tx.Create(second, 9, store.Schedule{})
		values, _ = txn.All[int](tx, a.Partition)
		require.Equal(t, []int{1, 8}, values)
		return err
	}))
	require.Equal(t, 2, watched.Trips, "one list and one commit")
	for key, want := range map[store.Key]int{a: 1, b: 0, c: 8, d: 0} {
		holds(t, db, key, want)
	}
}

func TestAPutWritesTheValueAsItWasThen(t *testing.T) {
	db := newDB(t)
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		value := new(1)
		tx.Put(counter, value, store.Schedule{})
		*value = 2
		return nil
	}))
	holds(t, db, counter, 1)
}

func TestARecordOfAnUndeclaredKindIsNotWritten(t *testing.T) {
	db := newDB(t)
	err := db.Update(t.Context(), func(tx *txn.Tx) error {
		bump(t, tx, counter)
		tx.Put(store.Key{Partition: "undeclared#1", Sort: "a"}, 1, store.Schedule{})
		return nil
	})
	require.ErrorIs(t, err, kind.ErrUnknown)
	holds(t, db, counter, 0)
}

// copySecond makes counter 10 more than second, which it only reads.
func copySecond(t *testing.T, db *txn.DB) error {
	return db.Update(t.Context(), func(tx *txn.Tx) error {
		var seen int
		_, err := tx.Get(second, &seen)
		tx.Depend(second)
		bump(t, tx, counter)
		tx.Put(counter, 10+seen, store.Schedule{})
		return err
	})
}

func TestACommitDependsOnARecordThatItOnlyRead(t *testing.T) {
	for name, c := range map[string]struct {
		initial int
		first   []fault
	}{
		"created":                      {0, nil},
		"changed":                      {1, nil},
		"changed after a lost request": {1, []fault{lostRequest}},
	} {
		db := newDB(t)
		add(t, db, counter, 1)
		add(t, db, second, c.initial)
		rival := before(func() { add(t, db, second, 1) })
		require.NoError(t, copySecond(t, through(db, append(c.first, rival)...)), name)
		holds(t, db, counter, 10+c.initial+1)
	}
}

func TestACommitThatMayStillArriveIsNotCalledLost(t *testing.T) {
	db := newDB(t)
	add(t, db, counter, 1)
	var arrive func() error
	delayed := func(apply func() error) error { arrive = apply; return errNoReply }
	err := copySecond(t, through(db, delayed, before(func() { add(t, db, second, 1) })))
	require.ErrorIs(t, err, txn.ErrUnknownOutcome)

	require.NoError(t, remove(t.Context(), db, second))
	require.NoError(t, arrive())
	holds(t, db, counter, 10)
}

func TestADependencyThatChangesAfterTheCommitDoesNotRepeatIt(t *testing.T) {
	db := newDB(t)
	add(t, db, second, 1)
	require.NoError(t, through(db, lostReply, before(func() { add(t, db, second, 1) })).Update(t.Context(), func(tx *txn.Tx) error {
		tx.Depend(second)
		bump(t, tx, counter)
		return nil
	}))
	holds(t, db, counter, 1)
}

func TestADependencyAloneCommitsNothing(t *testing.T) {
	never := func(func() error) error { t.Error("it committed"); return nil }
	require.NoError(t, through(newDB(t), never).Update(t.Context(), func(tx *txn.Tx) error {
		tx.Depend(counter)
		return nil
	}))
}

func TestWorkRunsOnceAndOnlyAfterItsCommit(t *testing.T) {
	refusal := problem.New(problem.Mismatch, "wrong")
	for name, test := range map[string]struct {
		faults []fault
		end    func(*txn.Tx) error
		want   []string
	}{
		"a commit":           {nil, func(*txn.Tx) error { return nil }, []string{"b", "second a"}},
		"a second attempt":   {[]fault{busy}, func(*txn.Tx) error { return nil }, []string{"b", "second a"}},
		"a lost reply":       {[]fault{lostReply}, func(*txn.Tx) error { return nil }, []string{"b", "second a"}},
		"an unknown outcome": {[]fault{lostRequest, lostRequest, lostRequest, lostRequest}, func(*txn.Tx) error { return nil }, nil},
		"a refusal":          {nil, func(*txn.Tx) error { return refusal }, nil},
		"a counted refusal":  {nil, func(tx *txn.Tx) error { return tx.Refuse(refusal, counter) }, nil},
		"a replay":           {nil, func(tx *txn.Tx) error { tx.Discard(); tx.Touch(); return nil }, nil},
	} {
		db := newDB(t)
		var ran []string
		note := func(what string) func(context.Context) {
			return func(context.Context) {
				holds(t, db, counter, 1)
				ran = append(ran, what)
			}
		}
		_ = through(db, test.faults...).Update(t.Context(), func(tx *txn.Tx) error {
			bump(t, tx, counter)
			tx.AfterCommit("a", note("first a"))
			tx.AfterCommit("b", note("b"))
			tx.AfterCommit("a", note("second a"))
			return test.end(tx)
		})
		require.Equal(t, test.want, ran, name)
	}
}

func TestACountedRefusalDropsTheOtherStepsButDependsOnTheirRecords(t *testing.T) {
	db, attempts := newDB(t), 0
	err := through(db, before(func() { add(t, db, second, 5) })).Update(t.Context(), func(tx *txn.Tx) error {
		attempts++
		bump(t, tx, second)
		bump(t, tx, counter)
		return tx.Refuse(problem.New(problem.Mismatch, "wrong"), counter)
	})
	require.Equal(t, problem.Mismatch, problem.CodeOf(err))
	require.Equal(t, 2, attempts)
	holds(t, db, counter, 1)
	holds(t, db, second, 5)
}

func TestATransactionCannotSucceedAfterARefusal(t *testing.T) {
	db := newDB(t)
	err := db.Update(t.Context(), func(tx *txn.Tx) error {
		_ = tx.Refuse(problem.New(problem.Mismatch, "wrong"), second)
		bump(t, tx, counter)
		return nil
	})
	require.ErrorIs(t, err, store.ErrInvalid)
	holds(t, db, counter, 0)
}

func TestCreateReplacesNothingWhateverIsReadLater(t *testing.T) {
	db := newDB(t)
	add(t, db, counter, 1)
	errConflicted := errors.New("the first attempt conflicted")
	err := db.Update(t.Context(), func(tx *txn.Tx) error {
		if tx.Repeated() {
			return errConflicted
		}
		tx.Create(counter, 7, store.Schedule{})
		_, err := tx.List(counter.Partition)
		bump(t, tx, counter)
		return err
	})
	require.ErrorIs(t, err, errConflicted)
	holds(t, db, counter, 1)
}

func TestAPutNeedsNoGetToReplaceARecord(t *testing.T) {
	db := newDB(t)
	add(t, db, counter, 1)
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		require.False(t, tx.Repeated())
		tx.Put(counter, 7, store.Schedule{})
		return nil
	}))
	holds(t, db, counter, 7)
}
