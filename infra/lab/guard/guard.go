// Package guard holds the ways of guarding a shared token that the lab
// compares, and the scratch space that they run in.
package guard

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/lockstep/lockstep/infra/lab/history"
)

// Mode names a way to guard the token.
type Mode string

// The modes.
const (
	Naive    Mode = "naive"
	Lock     Mode = "lock"
	Atomic   Mode = "atomic"
	Lockstep Mode = "lockstep"
)

// Describe says what the mode's guard is.
func (m Mode) Describe() string {
	return map[Mode]string{
		Naive:    "separate read, compare and write",
		Lock:     "writers hold a lease; verifiers only read",
		Atomic:   "compare-and-set inside the store",
		Lockstep: "Lockstep's own rules, with grace",
	}[m]
}

// Options are the same for every mode of an experiment.
type Options struct {
	// Delay holds back the answer to every read of the store.
	Delay time.Duration
	// DeleteFirst makes a refresh that has no compare-and-set delete the old
	// value and then write the new one.
	DeleteFirst bool
	// Grace is that of Lockstep's rules, in whole seconds. The other modes have none.
	Grace time.Duration
}

// Issued is the answer to a refresh.
type Issued struct {
	Version  int64
	Value    string
	LockWait time.Duration
}

// Token is one shared token, and numbered one-time codes, under one guard. After
// an error a call may or may not have taken effect.
type Token interface {
	Refresh(ctx context.Context) (Issued, error)
	Verify(ctx context.Context, value string) (history.Outcome, error)
	IssueCode(ctx context.Context, number int64) (string, error)
	Spend(ctx context.Context, number int64, code string) (history.Outcome, error)
}

// Backend is a store to experiment on.
type Backend interface {
	// Modes lists the modes that it can run.
	Modes() []Mode
	// Scratch returns a token in records that nothing else uses, and the function
	// that removes them once all calls have returned.
	Scratch(mode Mode, options Options) (token Token, remove func(context.Context) error, err error)
}

const (
	// scratchLifetime lets the store reclaim what a killed lab leaves behind.
	scratchLifetime = 24 * time.Hour
	// writeTimeout bounds a write, which is never cancelled: one that was abandoned
	// could land after the scratch records had been removed.
	writeTimeout = 20 * time.Second
	leaseTerm    = 15 * time.Second
)

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// retry calls try until it is done or fails. It backs off as Lockstep's own write loop
// does, so that back-off gives no mode an advantage.
func retry(ctx context.Context, try func() (done bool, err error)) error {
	for limit := 2 * time.Millisecond; ; limit = min(2*limit, 250*time.Millisecond) {
		if done, err := try(); done || err != nil {
			return err
		}
		if err := Sleep(ctx, rand.N(limit)); err != nil {
			return err
		}
	}
}

func uncancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
}
