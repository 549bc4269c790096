package server

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/queue"
	"github.com/lockstep/lockstep/shared/platform/queue/memory"
	"github.com/lockstep/lockstep/shared/target"
)

const sweepEvery = time.Second

// queues is what carries a node's sync messages. deadLetters may be nil.
type queues struct {
	work        queue.Queue
	deadLetters queue.Sender
}

func (n *Node) openQueues(ctx context.Context, config Config) (queues, error) {
	switch {
	case config.Queue != "":
		return openSQS(ctx, config, n.log)
	case config.DeadLetterQueue != "":
		return queues{}, errors.New("--dead-letter-queue needs --queue, to which its letters are redriven")
	}
	return queues{work: memory.New()}, nil
}

// startSync adds the worker and the sweeper to the node's jobs.
func (n *Node) startSync(ctx context.Context, config Config, q queues, targets target.Connector, recorder metrics.Recorder) *passwordsync.Service {
	sync := &passwordsync.Service{
		DB: n.State.DB, Hasher: hash.New(), Queue: q.work, Log: n.log, Metrics: recorder, Settings: config.settings(),
	}
	// On a shared store another node may be at work on any task, so those of a
	// node that has gone wait for the sweeper.
	if config.SQLite() {
		if err := sync.Recover(ctx); err != nil {
			n.log.ErrorContext(ctx, "some open tasks were not resumed, and are left to the sweeper", "error", err)
		}
	}
	worker := passwordsync.Worker{Service: sync, Targets: targets, DeadLetters: q.deadLetters}
	n.background(func(ctx context.Context) { worker.Consume(ctx, clockedQueue{q.work, sync.DB}) })
	n.repeat(chore{name: "sweeper", every: sweepEvery, do: func(ctx context.Context) error {
		if err := sync.DB.CheckClock(); err != nil {
			return err
		}
		return sync.Sweep(ctx)
	}})
	return sync
}
