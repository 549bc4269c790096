package sqs

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/semaphore"

	"github.com/lockstep/lockstep/shared/platform/queue"
)

const (
	// maxHandlers is high so that deliveries to a target that hangs leave room
	// for the others.
	maxHandlers = 256

	longPollSeconds = 20
	// visibilitySeconds is longer than a task's deadline, whatever the queue's own setting.
	visibilitySeconds = 60
	// pollTimeout ends a poll on a connection that has silently died.
	pollTimeout     = 2 * longPollSeconds * time.Second
	deliveryTimeout = visibilitySeconds * time.Second
	pauseAfterError = 2 * time.Second
)

// Consume implements queue.Queue by long polling. It keeps trying through any outage of SQS.
func (q *Queue) Consume(ctx context.Context, handle queue.Handler) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	// A poll waits for room for a whole batch, so no message waits while hidden.
	room := semaphore.NewWeighted(maxHandlers)
	for room.Acquire(ctx, maxBatch) == nil {
		deliveries := q.poll(ctx)
		room.Release(int64(maxBatch - len(deliveries)))
		for _, delivery := range deliveries {
			handlers.Go(func() {
				defer room.Release(1)
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deliveryTimeout)
				defer cancel()
				if q.deliver(ctx, delivery, handle) {
					q.delete(ctx, delivery)
				}
			})
		}
	}
}

func (q *Queue) poll(ctx context.Context) []Delivery {
	call, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	out, err := q.client.ReceiveMessage(call, &sqs.ReceiveMessageInput{
		QueueUrl: q.url, MaxNumberOfMessages: maxBatch, WaitTimeSeconds: longPollSeconds, VisibilityTimeout: visibilitySeconds,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameApproximateReceiveCount},
	})
	if err != nil {
		if ctx.Err() == nil {
			q.log.ErrorContext(ctx, "cannot receive from the queue", "error", err)
		}
		select {
		case <-time.After(pauseAfterError):
		case <-ctx.Done():
		}
		return nil
	}
	deliveries := make([]Delivery, len(out.Messages))
	for i, m := range out.Messages {
		deliveries[i] = Delivery{ID: aws.ToString(m.MessageId), Receipt: aws.ToString(m.ReceiptHandle), Body: aws.ToString(m.Body), Attributes: m.Attributes}
	}
	return deliveries
}

func (q *Queue) delete(ctx context.Context, delivery Delivery) {
	if _, err := q.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: q.url, ReceiptHandle: &delivery.Receipt}); err != nil {
		q.log.WarnContext(ctx, "a finished queue message will be delivered again", "messageId", delivery.ID, "error", err)
	}
}
