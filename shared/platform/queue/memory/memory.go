// Package memory is the queue of a node that runs without SQS. What it holds is
// lost with the process, which costs only time: the sweeper sends it again.
package memory

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/platform/queue"
)

const (
	// capacity counts the messages that are waiting, delayed or being handled.
	capacity = 100_000
	// maxHandlers is high so that deliveries to a target that hangs leave room
	// for the others.
	maxHandlers = 256

	// A message whose handler keeps failing is dropped in the end, as SQS would
	// move it aside. Its task stays in the store.
	pauseAfterError = 5 * time.Second
	maxErrors       = 20
)

// ErrFull means that a message was not queued, for lack of room.
var ErrFull = errors.New("the queue is full")

// Queue is a queue.Queue that delivers in the order of arrival.
type Queue struct {
	// wake tells a consumer that ready has grown.
	wake chan struct{}

	mu    sync.Mutex
	ready []delivery
	held  int
}

type delivery struct {
	message queue.Message
	errors  int
}

// New returns an empty queue.
func New() *Queue { return &Queue{wake: make(chan struct{}, 1)} }

// Send implements queue.Sender. It never waits.
func (q *Queue) Send(_ context.Context, messages ...queue.Message) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, message := range messages {
		if q.held == capacity {
			return ErrFull
		}
		q.held++
		q.ready = append(q.ready, delivery{message: message})
		q.signal()
	}
	return nil
}

// Consume implements queue.Queue.
func (q *Queue) Consume(ctx context.Context, handle queue.Handler) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	slots := make(chan struct{}, maxHandlers)
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		d, ok := q.next(ctx)
		if !ok {
			return
		}
		handlers.Go(func() {
			defer func() { <-slots }()
			q.deliver(context.WithoutCancel(ctx), d, handle)
		})
	}
}

// next waits for a message, and reports false if ctx ends first.
func (q *Queue) next(ctx context.Context) (delivery, bool) {
	for ctx.Err() == nil {
		if d, ok := q.take(); ok {
			return d, true
		}
		select {
		case <-q.wake:
		case <-ctx.Done():
		}
	}
	return delivery{}, false
}

func (q *Queue) take() (delivery, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ready) == 0 {
		return delivery{}, false
	}
	d := q.ready[0]
	if q.ready = q.ready[1:]; len(q.ready) > 0 {
		q.signal() // There is work for another consumer too.
	}
	return d, true
}

func (q *Queue) deliver(ctx context.Context, d delivery, handle queue.Handler) {
	wait, err := handle(ctx, d.message)
	if err != nil {
		wait = pauseAfterError
		d.errors++
	}
	if wait <= 0 || d.errors == maxErrors {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.held--
		return
	}
	time.AfterFunc(wait, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.ready = append(q.ready, d)
		q.signal()
	})
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}
