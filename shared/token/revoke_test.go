package token

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
)

// meteredStore counts calls and records read. It is safe for concurrent use.
type meteredStore struct {
	store.Store
	calls, read atomic.Int64
	// beforeCommit may fail a commit, or write behind its back.
	beforeCommit func(writes []store.Write) error
}

func (s *meteredStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.calls.Add(1)
	s.read.Add(1)
	return s.Store.Get(ctx, key)
}

func (s *meteredStore) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	s.calls.Add(1)
	s.read.Add(int64(len(keys)))
	return s.Store.GetMany(ctx, keys...)
}

func (s *meteredStore) List(ctx context.Context, span store.Span) ([]store.Record, error) {
	records, err := s.Store.List(ctx, span)
	s.calls.Add(1)
	s.read.Add(int64(len(records)))
	return records, err
}

func (s *meteredStore) Commit(ctx context.Context, writes ...store.Write) error {
	s.calls.Add(1)
	if s.beforeCommit != nil {
		if err := s.beforeCommit(writes); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, writes...)
}

// withPurposes gives the subject a live value for each of n purposes.
func withPurposes(t *testing.T, n int) (world, []wire.VerifyTokenRequest) {
	f := setUp(t)
	f.Service.DB.Store = new(memstore.Store)
	issued := make([]wire.VerifyTokenRequest, n)
	for i := range issued {
		request := []wire.RefreshRequest{aRotating(60, 30), aCode()}[i%2]
		request.Purpose = new(fmt.Sprint("device ", i))
		issued[i] = wire.VerifyTokenRequest{Subject: subject, Purpose: request.Purpose, Value: f.issue(request).Value}
	}
	return f, issued
}

// metered returns a world that reaches the same records through a meter.
func (f world) metered() (world, *meteredStore) {
	meter := &meteredStore{Store: f.Service.DB.Store}
	f.Service.DB = new(*f.Service.DB)
	f.Service.DB.Store = meter
	return f, meter
}

func (f world) showAll(requests []wire.VerifyTokenRequest, want problem.Code) {
	f.Helper()
	for _, request := range requests {
		f.show(request, want)
	}
}

func writesTo(writes []store.Write, purpose string) bool {
	return slices.ContainsFunc(writes, func(w store.Write) bool { return w.Key == name{subject, purpose}.key() })
}

func TestRevokeAllIsLinear(t *testing.T) {
	t.Parallel()
	const purposes, commits = 16_000, 16_000 / store.MaxWrites
	f, issued := withPurposes(t, purposes)
	revoker, meter := f.metered()
	revoker.keyed("logout").revokeAll()
	if calls, read := meter.calls.Load(), meter.read.Load(); calls > commits+5 || read > purposes+5 {
		t.Errorf("%d calls read %d records, want one read of each record, and %d commits", calls, read, commits)
	}
	f.showAll(issued, problem.Revoked)
}

func TestRevokeAllEndsATokenThatKeepsRotating(t *testing.T) {
	const purposes = 3 * store.MaxWrites
	f, issued := withPurposes(t, purposes)
	revoker, meter := f.metered()
	hot := &issued[0]
	// The holder overtakes every commit that this token shares with others.
	meter.beforeCommit = func(writes []store.Write) error {
		if len(writes) == 1 || !writesTo(writes, *hot.Purpose) {
			return nil
		}
		answer, err := f.Verify(f.Context(), f.Caller, wire.VerifyTokenRequest{Subject: subject, Purpose: hot.Purpose, Value: hot.Value, Rotate: true})
		if err == nil {
			hot.Value = answer.Next.Value
		}
		return err
	}
	revoker.revokeAll()
	if calls, read := meter.calls.Load(), meter.read.Load(); calls > 25 || read > purposes+5 {
		t.Errorf("%d calls read %d records", calls, read)
	}
	f.showAll(issued, problem.Revoked)
}

func TestARetryFinishesARevokeAllThatWasCutShort(t *testing.T) {
	f, issued := withPurposes(t, 3*store.MaxWrites)
	revoker, meter := f.metered()
	meter.beforeCommit = func(writes []store.Write) error {
		if writesTo(writes, *issued[0].Purpose) {
			return errors.New("the connection was lost")
		}
		return nil
	}
	_, err := revoker.Revoke(f.Context(), fixture.Keyed("logout"), wire.RevokeRequest{Subject: subject, All: true})
	f.Expect(err, problem.Unavailable)
	f.keyed("logout").revokeAll()
	f.showAll(issued, problem.Revoked)
}

func TestASlowRepeatOfRevokeAllEndsNothingIssuedSinceTheAnswer(t *testing.T) {
	f, issued := withPurposes(t, 3*store.MaxWrites)
	slow, meter := f.metered()
	arrived, resume := make(chan struct{}, 1), make(chan struct{})
	meter.beforeCommit = func([]store.Write) error {
		select {
		case arrived <- struct{}{}:
		default:
		}
		<-resume
		return nil
	}
	done := make(chan error)
	go func() {
		_, err := slow.Revoke(f.Context(), fixture.Keyed("logout"), wire.RevokeRequest{Subject: subject, All: true})
		done <- err
	}()
	<-arrived
	f.keyed("logout").revokeAll()
	for i := 0; i < len(issued); i += 2 {
		login := aRotating(60, 30)
		login.Purpose = issued[i].Purpose
		issued[i].Value = f.issue(login).Value
	}
	close(resume)
	f.Expect(<-done, accepted)
	for i, request := range issued {
		f.show(request, []problem.Code{accepted, problem.Revoked}[i%2])
	}
}
