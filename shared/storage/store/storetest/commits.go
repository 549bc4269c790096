package storetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/shared/storage/store"
)

func revisionCheck(s suite) {
	first := plain("a#1", "s")
	second := Replace(first.Record, "second")
	s.refuse("replacing nothing", store.ErrConflict, second)
	s.refuse("deleting nothing", store.ErrConflict, Remove(first.Record))
	s.holds("a#1")

	s.commit(first)
	s.refuse("the same creation again", store.ErrConflict, first)
	s.commit(second)
	s.refuse("the same replacement again", store.ErrConflict, second)
	s.refuse("a stale deletion", store.ErrConflict, Remove(first.Record))
	// A float could not tell these two revisions apart.
	near := Replace(second.Record, "near")
	near.Expect--
	s.refuse("a revision that is off by one", store.ErrConflict, near)
	s.holds("a#1", second)

	s.commit(Remove(second.Record))
	s.holds("a#1")
	again := plain("a#1", "s")
	s.commit(again)
	s.refuse("a writer from before the deletion", store.ErrConflict, Replace(second.Record, "late"))
	s.holds("a#1", again)
}

func allOrNothing(s suite) {
	a, b, c := plain("a#1", "a"), plain("a#1", "b"), plain("a#1", "c")
	s.commit(a, b, c)
	good := []store.Write{Replace(a.Record, "new"), Remove(b.Record), plain("a#2", "d")}
	other := plain("a#1", "c")
	for what, bad := range map[string]store.Write{
		"creation": other, "replacement": Replace(other.Record, "new"), "deletion": Remove(other.Record),
		"replacement of nothing": Replace(plain("a#0", "x").Record, "new"),
	} {
		for at := range len(good) + 1 {
			s.refuse(fmt.Sprintf("a bad %s at %d", what, at), store.ErrConflict, slices.Insert(slices.Clone(good), at, bad)...)
		}
	}
	s.holds("a#1", a, b, c)
	s.holds("a#2")

	s.commit(good...)
	s.commit()
	s.holds("a#1", good[0], c)
	s.holds("a#2", good[2])
}

func checks(s suite) {
	held, absent := Create("a#1", "held", store.Schedule{DueAt: epoch}), plain("a#1", "absent")
	s.commit(held)
	good := []store.Write{check(held.Key, held.Revision), check(absent.Key, 0)}
	for what, bad := range map[string]store.Write{
		"another revision": check(held.Key, held.Revision-1), "absence": check(held.Key, 0), "presence": check(absent.Key, held.Revision),
	} {
		s.refuse("a lone check of "+what, store.ErrConflict, bad)
		s.refuse("a first check of "+what, store.ErrConflict, bad, plain("a#0", "x"), plain("a#2", "x"))
		s.refuse("a last check of "+what, store.ErrConflict, plain("a#0", "x"), plain("a#2", "x"), bad)
	}
	s.holds("a#0")
	s.holds("a#2")

	s.commit(good[0])
	s.commit(good[1])
	written := plain("a#2", "x")
	s.commit(append(good, written)...)
	s.holds("a#1", held)
	s.holds("a#2", written)
	s.commit(absent)
}

// noWriteSkew fails on a store that looks at a checked record without locking it.
func noWriteSkew(s suite) {
	for round := range 40 {
		pair := [2]store.Write{plain(fmt.Sprint("a#", round), "a"), plain(fmt.Sprint("a#", round), "b")}
		if round%2 == 1 {
			s.commit(pair[:]...)
			pair = [2]store.Write{Replace(pair[0].Record, "new"), Replace(pair[1].Record, "new")}
		}
		var racers sync.WaitGroup
		var winners atomic.Int64
		for i, write := range pair {
			racers.Go(func() {
				if other := pair[1-i]; s.tryCommit(write, check(other.Key, other.Expect)) {
					winners.Add(1)
				}
			})
		}
		racers.Wait()
		s.equal(fmt.Sprint("winners of round ", round), int64(1), winners.Load())
	}
}

func invalidCommits(s suite) {
	good := plain("a#1", "good")
	var many []store.Write
	for i := range store.MaxWrites {
		many = append(many, plain("a#1", fmt.Sprint(i)))
	}
	key := store.Key{Partition: "a#1", Sort: "bad"}
	for what, bad := range map[string][]store.Write{
		"too many writes":             many,
		"one key twice":               {Replace(good.Record, "again")},
		"an empty key":                {plain("a#1", "")},
		"a space in a key":            {plain("a#1", "a b")},
		"a key outside ASCII":         {plain("a#é", "s")},
		"a long key":                  {plain("a#1", strings.Repeat("x", 201))},
		"a check that deletes":        {{Record: store.Record{Key: key}, Expect: 1, Delete: true, CheckOnly: true}},
		"a check of a written key":    {check(good.Key, 0)},
		"no revision":                 {{Record: store.Record{Key: key}}},
		"a deletion without revision": {Remove(store.Record{Key: key})},
		"too much data":               {{Record: store.Record{Key: key, Revision: 1, Data: make([]byte, store.MaxDataSize+1)}}},
	} {
		s.refuse(what, store.ErrInvalid, append(bad, good)...)
	}
	s.holds("a#1")
}

// oneWinner races single writes against commits of several, which back ends
// run in different ways.
func oneWinner(s suite) {
	race := func(what string, attempt func() store.Write) {
		var racers sync.WaitGroup
		won := make(chan []store.Write, 16)
		for i := range cap(won) {
			writes := []store.Write{attempt(), plain("a#"+what, fmt.Sprint(i))}[:1+i%2]
			racers.Go(func() {
				if s.tryCommit(writes...) {
					won <- writes
				}
			})
		}
		racers.Wait()
		if len(won) != 1 {
			s.Fatalf("%d writers won the race to %s", len(won), what)
		}
		winner := <-won
		s.holds("a#"+what, winner[1:]...)
		s.holds("a#1", slices.DeleteFunc(winner[:1], func(w store.Write) bool { return w.Delete })...)
	}
	key := plain("a#1", "s").Key
	race("create", func() store.Write { return plain(key.Partition, key.Sort) })
	created := s.get(key)
	race("replace", func() store.Write { return Replace(created, "new") })
	replaced := s.get(key)
	race("delete", func() store.Write { return Remove(replaced) })
}

// noLostUpdate has each commit add a byte to two of three records, named in any order.
func noLostUpdate(s suite) {
	const writers, rounds = 6, 8
	records := []store.Write{plain("a#1", "x"), plain("a#2", "y"), plain("a#3", "z")}
	s.commit(records...)
	var added [3]atomic.Int64
	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			random := rand.New(rand.NewPCG(uint64(writer), 0))
			for done := 0; done < rounds && !s.Failed(); {
				pair := random.Perm(len(records))[:2]
				var writes []store.Write
				for _, i := range pair {
					record, err := s.store.Get(s.Context(), records[i].Key)
					if err != nil {
						s.Error(err)
						return
					}
					writes = append(writes, Replace(record, string(record.Data)+"+"))
				}
				if s.tryCommit(writes...) {
					added[pair[0]].Add(1)
					added[pair[1]].Add(1)
					done++
				}
			}
		})
	}
	running.Wait()
	for i, record := range records {
		s.equal("additions to "+record.Key.Partition, added[i].Load(), int64(len(s.get(record.Key).Data)-1))
	}
}

// tryCommit reports whether a commit applied. Contention alone must not make a local
// store busy: that would be a deadlock or a lock's timeout.
func (s suite) tryCommit(writes ...store.Write) bool {
	err := s.store.Commit(s.Context(), writes...)
	if err != nil && !errors.Is(err, store.ErrConflict) {
		s.Error(err)
	}
	return err == nil
}
