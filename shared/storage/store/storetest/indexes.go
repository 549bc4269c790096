package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// walk reads every page, and passes each cursor through its text form.
func (s suite) walk(query store.Query) []store.Entry {
	s.Helper()
	var entries []store.Entry
	for range 1000 {
		page, err := s.store.Index(s.Context(), query)
		require.NoError(s, err)
		if len(page.Entries) > query.Limit {
			s.Fatalf("a page has %d entries, over the limit of %d", len(page.Entries), query.Limit)
		}
		if entries = append(entries, page.Entries...); page.Next == nil {
			return entries
		}
		next, err := store.ParseCursor(page.Next.Cursor())
		require.NoError(s, err)
		query.After = &next
	}
	s.Fatal("the pages never end")
	return nil
}

func indexFollows(s suite) {
	later := epoch.Add(time.Hour)
	write := plain("a#1", "s")
	s.commit(write)
	check := func() {
		for _, index := range store.Indexes {
			var want []store.Entry
			if at := write.Schedule.At(index); !at.IsZero() {
				want = []store.Entry{{At: at, Key: write.Key}}
			}
			s.equal("index "+string(index), want, s.walk(store.Query{Index: index, Limit: 10}))
		}
	}
	for _, schedule := range []store.Schedule{
		{DueAt: epoch, CreatedAt: epoch}, {DueAt: later, CreatedAt: epoch}, {FailedAt: later, CreatedAt: epoch}, {PurgeAt: later}, {DueAt: epoch},
	} {
		write = Replace(write.Record, "moved")
		write.Schedule = schedule
		s.commit(write)
		check()
	}
	write = Remove(write.Record)
	s.commit(write)
	check()
}

// fillDue makes entries that tie on time and on partition, with keys that are
// prefixes of each other, and returns them in order.
func (s suite) fillDue() []store.Entry {
	var writes []store.Write
	var entries []store.Entry
	// The first time has fewer digits than the others.
	for i, at := range []time.Time{time.UnixMilli(999), epoch, epoch.Add(time.Millisecond)} {
		for _, partition := range []string{"a#", "a#!", "a#B", "a#a"} {
			for _, sort := range []string{fmt.Sprint(i), fmt.Sprint(i, "~")} {
				writes = append(writes, Create(partition, sort, store.Schedule{DueAt: at}))
				entries = append(entries, store.Entry{At: at, Key: writes[len(writes)-1].Key})
			}
		}
	}
	slices.Reverse(writes)
	s.commit(writes...)
	return entries
}

func indexPages(s suite) {
	all := s.fillDue()
	for _, test := range []struct {
		until time.Time
		limit int
		want  []store.Entry
	}{
		{limit: 1, until: time.UnixMilli(999), want: all[:8]},
		{limit: 5, want: all},
		{limit: len(all), want: all},
		{limit: store.MaxPageSize, want: all},
		{limit: 8, until: epoch, want: all[:16]},
		{limit: 8, until: epoch.Add(999 * time.Microsecond), want: all[:16]},
		{limit: 8, until: time.UnixMilli(998)},
	} {
		query := store.Query{Index: store.Due, Until: test.until, Limit: test.limit}
		s.equal(fmt.Sprintf("%+v", query), test.want, s.walk(query))
		query.NewestFirst = true
		got := s.walk(query)
		slices.Reverse(got)
		s.equal(fmt.Sprintf("%+v, reversed", query), test.want, got)
	}
}

func cursorOutlivesRecord(s suite) {
	all := s.fillDue()
	gone := all[20]
	s.commit(Remove(s.get(gone.Key)))
	query := store.Query{Index: store.Due, After: &gone, Limit: 50}
	s.equal("the later entries", all[21:], s.walk(query))
	query.Until = epoch
	s.equal("the entries after a cursor beyond Until", []store.Entry{}, s.walk(query))
	query.NewestFirst = true
	slices.Reverse(all[:16])
	s.equal("the entries before a cursor beyond Until", all[:16], s.walk(query))
}

func invalidQueries(s suite) {
	s.fillDue()
	for _, query := range []store.Query{
		{Index: "purge", Limit: 1}, {Index: store.Due}, {Index: store.Due, Limit: -1}, {Index: store.Due, Limit: store.MaxPageSize + 1},
	} {
		if _, err := s.store.Index(s.Context(), query); !errors.Is(err, store.ErrInvalid) {
			s.Errorf("%+v: got %v, want %v", query, err, store.ErrInvalid)
		}
	}
}
