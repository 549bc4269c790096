package server

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/shared/password/delivery"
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

// startDelivery adds the worker and the sweeper to the node's jobs.
func (n *Node) startDelivery(ctx context.Context, config Config, q queues, targets target.Connector, recorder metrics.Recorder) *delivery.Service {
	deliveries := &delivery.Service{DB: n.State.DB, Queue: q.work, Log: n.log, Metrics: recorder, Settings: config.settings()}
	// On a shared store another node may be at work on any task, so those of a
	// node that has gone wait for the sweeper.
	if config.SQLite() {
		if err := deliveries.Resume(ctx); err != nil {
			n.log.ErrorContext(ctx, "some open tasks were not resumed, and are left to the sweeper", "error", err)
		}
	}
	worker := delivery.Worker{Service: deliveries, Targets: targets, DeadLetters: q.deadLetters}
	n.background(func(ctx context.Context) { worker.Consume(ctx, clockedQueue{q.work, deliveries.DB}) })
	n.repeat(chore{name: "sweeper", every: sweepEvery, do: func(ctx context.Context) error {
		if err := deliveries.DB.CheckClock(); err != nil {
			return err
		}
		return deliveries.Sweep(ctx)
	}})
	return deliveries
}
