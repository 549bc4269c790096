package pool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
)

const (
	// timeoutsToTrip in a row stop the calls to a target, for two of its timeouts.
	// Then one call at a time tries it. A quick failure holds nobody up, so it never trips.
	timeoutsToTrip = 3
	// maxWaiting is how many calls may wait for a turn. Each holds a worker that
	// other targets need, so the rest go back to the queue.
	maxWaiting = 32
)

var (
	errTimeout = errors.New("the target did not answer in time")
	errTripped = fmt.Errorf("not tried, because %d calls in a row to this target timed out", timeoutsToTrip)
)

// guard is a circuit breaker and a bulkhead around one target.
type guard struct {
	inner  target.Driver
	config target.Config
	// turns has an element for each call under way.
	turns   chan struct{}
	waiting atomic.Int64
	breaker atomic.Pointer[gobreaker.CircuitBreaker[struct{}]]
}

func newGuard(inner target.Driver, config target.Config, calls int) *guard {
	g := &guard{inner: inner, config: config, turns: make(chan struct{}, calls)}
	g.resetBreaker()
	return g
}

func (g *guard) resetBreaker() {
	g.breaker.Store(gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:      2 * g.config.Timeout(),
		ReadyToTrip:  func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= timeoutsToTrip },
		IsSuccessful: func(err error) bool { return !errors.Is(err, errTimeout) },
		IsExcluded:   func(err error) bool { return errors.Is(err, context.Canceled) },
	}))
}

func (g *guard) Deliver(ctx context.Context, delivery target.Delivery) error {
	// The wait must leave the call its whole timeout.
	err := g.call(ctx, timeLeft(ctx)-g.config.Timeout(), func(ctx context.Context) error { return g.inner.Deliver(ctx, delivery) })
	secrets := []string{g.config.Secret, delivery.Verifier.Value}
	if delivery.Delta.OldHash != nil {
		secrets = append(secrets, *delivery.Delta.OldHash)
	}
	return redactError(err, secrets...)
}

func (g *guard) Inspect(ctx context.Context, userID string) (held target.Stored, err error) {
	// The driver answers without a call, which the breaker must not count as a success.
	if g.config.TakesDeltas() {
		return g.inner.Inspect(ctx, userID)
	}
	err = g.call(ctx, timeLeft(ctx)/2, func(ctx context.Context) (err error) {
		held, err = g.inner.Inspect(ctx, userID)
		return err
	})
	return held, redactError(err, g.config.Secret)
}

// Check goes past the breaker, and closes it if all is well: an operator who has
// mended a target need not wait.
func (g *guard) Check(ctx context.Context) []wire.Finding {
	if !g.enter(ctx, timeLeft(ctx)/2) {
		return []wire.Finding{target.Found(target.StepConnection, target.ErrBusy, "", "Check again when the target is less busy.")}
	}
	defer g.leave()
	findings := g.inner.Check(ctx)
	for i := range findings {
		if !findings[i].OK {
			findings[i].Detail = redact(findings[i].Detail, g.config.Secret)
		}
	}
	if !slices.ContainsFunc(findings, func(f wire.Finding) bool { return !f.OK }) {
		g.resetBreaker()
	}
	return findings
}

// call waits up to maxWait for a turn, and only then starts the target's timeout.
func (g *guard) call(ctx context.Context, maxWait time.Duration, call func(context.Context) error) error {
	if g.breaker.Load().State() == gobreaker.StateOpen {
		return errTripped
	}
	// A caller whose time went on a stall of the store must not count against the target.
	if timeLeft(ctx) <= 0 || !g.enter(ctx, maxWait) {
		return target.ErrBusy
	}
	defer g.leave()
	ctx, cancel := context.WithTimeout(ctx, g.config.Timeout())
	defer cancel()
	_, err := g.breaker.Load().Execute(func() (struct{}, error) {
		err := call(ctx)
		// A socket's deadline can pass a moment before the context's does.
		if _, refused := errors.AsType[*target.Refusal](err); err != nil && !refused && timeLeft(ctx) <= 0 {
			err = fmt.Errorf("%w: %w", errTimeout, err)
		}
		return struct{}{}, err
	})
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		return errTripped
	}
	return err
}

func (g *guard) enter(ctx context.Context, maxWait time.Duration) bool {
	select {
	case g.turns <- struct{}{}:
		return true
	default:
	}
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > maxWaiting {
		return false
	}
	select {
	case g.turns <- struct{}{}:
		return true
	case <-time.After(maxWait):
	case <-ctx.Done():
	}
	return false
}

func (g *guard) leave() { <-g.turns }

func timeLeft(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return math.MaxInt64
	}
	return time.Until(deadline)
}
