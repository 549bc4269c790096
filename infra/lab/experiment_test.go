package lab

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/lab/history"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
)

// The tests here run on simulated time, so that a round of minutes takes none.
// Those of the command run on real stores.

func small(modes ...guard.Mode) Config {
	return Config{
		Modes: modes, Workers: 8, Ratio: 0.5, Duration: time.Second, Repeats: 1, Pause: 20 * time.Millisecond, Codes: 3,
		Transit: 5 * time.Millisecond, Options: guard.Options{Delay: 2 * time.Millisecond, Grace: 30 * time.Second},
	}
}

func on(t *testing.T, records store.Store, config Config) *Experiment {
	t.Helper()
	require.NoError(t, config.Validate())
	experiment, err := New(config, Store{Backend: guard.Records{Store: records}, Name: "memory"})
	require.NoError(t, err)
	return experiment
}

func run(t *testing.T, experiment *Experiment) Result {
	t.Helper()
	result, err := experiment.Run(t.Context())
	require.NoError(t, err)
	return result
}

func wantEmpty(t *testing.T, records store.Scanner) {
	t.Helper()
	require.NoError(t, records.Scan(t.Context(), store.Key{}, func(left store.Record) error {
		return errors.New("a record is left: " + left.Key.Partition)
	}))
}

// interceptedStore is a store whose commits go through a function.
type interceptedStore struct {
	*memstore.Store
	commits atomic.Int64
	commit  func(number int64, apply func() error) error
}

func (m *interceptedStore) Commit(ctx context.Context, writes ...store.Write) error {
	apply := func() error { return m.Store.Commit(ctx, writes...) }
	if writes[0].Delete {
		return apply()
	}
	return m.commit(m.commits.Add(1), apply)
}

func TestModesTakeTurnsAndKeepTheirVerdictsAcrossWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records, config := new(memstore.Store), small()
		config.Repeats = 2
		experiment := on(t, records, config)
		experiment.windowSize = 100
		result := run(t, experiment)

		want := map[guard.Mode]Verdict{guard.Naive: Broken, guard.Lock: Refuses, guard.Atomic: Refuses, guard.Lockstep: Clean}
		var order []guard.Mode
		for _, round := range result.Rounds {
			if order = append(order, round.Mode); round.Verdict != want[round.Mode] {
				t.Errorf("%s is %s: %+v", round.Mode, round.Verdict, round.Counts)
			}
		}
		if !slices.Equal(order, []guard.Mode{"naive", "lock", "atomic", "lockstep", "lock", "atomic", "lockstep", "naive"}) || !result.Complete {
			t.Errorf("the rounds were %v", order)
		}
		if atomic := result.Modes[2]; !strings.Contains(atomic.Reason, "it has no grace") {
			t.Errorf("atomic mode is explained as: %s", atomic.Reason)
		}
		wantEmpty(t, records)
	})
}

func TestEmptyReadsNeedDeleteFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, deleteFirst := range []bool{false, true} {
			slow := &interceptedStore{Store: new(memstore.Store), commit: func(_ int64, apply func() error) error {
				time.Sleep(time.Millisecond)
				return apply()
			}}
			config := small(guard.Lock, guard.Atomic)
			config.DeleteFirst = deleteFirst
			result := run(t, on(t, slow, config))
			if lock, atomic := result.Modes[0], result.Modes[1]; (lock.EmptyReads > 0) != deleteFirst || atomic.EmptyReads > 0 {
				t.Errorf("with --delete-first=%v: %s; %s", deleteFirst, lock.Reason, atomic.Reason)
			}
		}
	})
}

func TestLockstepRightlyRefusesOnceTheGraceIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := small(guard.Lockstep)
		config.Duration, config.Grace, config.Transit, config.Pause = 10*time.Second, time.Second, 2*time.Second, 200*time.Millisecond
		if got := run(t, on(t, new(memstore.Store), config)).Modes[0]; got.Verdict != Refuses || !strings.Contains(got.Reason, "grace was over") {
			t.Errorf("%s: %s", got.Verdict, got.Reason)
		}
	})
}

func TestAStoreThatDropsWritesBreaksEvenTheSoundModes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, mode := range []guard.Mode{guard.Atomic, guard.Lockstep} {
			lying := &interceptedStore{Store: new(memstore.Store), commit: func(number int64, apply func() error) error {
				if number%10 == 0 {
					return nil
				}
				return apply()
			}}
			config := small(mode)
			config.Pause = 50 * time.Millisecond
			if got := run(t, on(t, lying, config)).Modes[0]; got.Verdict != Broken {
				t.Errorf("%s is %s: %s", mode, got.Verdict, got.Reason)
			}
		}
	})
}

func TestAnUnansweredWriteCountsAsPossiblyApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flaky := &interceptedStore{Store: new(memstore.Store), commit: func(number int64, apply func() error) error {
			if number > 50 || number%5 != 0 {
				return apply()
			}
			if number%10 == 0 {
				_ = apply()
			}
			return errors.New("connection reset")
		}}
		got := run(t, on(t, flaky, small(guard.Atomic))).Rounds[0]
		if got.Unanswered != 10 || got.Linearizable != history.Passed || got.Verdict != Refuses {
			t.Errorf("%s, %s: %+v", got.Verdict, got.Linearizable, got.Counts)
		}
		wantEmpty(t, flaky)
	})
}

func TestARoundWithoutVerifiesIsUndecided(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := small(guard.Lockstep)
		config.Transit = 2 * config.Duration
		if got := run(t, on(t, new(memstore.Store), config)).Modes[0]; got.Verdict != Undecided {
			t.Errorf("%s: %s", got.Verdict, got.Reason)
		}
	})
}

// windows is a timeline that notes the size of each write of a window.
type windows struct {
	bytes.Buffer
	last    time.Time
	held    int
	largest int
}

func (w *windows) Write(text []byte) (int, error) {
	if now := time.Now(); !now.Equal(w.last) {
		w.last, w.held = now, 0
	}
	w.held += bytes.Count(text, []byte("\n"))
	w.largest = max(w.largest, w.held)
	return w.Buffer.Write(text)
}

func TestALongRoundHoldsOneWindowAndWritesEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := small(guard.Atomic)
		config.Duration, config.Pause = 10*time.Minute, time.Second
		experiment, timeline := on(t, new(memstore.Store), config), &windows{}
		experiment.Timeline, experiment.windowSize = timeline, 200
		round := run(t, experiment).Rounds[0]

		ops := map[history.Op]int{}
		var before TimelineEntry
		for line := range bytes.Lines(timeline.Bytes()) {
			var entry TimelineEntry
			require.NoError(t, json.Unmarshal(line, &entry))
			if entry.Start < before.Start || entry.Mode != guard.Atomic {
				t.Fatalf("%+v follows %+v", entry, before)
			}
			before = entry
			ops[entry.Op]++
		}
		if ops[history.Refresh] != round.Refreshes || ops[history.Verify] != round.Verifies || ops[history.Spend] != config.Codes*spenders {
			t.Errorf("the timeline has %v, and the round %+v", ops, round.Counts)
		}
		if timeline.largest > experiment.windowSize+config.Workers || round.Verifies < 2000 {
			t.Errorf("%d calls were held at once, with %d verifies in all", timeline.largest, round.Verifies)
		}
		if perSecond := float64(config.Workers); math.Abs(round.Throughput-perSecond) > 1 {
			t.Errorf("throughput is %v, not about %v", round.Throughput, perSecond)
		}
	})
}

func TestAnInterruptAtAnyMomentLeavesNoRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := small()
		config.Duration = 100 * time.Millisecond
		for after := time.Duration(0); ; after += 23 * time.Millisecond {
			records := new(memstore.Store)
			ctx, cancel := context.WithTimeout(t.Context(), after)
			result, err := on(t, records, config).Run(ctx)
			cancel()
			wantEmpty(t, records)
			if result.Complete {
				return
			}
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("after %v: %v", after, err)
			}
		}
	})
}

func TestAFlagOutOfRangeIsNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"--workers":     func(c *Config) { c.Workers = 1 },
		"--ratio must":  func(c *Config) { c.Ratio = math.NaN() },
		"at least one":  func(c *Config) { c.Ratio = 0.01 },
		"--duration":    func(c *Config) { c.Duration = 11 * time.Minute },
		"--repeats":     func(c *Config) { c.Repeats = 0 },
		"--delay":       func(c *Config) { c.Delay = -1 },
		"whole seconds": func(c *Config) { c.Grace = time.Millisecond },
		`"cas" is not`:  func(c *Config) { c.Modes = []guard.Mode{"cas"} },
		"twice":         func(c *Config) { c.Modes = []guard.Mode{guard.Lock, guard.Lock} },
	} {
		config := small()
		spoil(&config)
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
