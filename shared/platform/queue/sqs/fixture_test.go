package sqs

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
)

const maxReceives = 2

// fixture is a queue whose calls meet faults, and a client whose calls do not.
type fixture struct {
	*testing.T
	queue            *Queue
	client           *sqs.Client
	url, deadLetters string
}

func newFixture(t *testing.T, faults ...awsfault.Option) fixture {
	server := testenv.AWS(t)
	t.Parallel()
	f := fixture{T: t, client: server.SQS()}
	f.url, f.deadLetters = server.Queues(t, maxReceives)
	f.queue = New(server.With(faults...).SQS(), f.url, slog.New(slog.DiscardHandler))
	return f
}

func (f fixture) send(bodies ...string) {
	for _, body := range bodies {
		_, err := f.client.SendMessage(f.Context(), &sqs.SendMessageInput{QueueUrl: &f.url, MessageBody: &body})
		require.NoError(f, err)
	}
}

// receive takes every visible message, and hides it for the rest of the test.
func (f fixture) receive(url string) (deliveries []Delivery) {
	for {
		out, err := f.client.ReceiveMessage(f.Context(), &sqs.ReceiveMessageInput{QueueUrl: &url, MaxNumberOfMessages: maxBatch, VisibilityTimeout: 3600})
		require.NoError(f, err)
		if len(out.Messages) == 0 {
			return deliveries
		}
		for _, m := range out.Messages {
			deliveries = append(deliveries, Delivery{ID: *m.MessageId, Receipt: *m.ReceiptHandle, Body: *m.Body})
		}
	}
}

// holds waits until it has received as many messages as it wants, and compares them.
func (f fixture) holds(url string, want ...string) {
	f.Helper()
	var got []string
	f.eventually("the messages arrive", func() bool {
		for _, delivery := range f.receive(url) {
			got = append(got, delivery.Body)
		}
		return len(got) >= len(want)
	})
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.Errorf("received %q, want %q", got, want)
	}
}

func (f fixture) eventually(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("waited in vain until %s", what)
		}
	}
}
