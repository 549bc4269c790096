package sqs

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/platform/queue"
)

// consume runs the queue's consumer until the test ends.
func (f fixture) consume(handle queue.Handler) {
	var consumer sync.WaitGroup
	consumer.Go(func() { f.queue.Consume(f.Context(), handle) })
	f.Cleanup(consumer.Wait)
}

func (f fixture) empty() bool {
	out, err := f.client.GetQueueAttributes(f.Context(), &sqs.GetQueueAttributesInput{QueueUrl: &f.url, AttributeNames: []types.QueueAttributeName{"All"}})
	require.NoError(f, err)
	return out.Attributes["ApproximateNumberOfMessages"] == "0" && out.Attributes["ApproximateNumberOfMessagesNotVisible"] == "0"
}

func TestABackOffHidesAMessageForAtLeastThatLong(t *testing.T) {
	f := newFixture(t)
	const backOff = 1500 * time.Millisecond
	times := make(chan time.Time, maxReceives)
	f.send(`{"taskId":"a"}`)
	f.consume(func(context.Context, queue.Message) (time.Duration, error) {
		if times <- time.Now(); len(times) == 1 {
			return backOff, nil
		}
		return 0, nil
	})
	f.eventually("the message is deleted", f.empty)
	if len(times) != 2 {
		t.Fatalf("delivered %d times, want 2", len(times))
	}
	if first, second := <-times, <-times; second.Sub(first) < backOff || second.Sub(first) >= visibilitySeconds*time.Second {
		t.Errorf("it came back after %v", second.Sub(first))
	}
}

func TestAPoisonMessageReachesTheDeadLetterQueueAlone(t *testing.T) {
	f := newFixture(t)
	var handled atomic.Int32
	_, bodies := numbered(25)
	f.send("poison")
	f.send(bodies...)
	f.consume(func(context.Context, queue.Message) (time.Duration, error) {
		handled.Add(1)
		return 0, nil
	})
	f.eventually("the queue is empty", f.empty)
	f.holds(f.deadLetters, "poison")
	if handled.Load() != 25 {
		t.Errorf("handled %d messages, want 25", handled.Load())
	}
}

func TestAConsumerOutlastsAnOutage(t *testing.T) {
	var faults awsfault.Injector
	f := newFixture(t, faults.Install)
	faults.Plan([]string{"ReceiveMessage"}, awsfault.Refuse(http.StatusForbidden, "AccessDenied"))
	f.send(`{"taskId":"a"}`)
	f.consume(func(context.Context, queue.Message) (time.Duration, error) { return 0, nil })
	f.eventually("the message is deleted", f.empty)
	if faults.Clear() != 0 {
		t.Error("there was no outage")
	}
}

func TestStoppingFinishesAndDeletesWhatRuns(t *testing.T) {
	f := newFixture(t)
	f.send(`{"taskId":"a"}`)
	running, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	f.queue.Consume(running, func(ctx context.Context, _ queue.Message) (time.Duration, error) {
		stop()
		return 0, ctx.Err()
	})
	if !f.empty() {
		t.Error("the message is still on the queue")
	}
}

func TestAMessageThatKeepsWaitingIsLeftToTheSweeper(t *testing.T) {
	f := newFixture(t)
	f.url, f.deadLetters = testenv.AWS(t).Queues(t, maxWaitingReceives)
	f.queue = New(f.client, f.url, f.queue.log)
	f.send(`{"taskId":"a"}`)
	for range maxWaitingReceives - 2 {
		_, err := f.client.ChangeMessageVisibility(f.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: &f.url, ReceiptHandle: &f.receive(f.url)[0].Receipt})
		require.NoError(f, err)
	}
	var handled atomic.Int32
	f.consume(func(context.Context, queue.Message) (time.Duration, error) {
		handled.Add(1)
		return time.Second, nil
	})
	f.eventually("the message is gone", f.empty)
	if dead := f.receive(f.deadLetters); handled.Load() != 2 || len(dead) > 0 {
		t.Errorf("it was handled %d times, and left the dead letters %v", handled.Load(), dead)
	}
}
