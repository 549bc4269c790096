package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/server/clock"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/platform/queue/memory"
	"github.com/lockstep/lockstep/shared/platform/textfile"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const year = 365 * 24 * time.Hour

// skewedNode is a node whose system clock a test can set.
type skewedNode struct {
	*Node
	harness.Client
	off     atomic.Int64
	logFile string
}

func startSkewed(t *testing.T, location Location, off time.Duration) *skewedNode {
	t.Helper()
	n := &skewedNode{logFile: filepath.Join(t.TempDir(), "log")}
	n.setOff(off)
	config := Defaults(location.Data)
	config.Store, config.Clock = location.Store, func() time.Time { return time.Now().Add(time.Duration(n.off.Load())) }
	log, err := os.Create(n.logFile)
	require.NoError(t, err)
	n.Node, err = Start(t.Context(), config, slog.New(slog.NewTextHandler(log, nil)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(n.Stop(), log.Close())) })
	key, err := textfile.ReadSecret(config.AdminKeyFile())
	require.NoError(t, err)
	n.Client = harness.NewClient(key, n.URL)
	return n
}

func (n *skewedNode) setOff(off time.Duration) { n.off.Store(int64(off)) }

func (n *skewedNode) awaitLog(t *testing.T, words string) {
	t.Helper()
	harness.Eventually(t, "the log says "+words, func() bool {
		log, _ := os.ReadFile(n.logFile)
		return strings.Contains(string(log), words)
	})
}

func (n *skewedNode) wantRefusals(t *testing.T, verify wire.VerifyTokenRequest, direction string) {
	t.Helper()
	for _, reply := range []harness.Reply{n.Get("/healthz"), n.Post("/v1/tokens/verify", verify)} {
		if detail := reply.Want(t, problem.Unavailable).Problem.Detail; !strings.Contains(detail, "clock") || !strings.Contains(detail, direction) {
			t.Errorf("%s does not name the cause", reply)
		}
	}
}

// putExpiring stores a record that may be purged after life.
func putExpiring(t *testing.T, db *txn.DB, life time.Duration) store.Key {
	t.Helper()
	key := store.Key{Partition: harness.Name("idem#"), Sort: "a"}
	require.NoError(t, db.Update(t.Context(), func(tx *txn.Tx) error {
		tx.Put(key, struct{}{}, store.Schedule{PurgeAt: time.Now().Add(life)})
		return nil
	}))
	return key
}

func exists(t *testing.T, s store.Store, key store.Key) bool {
	t.Helper()
	_, err := s.Get(t.Context(), key)
	if !errors.Is(err, store.ErrNotFound) {
		require.NoError(t, err)
	}
	return err == nil
}

func TestANodeWithAWrongClockStandsAside(t *testing.T) {
	for name, newStore := range map[string]func(*testing.T) string{
		"postgres": func(t *testing.T) string { return testenv.Postgres(t) },
		"dynamodb": func(t *testing.T) string {
			aws := testenv.AWS(t)
			for _, setting := range aws.Env() {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			return "dynamodb://" + aws.Table(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			location := Location{Data: t.TempDir(), Store: newStore(t)}
			right := startSkewed(t, location, 0)
			code := harness.OK[wire.Token](t, right.Post("/v1/tokens/refresh", wire.RefreshRequest{Subject: "alice"}))
			verify := wire.VerifyTokenRequest{Subject: "alice", Value: code.Value}
			live := putExpiring(t, right.State.DB, time.Hour)

			wrong := startSkewed(t, location, year)
			wrong.wantRefusals(t, verify, "ahead")
			wrong.awaitLog(t, `the clock check is failing" error="unavailable: this machine's clock is 87`)
			wrong.awaitLog(t, "the sweeper is failing")
			if name == "postgres" {
				wrong.awaitLog(t, "the purge is failing")
			}
			if !exists(t, right.State.Store, live) {
				t.Error("a live record was purged")
			}
			for off, direction := range map[time.Duration]string{35 * time.Second: "ahead", -35 * time.Second: "behind"} {
				wrong.setOff(0)
				wrong.Get("/healthz").Want(t, harness.Success)
				wrong.setOff(off)
				wrong.wantRefusals(t, verify, direction)
			}
			wrong.setOff(0)
			wrong.Post("/v1/tokens/verify", verify).Want(t, harness.Success)
		})
	}
}

func TestALeapDuringADeliveryCostsNoTask(t *testing.T) {
	t.Parallel()
	node, receiver := startSkewed(t, Location{Data: t.TempDir(), Store: testenv.Postgres(t)}, 0), harness.NewReceiver(t)
	receiver.Answer(func(harness.Message) int {
		node.setOff(year)
		return http.StatusOK
	})
	request := wire.ResetRequest{UserID: "alice", NewPassword: "the first password", Targets: []string{node.AddTarget(t, receiver.Target())}}
	changed := harness.OK[wire.Changed](t, node.Post("/v1/passwords/reset", request))
	node.awaitLog(t, "sync committed")
	node.setOff(0)
	if task := node.AwaitTask(t, changed.Task.TaskID); task.Retries != 0 || time.Until(task.UpdatedAt) > time.Minute || len(receiver.Messages()) != 1 {
		t.Errorf("after %d deliveries the task is %+v", len(receiver.Messages()), task)
	}
}

// countedQueue counts the messages that were taken from it, as SQS does.
type countedQueue struct {
	*memory.Queue
	received atomic.Int64
}

func (q *countedQueue) Consume(ctx context.Context, handle queue.Handler) {
	q.Queue.Consume(ctx, func(ctx context.Context, message queue.Message) (time.Duration, error) {
		q.received.Add(1)
		return handle(ctx, message)
	})
}

func TestAWorkerLeavesTheQueueAloneWhileTheClockIsWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var right atomic.Bool
		var handled atomic.Int64
		db := &txn.DB{ClockCheck: func() error {
			if right.Load() {
				return nil
			}
			return errors.New("the clock is wrong")
		}}
		q := &countedQueue{Queue: memory.New()}
		go clockedQueue{q, db}.Consume(t.Context(), func(context.Context, queue.Message) (time.Duration, error) {
			handled.Add(1)
			return 0, nil
		})
		// The first round starts with a wrong clock, and the second has it leap.
		for round := range int64(2) {
			right.Store(false)
			q.received.Store(0)
			require.NoError(t, q.Send(t.Context(), queue.Message{TaskID: "a"}))
			time.Sleep(time.Hour)
			if q.received.Load() > 2*round || handled.Load() != round {
				t.Errorf("round %d: received %d times, and handled %d", round, q.received.Load(), handled.Load())
			}
			right.Store(true)
			time.Sleep(2 * clockCheckEvery)
			if handled.Load() != round+1 {
				t.Errorf("round %d: the message is still waiting", round)
			}
		}
	})
}

func TestThePostgresPurgeWaitsForTheStoresClockToo(t *testing.T) {
	t.Parallel()
	location := Location{Data: t.TempDir(), Store: testenv.Postgres(t), Clock: func() time.Time { return time.Now().Add(clock.MaxSkew - time.Second) }}
	state, err := location.OpenOrCreate(t.Context())
	require.NoError(t, err)
	defer state.Close()
	const life = clock.MaxSkew - 2*time.Second
	began := time.Now()
	expired, live := putExpiring(t, state.DB, -time.Minute), putExpiring(t, state.DB, life)
	require.NoError(t, guardedPurge(state.Store.(purger), state.guard).do(t.Context()))
	if exists(t, state.Store, expired) || !exists(t, state.Store, live) && time.Since(began) < life {
		t.Error("the purge did not go by the store's clock")
	}
}

func TestSQLiteKeepsLiveRecordsWhenItRestartsAYearAhead(t *testing.T) {
	t.Parallel()
	location := Location{Data: t.TempDir()}
	state, err := location.OpenOrCreate(t.Context())
	require.NoError(t, err)
	defer state.Close()
	live := putExpiring(t, state.DB, 10*time.Minute)
	for range 2 {
		expired := putExpiring(t, state.DB, -time.Hour)
		node := startSkewed(t, location, year)
		harness.Eventually(t, "the purge has run", func() bool { return !exists(t, state.Store, expired) })
		require.NoError(t, node.Stop())
		if !exists(t, state.Store, live) {
			t.Fatal("a live record was purged")
		}
	}
}
