// Package storetest is the conformance suite that every store must pass.
package storetest

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// Backend is what the suite tests.
type Backend interface {
	store.Store
	store.Scanner
}

// Run runs the suite. Each test calls open once, for an empty store whose
// indexes do not lag.
func Run(t *testing.T, open func(*testing.T) Backend) {
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"a record comes back as written", roundTrip},
		{"records share no memory with callers", noAliasing},
		{"keys that cannot exist are not found", impossibleKeys},
		{"a partition is listed in byte order", listOrder},
		{"a partition is listed in pages", listPages},
		{"several records are read at once", getMany},
		{"the largest commit is taken and read back", largestCommit},
		{"a write applies only at the revision that it names", revisionCheck},
		{"a commit is all or nothing", allOrNothing},
		{"a check holds a commit to a record, and leaves the record alone", checks},
		{"of two commits that each check what the other writes, one applies", noWriteSkew},
		{"a commit that breaks the contract changes nothing", invalidCommits},
		{"one of many racing writers wins", oneWinner},
		{"racing commits lose no update and never deadlock", noLostUpdate},
		{"an index follows its records", indexFollows},
		{"an index pages in order", indexPages},
		{"a cursor outlives its record", cursorOutlivesRecord},
		{"a query that breaks the contract is refused", invalidQueries},
		{"a scan visits each record once and resumes", scanResumes},
		{"a scan of keys finds those of one kind", scanKeys},
		{"a scan's visitor may write", scanWhileWriting},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, open(t)}) })
	}
}

// epoch is in the future, so that no time to live takes a record away.
var epoch = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// Create is the write of a new record.
func Create(partition, sort string, schedule store.Schedule) store.Write {
	key := store.Key{Partition: partition, Sort: sort}
	return store.Write{Record: store.Record{Key: key, Revision: newRevision(), Data: []byte(sort), Schedule: schedule}}
}

// Replace is the write that follows a record with other data.
func Replace(record store.Record, data string) store.Write {
	write := store.Write{Record: record, Expect: record.Revision}
	write.Revision, write.Data = newRevision(), []byte(data)
	return write
}

// Remove is the write that deletes a record.
func Remove(record store.Record) store.Write {
	return store.Write{Record: store.Record{Key: record.Key}, Expect: record.Revision, Delete: true}
}

// check is the write that requires a record to be at a revision, or absent for zero.
func check(key store.Key, revision store.Revision) store.Write {
	return store.Write{Record: store.Record{Key: key}, Expect: revision, CheckOnly: true}
}

func plain(partition, sort string) store.Write { return Create(partition, sort, store.Schedule{}) }

func newRevision() store.Revision { return store.Revision(rand.Int64() | 1) }

// suite is one test with its store.
type suite struct {
	*testing.T
	store Backend
}

func (s suite) commit(writes ...store.Write) {
	s.Helper()
	require.NoError(s, s.store.Commit(s.Context(), writes...))
}

func (s suite) refuse(what string, want error, writes ...store.Write) {
	s.Helper()
	if err := s.store.Commit(s.Context(), writes...); !errors.Is(err, want) {
		s.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func (s suite) equal(what string, want, got any) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s suite) get(key store.Key) store.Record {
	s.Helper()
	record, err := s.store.Get(s.Context(), key)
	require.NoError(s, err)
	return record
}

// holds checks that a partition is exactly what these writes made.
func (s suite) holds(partition string, writes ...store.Write) {
	s.Helper()
	got, err := s.store.List(s.Context(), store.Span{Partition: partition})
	require.NoError(s, err)
	want := make([]store.Record, len(writes))
	for i, write := range writes {
		want[i] = write.Record
	}
	s.equal("partition "+partition, want, got)
}
