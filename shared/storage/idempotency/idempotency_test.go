package idempotency_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

var (
	counter = kind.Declare("test", kind.Keep, kind.Nameless).Key("counter", "a")
	key     = idempotency.Key{Owner: "backend", Value: "intent-1", Route: "/add"}
	request = idempotency.Request{Fields: "one"}
)

// slowStore takes time to commit, so that copies of a request overlap.
type slowStore struct {
	memstore.Store
	reads atomic.Int64
}

func (s *slowStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.reads.Add(1)
	return s.Store.Get(ctx, key)
}

func (s *slowStore) Commit(ctx context.Context, writes ...store.Write) error {
	time.Sleep(time.Millisecond)
	return s.Store.Commit(ctx, writes...)
}

type fixture struct {
	*testing.T
	db    *txn.DB
	store *slowStore
}

func simulate(t *testing.T, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		ring, err := keyring.Parse(keyring.Generate())
		if err != nil {
			t.Fatal(err)
		}
		s := &slowStore{}
		test(fixture{t, &txn.DB{Store: s, Keyring: ring}, s})
	})
}

type result struct {
	Answer   int
	Code     problem.Code
	Replayed bool
}

type transaction = func(*txn.Tx) (int, error)

func (f fixture) call(key idempotency.Key, request idempotency.Request, decide transaction) result {
	answer, err := idempotency.Run(f.Context(), f.db, &key, request, decide)
	return result{answer, problem.CodeOf(err), key.Replayed}
}

func (f fixture) expect(what string, got, want result) {
	f.Helper()
	if got != want {
		f.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (f fixture) effects(want int) {
	f.Helper()
	if got, err := txn.Run(f.Context(), f.db, look); got != want || err != nil {
		f.Errorf("there were %d effects (%v), want %d", got, err, want)
	}
}

func look(tx *txn.Tx) (n int, err error) {
	_, err = tx.Get(counter, &n)
	return n, err
}

func increment(tx *txn.Tx) (int, error) {
	n, err := look(tx)
	tx.Put(counter, n+1, store.Schedule{})
	return n + 1, err
}

// spend succeeds once, like a code.
func spend(tx *txn.Tx) (int, error) {
	if n, _ := look(tx); n > 0 {
		return 0, problem.New(problem.Used, "used")
	}
	return increment(tx)
}

func guessWrong(tx *txn.Tx) (int, error) {
	n, _ := increment(tx)
	return 0, tx.Refuse(&problem.Error{Code: problem.Mismatch, Detail: "wrong", AttemptsLeft: new(5 - n), RetryAfter: time.Minute}, counter)
}

func TestConcurrentCopiesHaveOneEffectAndOneAnswer(t *testing.T) {
	for name, test := range map[string]struct {
		decide transaction
		want   result
	}{
		"a change":          {increment, result{Answer: 1}},
		"a single use":      {spend, result{Answer: 1}},
		"a counted refusal": {guessWrong, result{Code: problem.Mismatch}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f fixture) {
				var copies sync.WaitGroup
				var originals atomic.Int64
				for i := range 50 {
					copies.Go(func() {
						// They start before, during and after the first commit.
						time.Sleep(time.Duration(i) * 50 * time.Microsecond)
						got := f.call(key, request, test.decide)
						if !got.Replayed {
							originals.Add(1)
						}
						got.Replayed = false
						f.expect("a copy", got, test.want)
					})
				}
				copies.Wait()
				if originals.Load() != 1 {
					f.Errorf("%d answers were not replays", originals.Load())
				}
				f.effects(1)
			})
		})
	}
}

func TestAReplayReportsThePast(t *testing.T) {
	simulate(t, func(f fixture) {
		f.call(key, request, guessWrong)
		_, _ = idempotency.Run(f.Context(), f.db, nil, request, guessWrong) // Without a key.
		_, err := idempotency.Run(f.Context(), f.db, new(key), request, guessWrong)
		if got, ok := errors.AsType[*problem.Error](err); !ok || got.Detail != "wrong" || *got.AttemptsLeft != 4 || got.RetryAfter != time.Minute {
			f.Errorf("got %#v, want the first refusal", err)
		}
		f.effects(2)
	})
}

func TestAKeyServesOneRequestOfOneOwner(t *testing.T) {
	simulate(t, func(f fixture) {
		reused := result{Code: problem.IdempotencyKeyReused}
		f.call(key, request, increment)
		otherRoute, otherOwner := key, key
		otherRoute.Route, otherOwner.Owner = "/other", "stranger"
		for _, decide := range []transaction{increment, spend, look} {
			f.expect("other fields", f.call(key, idempotency.Request{Fields: "two"}, decide), reused)
			f.expect("another route", f.call(otherRoute, request, decide), reused)
		}
		f.expect("the first request", f.call(key, request, increment), result{Answer: 1, Replayed: true})
		f.expect("another owner", f.call(otherOwner, request, increment), result{Answer: 2})
		f.effects(2)
	})
}

func TestAKeyMayMeetAnAnswerOfAnotherShape(t *testing.T) {
	simulate(t, func(f fixture) {
		f.call(key, request, increment)
		other := key
		other.Route = "/words"
		words := func() ([]string, error) {
			return idempotency.Run(f.Context(), f.db, &other, request, func(tx *txn.Tx) ([]string, error) {
				tx.Touch()
				return []string{"word"}, nil
			})
		}
		if _, err := words(); problem.CodeOf(err) != problem.IdempotencyKeyReused {
			f.Errorf("while the key lasts: got %v", err)
		}
		time.Sleep(24 * time.Hour)
		if got, err := words(); len(got) != 1 || err != nil {
			f.Errorf("afterwards: got %v, %v", got, err)
		}
	})
}

func TestAKeyExpiresAlthoughItsRecordIsStillThere(t *testing.T) {
	for asked, lasts := range map[time.Duration]time.Duration{0: 24 * time.Hour, idempotency.VerifyLifetime: 5 * time.Minute} {
		simulate(t, func(f fixture) {
			request, expiry := idempotency.Request{Fields: "one", Lifetime: asked}, time.Now().Add(lasts)
			f.call(key, request, increment)
			_ = f.store.Scan(f.Context(), store.Key{}, func(r store.Record) error {
				if r.Key != counter && !r.Schedule.PurgeAt.Equal(expiry) {
					f.Errorf("the record is purged at %v, want %v", r.Schedule.PurgeAt, expiry)
				}
				return nil
			})
			time.Sleep(time.Until(expiry) - time.Millisecond)
			f.expect("just before", f.call(key, request, spend), result{Answer: 1, Replayed: true})
			time.Sleep(time.Millisecond)
			f.expect("at the expiry", f.call(key, request, spend), result{Code: problem.Used})
			f.expect("a new use", f.call(key, request, increment), result{Answer: 2})
			f.expect("its repeat", f.call(key, request, increment), result{Answer: 2, Replayed: true})
		})
	}
}

func TestOnlyAnEffectUsesUpAKey(t *testing.T) {
	simulate(t, func(f fixture) {
		f.call(key, request, look)
		f.call(key, request, func(*txn.Tx) (int, error) { return 0, problem.New(problem.Locked, "locked") })
		f.call(key, request, func(tx *txn.Tx) (int, error) { _, _ = increment(tx); return 0, errors.New("broken") })
		f.expect("a touch", f.call(key, request, func(tx *txn.Tx) (int, error) { tx.Touch(); return 7, nil }), result{Answer: 7})
		f.expect("its repeat", f.call(key, request, increment), result{Answer: 7, Replayed: true})
		f.effects(0)
	})
}

func TestAFreshKeyCostsNoRead(t *testing.T) {
	simulate(t, func(f fixture) {
		f.call(key, request, increment)
		if reads := f.store.reads.Load(); reads != 1 {
			f.Errorf("there were %d reads, want only the transaction's own", reads)
		}
	})
}

type password string

func (p password) Hashes(context.Context) ([]string, error) {
	return []string{strings.ToUpper(string(p))}, nil
}

func (p password) Match(_ context.Context, hashes []string) (bool, error) {
	return slices.Equal(hashes, []string{strings.ToUpper(string(p))}), nil
}

func TestAnotherPasswordIsAnotherRequest(t *testing.T) {
	simulate(t, func(f fixture) {
		with := func(p password) result { return f.call(key, idempotency.Request{Fields: "one", Secrets: p}, increment) }
		with("right")
		f.expect("another password", with("wrong"), result{Code: problem.IdempotencyKeyReused})
		f.expect("the same password", with("right"), result{Answer: 1, Replayed: true})
		f.effects(1)
	})
}
