package pool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue/memory"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const (
	timeout = 5 * time.Second
	// claimTime is what a worker has for its deliveries.
	claimTime = 24 * time.Second
)

// slow is a target that gives its answer after a delay.
type slow struct {
	target.Driver
	delay  time.Duration
	answer error
	calls  atomic.Int64
}

func (s *slow) Deliver(ctx context.Context, _ target.Delivery) error {
	s.calls.Add(1)
	select {
	case <-time.After(s.delay):
		return s.answer
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*slow) Check(context.Context) []wire.Finding { return []wire.Finding{{OK: true}} }

func limited(s *slow) *limiter {
	return newLimiter(s, target.Config{Settings: wire.TargetSettings{TimeoutSeconds: new(5)}, Secret: "connection-secret"}, target.DefaultMaxCalls)
}

func deliver(t *testing.T, l *limiter) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(t.Context(), claimTime)
	defer cancel()
	began := time.Now()
	err := l.Deliver(ctx, target.Delivery{Verifier: verifier.Verifier{Value: "the-verifier"}})
	return time.Since(began), err
}

func TestAHangingTargetFailsFastUntilItRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slow{delay: time.Hour}
		l := limited(s)
		expect := func(waits ...time.Duration) {
			t.Helper()
			for _, want := range waits {
				if took, err := deliver(t, l); took != want || (err == nil) != (took == s.delay) {
					t.Fatalf("took %s, want %s: %v", took, want, err)
				}
			}
		}
		expect(timeout, timeout, timeout, 0, 0)
		time.Sleep(2*timeout + time.Second)
		expect(timeout, 0)

		s.delay = time.Second
		time.Sleep(2*timeout + time.Second)
		expect(time.Second, time.Second)

		s.delay = time.Hour
		expect(timeout, timeout, timeout, 0)
		s.delay = time.Second
		l.Check(t.Context())
		expect(time.Second)
	})
}

func TestQuickFailuresNeverTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, answer := range []error{errors.New("connection refused"), target.Rejected("no")} {
			s := &slow{answer: answer}
			l := limited(s)
			for range 10 {
				_, _ = deliver(t, l)
			}
			if s.calls.Load() != 10 {
				t.Errorf("%v: %d calls", answer, s.calls.Load())
			}
		}
	})
}

func TestABurstIsBoundedAndDoesNotTripAHealthyTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slow{delay: 1100 * time.Millisecond}
		l := limited(s)
		var burst sync.WaitGroup
		for range 100 {
			burst.Go(func() { _, _ = deliver(t, l) })
		}
		synctest.Wait()
		if s.calls.Load() != target.DefaultMaxCalls {
			t.Errorf("%d calls at once", s.calls.Load())
		}
		burst.Wait()
		if _, err := deliver(t, l); err != nil {
			t.Errorf("after the burst: %v", err)
		}
	})
}

func TestFewCallsWaitForATargetThatHasJustBegunToHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(&slow{delay: time.Hour})
		var calls sync.WaitGroup
		var held atomic.Int64
		for range 450 { // At 100 a second, until just before the first timeout.
			calls.Go(func() {
				if took, _ := deliver(t, l); took > 0 {
					held.Add(1)
				}
			})
			time.Sleep(10 * time.Millisecond)
		}
		calls.Wait()
		if held.Load() > 80 {
			t.Errorf("%d calls were held up", held.Load())
		}
	})
}

func TestABurstForAHangingTargetSoonLetsWorkersGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limited(&slow{delay: time.Hour})
		var calls sync.WaitGroup
		var held atomic.Int64
		for range 256 {
			calls.Go(func() {
				if took, _ := deliver(t, l); took > timeout/5 {
					held.Add(1)
				}
			})
			synctest.Wait()
		}
		calls.Wait()
		if held.Load() > 64+target.DefaultMaxCalls {
			t.Errorf("%d calls were held up for over a fifth of the timeout", held.Load())
		}
	})
}

func TestWaitingForASlotSpendsNoneOfTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slow{delay: timeout - time.Millisecond}
		l := limited(s)
		var calls sync.WaitGroup
		var served atomic.Int64
		for range 100 {
			calls.Go(func() {
				if _, err := deliver(t, l); err == nil {
					served.Add(1)
				} else if !errors.Is(err, target.ErrBusy) {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		// A fifth batch would not end within the claim.
		if served.Load() != 4*target.DefaultMaxCalls || s.calls.Load() != served.Load() {
			t.Errorf("%d calls were made, and %d served", s.calls.Load(), served.Load())
		}
	})
}

// direct is a connector for one limiter.
type direct struct{ *limiter }

func (d direct) Connect(target.Config) (target.Target, error) { return d.limiter, nil }

func TestABacklogForASlowTargetCommitsWithOneCallEach(t *testing.T) {
	const changes = 600
	synctest.Test(t, func(t *testing.T) {
		ring, err := keyring.Parse(keyring.Generate())
		require.NoError(t, err)
		work, s := memory.New(), &slow{delay: 2 * time.Second}
		service := fixture.Passwords(&txn.DB{Store: &memstore.Store{}, Keyring: ring}, nil, work, metrics.Discard{})
		_, err = target.Registry{DB: service.DB}.Put(t.Context(), "app", wire.TargetRequest{
			TargetSettings: wire.TargetSettings{Type: wire.TargetWebhook, URL: "http://127.0.0.1:1", Default: true}, Secret: new(signing.NewSecret()),
		})
		require.NoError(t, err)
		for i := range changes {
			delta := wire.Delta{UserID: fmt.Sprint(i), OldHash: new(""), NewHash: "sha256:" + strings.Repeat("0", 64), Timestamp: 1, Operator: "user"}
			_, err := service.Receive(t.Context(), wire.Source{Name: "till", Users: []string{"*"}}, fmt.Sprint(i), delta)
			require.NoError(t, err)
		}
		// The target needs 38 s at best.
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		calls := New(Options{}).maxCalls(target.Config{Settings: wire.TargetSettings{Type: wire.TargetWebhook}})
		delivery.Worker{Service: service.Delivery, Targets: direct{newLimiter(s, limited(s).config, calls)}}.Consume(ctx, work)

		for i := range changes {
			status, err := service.Status(t.Context(), fixture.Caller, wire.UserRequest{UserID: fmt.Sprint(i)})
			if require.NoError(t, err); status.Task.Status != wire.Committed || status.Task.Retries != 0 || status.Task.Events[0].Event != "created" {
				t.Fatalf("got %+v", status.Task)
			}
		}
		if s.calls.Load() != changes {
			t.Errorf("%d calls", s.calls.Load())
		}
	})
}

func TestErrorsHoldNoSecret(t *testing.T) {
	for _, secret := range []string{"connection-secret", "the-verifier", strings.Repeat("ab", 32), "$2b$10$" + strings.Repeat("a.b/", 13)} {
		conflict := &target.Refusal{Reason: wire.ReasonConflict, Detail: "bad " + secret + "\nvalue", Chain: []string{"d1"}}
		for _, answer := range []error{conflict, fmt.Errorf("bad %s value", secret)} {
			_, err := deliver(t, limited(&slow{answer: answer}))
			refusal, refused := errors.AsType[*target.Refusal](err)
			if err.Error() != "bad [redacted] value" || refused != errors.Is(answer, conflict) || refused && (refusal.Reason != conflict.Reason || len(refusal.Chain) != 1) {
				t.Errorf("got %#v", err)
			}
		}
	}
}
