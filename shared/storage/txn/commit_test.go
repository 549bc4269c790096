package txn_test

import (
	"errors"
	"math/rand/v2"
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

// then runs meanwhile after a fault, before the writer gets its error.
func then(f fault, meanwhile func()) fault {
	return func(apply func() error) error {
		defer meanwhile()
		return f(apply)
	}
}

func TestACommitWithoutAnAnswerHasOneEffect(t *testing.T) {
	type world struct {
		others func(times int) func()
		late   *func() error
	}
	for name, test := range map[string]struct {
		faults func(world) []fault
		// answer and final count from the value at the start.
		answer, final int
	}{
		"lost reply":   {func(world) []fault { return []fault{lostReply} }, 1, 1},
		"lost request": {func(world) []fault { return []fault{lostRequest} }, 1, 1},
		"both in turn": {func(world) []fault { return []fault{lostRequest, lostReply, lostReply} }, 1, 1},
		"lost reply, then a busy store": {func(world) []fault {
			return append([]fault{lostReply}, slices.Repeat([]fault{busy}, 10)...)
		}, 1, 1},
		"lost reply, then other writers":   {func(w world) []fault { return []fault{then(lostReply, w.others(11))} }, 1, 12},
		"lost request, then other writers": {func(w world) []fault { return []fault{then(lostRequest, w.others(11))} }, 12, 12},
		"the request arrives just before its copy": {func(w world) []fault {
			return []fault{
				func(apply func() error) error { *w.late = apply; return errNoReply },
				func(apply func() error) error { _ = (*w.late)(); return apply() },
			}
		}, 1, 1},
		"the request arrives after the answer": {func(w world) []fault {
			return []fault{func(apply func() error) error { *w.late = apply; return errNoReply }}
		}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for _, start := range []int{0, 1, 30} {
					db, late := newDB(t), func() error { return nil }
					add(t, db, counter, start)
					others := func(times int) func() { return func() { add(t, db, counter, times) } }
					answer, err := increment(t.Context(), through(db, test.faults(world{others, &late})...), counter)
					if answer != start+test.answer || err != nil {
						t.Errorf("from %d: got %d, %v; want %d", start, answer, err, start+test.answer)
					}
					_ = late()
					holds(t, db, counter, start+test.final)
				}
			})
		})
	}
}

func TestAnOutcomeThatStaysUnknownIsUnavailable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var db *txn.DB
		crowd := func() { add(t, db, counter, 12) }
		for name, test := range map[string]struct {
			faults []fault
			final  int
		}{
			"no reply ever comes":                {slices.Repeat([]fault{lostReply}, 1000), 2},
			"the store stays busy afterwards":    {append([]fault{lostReply}, slices.Repeat([]fault{busy}, 1000)...), 2},
			"the record has forgotten the write": {[]fault{then(lostReply, crowd)}, 14},
			"the record has forgotten the read":  {[]fault{then(lostRequest, crowd)}, 13},
			"the record is gone":                 {[]fault{then(lostReply, func() { require.NoError(t, remove(t.Context(), db, counter)) })}, 0},
		} {
			db = newDB(t)
			add(t, db, counter, 1)
			answer, err := increment(t.Context(), through(db, test.faults...), counter)
			if answer != 0 || !errors.Is(err, txn.ErrUnknownOutcome) || problem.CodeOf(err) != problem.Unavailable {
				t.Errorf("%s: got %d, %v", name, answer, err)
			}
			holds(t, db, counter, test.final)
		}
	})
}

func TestAnyRecordOfACommitCanShowThatItApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, meanwhile := range map[string]func(*txn.DB){
			"the first is crowded": func(db *txn.DB) { add(t, db, counter, 20) },
			"the first was deleted and made anew": func(db *txn.DB) {
				require.NoError(t, remove(t.Context(), db, counter))
				add(t, db, counter, 1)
			},
		} {
			db := newDB(t)
			answer, err := increment(t.Context(), through(db, then(lostReply, func() { meanwhile(db) })), counter, second)
			if answer != 1 || err != nil {
				t.Errorf("%s: got %d, %v", name, answer, err)
			}
			holds(t, db, second, 1)
		}
	})
}

func TestACommitThatTheStoreCannotTakeIsKnownToHaveFailed(t *testing.T) {
	err := newDB(t).Update(t.Context(), func(tx *txn.Tx) error {
		tx.Put(counter, make([]byte, store.MaxDataSize), store.Schedule{})
		return nil
	})
	if !errors.Is(err, store.ErrInvalid) || errors.Is(err, txn.ErrUnknownOutcome) {
		t.Errorf("got %v", err)
	}
}

// Each writer also counts in a record of its own, so a double effect shows.
func TestRandomFaultsNeverDoubleOrFakeAnEffect(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			db := newDB(t)
			var running sync.WaitGroup
			own := make([]store.Key, 16)
			for i := range own {
				own[i] = store.Key{Partition: second.Partition, Sort: string(rune('a' + i))}
				faults := randomFaults(rand.New(rand.NewPCG(seed, uint64(i))), &running)
				running.Go(func() {
					_, err := increment(t.Context(), through(db, faults...), counter, own[i])
					time.Sleep(time.Minute)
					effects, _ := read(t.Context(), db, own[i])
					if effects > 1 || err == nil && effects == 0 || err != nil && !errors.Is(err, txn.ErrUnknownOutcome) {
						t.Errorf("seed %d: writer %d got %v and had %d effects", seed, i, err, effects)
					}
				})
			}
			running.Wait()
			total := 0
			for _, key := range own {
				effects, _ := read(t.Context(), db, key)
				total += effects
			}
			holds(t, db, counter, total)
		})
	}
}

func randomFaults(random *rand.Rand, running *sync.WaitGroup) []fault {
	faults := make([]fault, 20)
	for i := range faults {
		delay := time.Duration(random.IntN(20_000)) * time.Microsecond
		delayed := func(apply func() error) error {
			running.Go(func() { time.Sleep(delay); _ = apply() })
			return errNoReply
		}
		kinds := []fault{slow, slow, busy, lostRequest, delayed, then(lostReply, func() { time.Sleep(delay) })}
		faults[i] = kinds[random.IntN(len(kinds))]
	}
	return faults
}
