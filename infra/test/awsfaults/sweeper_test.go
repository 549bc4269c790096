package awsfaults

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// backlog makes overdue tasks whose first messages are lost.
func (s *stack) backlog(count int) []wire.Task {
	lossy := fixture.Passwords(s.sound.passwords.DB, hasher, tally{}, &s.alarms)
	tasks := make([]wire.Task, count)
	for i := range tasks {
		tasks[i] = s.reset(fixture.Caller, node{passwords: lossy}, fmt.Sprint("user", i), firstPassword, 1)
	}
	s.pass(untilResend)
	return tasks
}

// snapshot copies the table, and returns the copy's name.
func (s *stack) snapshot() string {
	name := s.aws.Table(s)
	from, to := dynamo.New(s.aws.DynamoDB(), s.table), dynamo.New(s.aws.DynamoDB(), name)
	require.NoError(s, from.Scan(s.Context(), store.Key{}, func(r store.Record) error { return to.Commit(s.Context(), store.Write{Record: r}) }))
	return name
}

// tally is a queue that only counts the messages for each task.
type tally map[string]int

func (t tally) Send(_ context.Context, messages ...queue.Message) error {
	for _, message := range messages {
		t[message.TaskID]++
	}
	return nil
}

func TestALaggingIndexDecidesNothing(t *testing.T) {
	var stale string
	s := newStack(t, awsfault.Lag(func() string { return stale }))
	sweep := func(messages int) {
		t.Helper()
		require.NoError(s, s.faulty.passwords.Delivery.Sweep(s.Context(), nil))
		s.work(s.faulty, s.messages(messages))
	}

	// The index has yet to show the task.
	stale = s.snapshot()
	task := s.backlog(1)[0]
	sweep(0)

	// It goes on showing the task as overdue after it has been sent again.
	stale = s.snapshot()
	require.NoError(s, s.faulty.passwords.Delivery.Sweep(s.Context(), nil))
	message := s.messages(1)
	sweep(0)

	// It shows the task in flight, long after its result was recorded.
	afterClaim := awsfault.None.Then(func() { stale = s.snapshot() })
	s.withFaults([]awsfault.Fault{afterClaim}, func() { s.work(s.faulty, message) })
	s.pass(time.Hour)
	sweep(0)
	s.wantCommitted(task)
	open, err := s.faulty.passwords.Delivery.Tasks(s.Context(), wire.TaskFilter{Open: new(true)})
	require.NoError(s, err)
	equal(s, "open tasks", len(open.Tasks), 0)
	equal(s, "deliveries", s.receiver.deliveries.Load(), 1)
}

func TestALiveWorkerDeliversAClaimThatItNeverHeardOf(t *testing.T) {
	s := newStack(t)
	task := s.backlog(1)[0]
	require.NoError(s, s.sound.passwords.Delivery.Sweep(s.Context(), nil))
	message := s.messages(1)
	s.withFaults(noAnswer, func() { s.work(s.faulty, message) })
	s.wantCommitted(task)
	equal(s, "deliveries", s.receiver.deliveries.Load(), 1)
}

func TestADeadWorkersTaskRaisesOneAlarm(t *testing.T) {
	for name, faults := range commitFaults {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			s.reset(fixture.Caller, s.sound, "ann", firstPassword, 1)
			message := s.messages(1)
			alive, die := context.WithCancel(s.Context())
			defer die()
			s.withFaults([]awsfault.Fault{awsfault.LoseReply.Then(die)}, func() {
				equal(s, "batch item failures", len(s.faulty.queue.HandleBatch(alive, message, s.faulty.worker.Handle)), 1)
			})
			equal(s, "deliveries without a known claim", s.receiver.deliveries.Load(), 0)
			s.pass(31 * time.Second)
			s.withFaults(faults, func() { require.NoError(s, s.faulty.passwords.Delivery.Sweep(s.Context(), nil)) })
			require.NoError(s, s.sound.passwords.Delivery.Sweep(s.Context(), nil))
			equal(s, "alarms", s.alarms.raised.Load(), 1)
		})
	}
}

func TestOneSweepCoversABacklogThroughEmptyPages(t *testing.T) {
	s := newStack(t, awsfault.EmptyPages(10))
	tasks, sent := s.backlog(130), tally{}
	s.faulty.passwords.Delivery.Queue = sent
	require.NoError(s, s.faulty.passwords.Delivery.Sweep(s.Context(), nil))
	for _, task := range tasks {
		equal(s, "messages for "+task.UserID, sent[task.TaskID], 1)
	}
}

func TestAPartlyFailedBatchSendIsReportedAndMadeGood(t *testing.T) {
	var dropped wire.Task
	s := newStack(t, awsfault.FailEntries(func(body string) bool { return strings.Contains(body, dropped.TaskID) }))
	tasks := s.backlog(12)
	dropped = tasks[3]
	if s.faulty.passwords.Delivery.Sweep(s.Context(), nil) == nil {
		t.Error("the sweep hid the failed entry")
	}
	equal(s, "counts of open failures", s.alarms.counts.Load(), 1)
	s.work(s.sound, s.messages(11))

	s.pass(2 * untilResend)
	require.NoError(s, s.sound.passwords.Delivery.Sweep(s.Context(), nil))
	s.work(s.sound, s.messages(1))
	for _, task := range tasks {
		s.wantCommitted(task)
	}
	equal(s, "deliveries", s.receiver.deliveries.Load(), 12)
}

// slowStore takes its time over each commit, and heeds the caller's deadline.
type slowStore struct {
	store.Store
	delay time.Duration
}

func (s slowStore) Commit(ctx context.Context, writes ...store.Write) error {
	select {
	case <-time.After(s.delay):
		return s.Store.Commit(ctx, writes...)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// This runs on simulated time, and so on the store in memory.
func TestSweepsStopBeforeTheirDeadlineAndLeaveTheRestToTheNext(t *testing.T) {
	if _, err := hasher.Hash(t.Context(), firstPassword); err != nil {
		t.Fatal(err)
	}
	const tasks, limit = 600, 10 * time.Second
	// At the longer delay, one page of the index is more than a sweep can do.
	for _, delay := range []time.Duration{150 * time.Millisecond, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s, sent, now := &stack{T: t}, tally{}, time.Now()
			ring, err := keyring.Parse(keyring.Generate())
			require.NoError(s, err)
			db := &txn.DB{Store: &memstore.Store{}, Keyring: ring, Clock: func() time.Time { return now }}
			addTarget(t, db)
			s.sound.passwords = fixture.Passwords(db, hasher, sent, &s.alarms)
			backlog := s.backlog(tasks)
			db.Store, now = slowStore{db.Store, delay}, now.Add(untilResend)

			for sweeps := int64(1); len(sent) < tasks; sweeps++ {
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				before := len(sent)
				require.NoError(s, s.sound.passwords.Delivery.Sweep(ctx, nil))
				require.NoError(s, ctx.Err())
				cancel()
				equal(s, "counts of open failures", s.alarms.counts.Load(), sweeps)
				if len(sent) == before || len(sent)-before == tasks {
					t.Fatalf("sweep %d sent %d of %d messages", sweeps, len(sent)-before, tasks)
				}
			}
			for _, task := range backlog {
				equal(s, "messages for "+task.UserID, sent[task.TaskID], 1)
			}
		})
	}
}
