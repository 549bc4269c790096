package token

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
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

// failSweeps fails every commit that writes a token's own record.
func failSweeps(writes []store.Write) error {
	if _, isToken := tokens.ID(writes[0].Key); isToken {
		return store.ErrInvalid
	}
	return nil
}

// revokeInOneCommit is a revoke of all whose node dies before it marks any token.
func (f world) revokeInOneCommit(except ...string) int {
	f.Helper()
	revoker, meter := f.metered()
	meter.beforeCommit = failSweeps
	answer, err := revoker.Revoke(f.Context(), f.Caller, wire.RevokeRequest{Subject: subject, All: true, Except: except})
	f.Expect(err, accepted)
	return answer.Revoked
}

// markedRevoked counts the tokens that a node of release 1 would refuse.
func (f world) markedRevoked() (marked int) {
	f.Helper()
	all, err := txn.Run(f.Context(), f.Service.DB, func(tx *txn.Tx) ([]record, error) { return txn.All[record](tx, partition(subject)) })
	f.Expect(err, accepted)
	for _, r := range all {
		if !r.hasLiveValue(*f.Now) {
			marked++
		}
	}
	return marked
}

func TestOneCommitRevokes16000TokensAndARetryMarksThem(t *testing.T) {
	t.Parallel()
	const purposes = 16_000
	f, issued := withPurposes(t, purposes)
	fixture.Same(t, "revoked", f.keyed("logout").revokeInOneCommit(), purposes)
	fixture.Same(t, "marked", f.markedRevoked(), 0)
	f.showAll(issued, problem.Revoked)
	f.keyed("logout").revokeAll()
	fixture.Same(t, "marked", f.markedRevoked(), purposes)
}

func TestOneCommitAlsoRevokesATokenThatRelease1Wrote(t *testing.T) {
	f := setUp(t)
	issueAsRelease1 := func() wire.Token {
		token, key := f.issue(aRotating(60, 30)), name{subject, wire.DefaultPurpose}.key()
		f.Expect(f.Service.DB.Update(f.Context(), func(tx *txn.Tx) error {
			var r record
			_, err := tx.Get(key, &r)
			r.Ties = ties{}
			tx.Put(key, r, r.schedule())
			return err
		}), accepted)
		return token
	}
	for range 2 {
		session := issueAsRelease1()
		f.verify(session, accepted)
		f.revokeInOneCommit()
		f.verify(session, problem.Revoked)
		f.revokeAll()
		f.verify(session, problem.Revoked)
	}
}

func TestExceptSparesOnlyWhatIsStillLive(t *testing.T) {
	f, issued := withPurposes(t, 6)
	a, b, c := issued[0], issued[2], issued[4]
	fixture.Same(t, "revoked", f.revokeInOneCommit(*a.Purpose, *b.Purpose, "never issued"), 4)
	fixture.Same(t, "revoked", f.revokeInOneCommit(*a.Purpose, *c.Purpose), 1)
	f.showAll(issued[1:], problem.Revoked)

	// A spared token keeps its grace through a refresh, and is spared only once.
	again := aRotating(60, 30)
	again.Purpose = a.Purpose
	f.issue(again)
	f.show(a, accepted)
	fixture.Same(t, "revoked", f.revokeInOneCommit(), 1)
	f.show(a, problem.Revoked)
}

func TestARefreshAfterARevokeOfAllGivesNoGrace(t *testing.T) {
	for _, request := range []wire.RefreshRequest{aRotating(60, 30), aCode(), aLink()} {
		f := setUp(t)
		old := f.issue(request)
		f.revokeInOneCommit()
		next := f.issue(request)
		f.verify(old, map[bool]problem.Code{true: problem.Revoked, false: problem.Mismatch}[request.GraceSeconds != nil])
		f.verify(next, accepted)
	}
}

func TestACallThatOverlapsARevokeOfAllKeepsTheOldEpoch(t *testing.T) {
	f := setUp(t)
	session := f.issue(aRotating(60, 30))
	f.Overtake(func() { f.revokeInOneCommit() })
	f.verify(f.rotate(session, accepted), problem.Revoked)

	f.issue(aRotating(60, 30))
	f.Overtake(func() { f.revokeInOneCommit() })
	f.verify(f.issue(aRotating(60, 30)), problem.Revoked)

	// One that starts again must not share the value that its rival made before the revoke.
	f.Overtake(func() {
		f.issue(aRotating(60, 30))
		f.revokeInOneCommit()
	})
	f.verify(f.issue(aRotating(60, 30)), accepted)
}

func TestARevokeCountsOnlyLiveTokens(t *testing.T) {
	f := setUp(t)
	revoke := func(request wire.RevokeRequest) int {
		request.Subject = subject
		answer, err := f.Revoke(f.Context(), f.Caller, request)
		f.Expect(err, accepted)
		return answer.Revoked
	}
	one, all := wire.RevokeRequest{Purpose: new(wire.DefaultPurpose)}, wire.RevokeRequest{All: true}
	for _, request := range []wire.RevokeRequest{one, all} {
		fixture.Same(t, "with none", revoke(request), 0)
		f.issue(aRotating(60, 30))
		fixture.Same(t, "with one", revoke(request), 1)
		f.issue(aRotating(60, 30))
		f.Wait(time.Minute)
	}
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

// oldState gives one GetMany the account's state as it was at an earlier moment.
type oldState struct {
	store.Store
	earlier []store.Record
	used    bool
}

func (s *oldState) GetMany(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if s.used {
		return s.Store.GetMany(ctx, keys...)
	}
	s.used = true
	records, err := s.Store.GetMany(ctx, keys[0])
	return append(records, s.earlier...), err
}

func TestARefreshThatReadsAnOldStateEndsNoNewerValue(t *testing.T) {
	f := setUp(t)
	f.issue(aRotating(60, 30))
	f.revokeAll()
	earlier, err := f.Store.GetMany(t.Context(), accountstate.Key(subject))
	f.Expect(err, accepted)
	f.revokeAll()
	session := f.issue(aRotating(60, 30))

	f.Service.DB.Store = &oldState{Store: f.Store, earlier: earlier}
	f.verify(f.issue(aRotating(60, 30)), accepted)
	f.verify(session, accepted)
}
