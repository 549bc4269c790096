package sqs

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lockstep/lockstep/shared/platform/panics"
	"github.com/lockstep/lockstep/shared/platform/queue"
)

const (
	// poisonPause makes an unreadable message use up its receives quickly, so that it
	// reaches the dead-letter queue and its alarm soon.
	poisonPause = time.Second
	// longestPause stays clear of the 12 hours after a receive that SQS allows.
	longestPause = 11 * time.Hour
	// maxWaitingReceives keeps a task that only waits, as for a busy target, out of
	// the dead-letter queue, which takes a message after 20 receives. Its message
	// ends here, and the sweeper sends a new one when the task is due.
	maxWaitingReceives = 15
)

// Queue is a queue.Queue, and handles the batches that Lambda receives.
type Queue struct {
	*Sender
	log *slog.Logger
}

// New returns the queue at a URL. It logs the messages that it cannot handle.
func New(client *sqs.Client, url string, log *slog.Logger) *Queue {
	return &Queue{Sender: NewSender(client, url), log: log}
}

// Delivery is one receive of a message.
type Delivery struct {
	ID      string
	Receipt string
	Body    string
	// Attributes are SQS's own, such as ApproximateReceiveCount.
	Attributes map[string]string
}

func (d Delivery) receives() int {
	count, _ := strconv.Atoi(d.Attributes[string(types.MessageSystemAttributeNameApproximateReceiveCount)])
	return count
}

// HandleBatch handles deliveries in parallel, and returns the IDs of those that
// must stay on the queue: Lambda's batch item failures. It deletes nothing.
func (q *Queue) HandleBatch(ctx context.Context, deliveries []Delivery, handle queue.Handler) []string {
	done := make([]bool, len(deliveries))
	var handlers sync.WaitGroup
	for i, delivery := range deliveries {
		handlers.Go(func() { done[i] = q.deliver(ctx, delivery, handle) })
	}
	handlers.Wait()
	failed := []string{}
	for i, delivery := range deliveries {
		if !done[i] {
			failed = append(failed, delivery.ID)
		}
	}
	return failed
}

// deliver reports whether the message is done with.
func (q *Queue) deliver(ctx context.Context, delivery Delivery, handle queue.Handler) bool {
	message, err := decode(delivery.Body)
	if err != nil {
		q.log.ErrorContext(ctx, "a queue message is unreadable, and is left for the dead-letter queue", "messageId", delivery.ID, "error", err)
		q.hide(ctx, delivery, poisonPause)
		return false
	}
	wait, err := handleRecovering(ctx, message, handle)
	if err != nil {
		q.log.WarnContext(ctx, "a queue message will be delivered again", "messageId", delivery.ID, "error", err)
		return false
	}
	if wait <= 0 || delivery.receives() >= maxWaitingReceives {
		return true
	}
	q.hide(ctx, delivery, wait)
	return false
}

// handleRecovering keeps one message's panic from ending the rest of its batch.
func handleRecovering(ctx context.Context, message queue.Message, handle queue.Handler) (wait time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %s\n%s", panics.Cause(cause), debug.Stack())
		}
	}()
	return handle(ctx, message)
}

// hide delays the next delivery. It rounds up, since coming early wastes a receive.
func (q *Queue) hide(ctx context.Context, delivery Delivery, wait time.Duration) {
	_, err := q.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl:          q.url,
		ReceiptHandle:     &delivery.Receipt,
		VisibilityTimeout: int32((min(wait, longestPause) + time.Second - 1) / time.Second),
	})
	if err != nil {
		q.log.WarnContext(ctx, "a queue message will wait for its visibility timeout instead of its back-off", "messageId", delivery.ID, "error", err)
	}
}
