// Package sqs carries the sync worker's messages on a standard SQS queue.
package sqs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/shared/platform/queue"
)

const (
	// maxBatch is the most messages that SQS sends or receives in one call.
	maxBatch = 10
	// sendAttempts is for entries that fail inside a call that succeeds, which
	// the SDK does not retry.
	sendAttempts = 3
)

// Sender is a queue.Sender.
type Sender struct {
	client *sqs.Client
	url    *string
}

// NewSender returns a Sender for the queue at a URL.
func NewSender(client *sqs.Client, url string) *Sender { return &Sender{client: client, url: &url} }

// Send implements queue.Sender. An entry that SQS refuses does not keep the
// later ones from being sent.
func (s *Sender) Send(ctx context.Context, messages ...queue.Message) error {
	var refused []types.BatchResultErrorEntry
	for batch := range slices.Chunk(messages, maxBatch) {
		failed, err := s.sendBatch(ctx, batch)
		if err != nil {
			return fmt.Errorf("send to SQS: %w", err)
		}
		refused = append(refused, failed...)
	}
	if len(refused) > 0 {
		return fmt.Errorf("SQS refused %d of %d messages: %s", len(refused), len(messages), aws.ToString(refused[0].Code))
	}
	return nil
}

// sendBatch returns the entries that failed in the last attempt.
func (s *Sender) sendBatch(ctx context.Context, batch []queue.Message) ([]types.BatchResultErrorEntry, error) {
	entries := make([]types.SendMessageBatchRequestEntry, len(batch))
	for i, message := range batch {
		body, err := json.Marshal(message)
		if err != nil {
			return nil, err
		}
		entries[i] = types.SendMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), MessageBody: aws.String(string(body))}
	}
	for attempt := 1; ; attempt++ {
		out, err := s.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: s.url, Entries: entries})
		if err != nil {
			return nil, err
		}
		if len(out.Failed) == 0 || attempt == sendAttempts {
			return out.Failed, nil
		}
		entries = slices.DeleteFunc(entries, func(entry types.SendMessageBatchRequestEntry) bool {
			return !slices.ContainsFunc(out.Failed, func(f types.BatchResultErrorEntry) bool { return aws.ToString(f.Id) == *entry.Id })
		})
	}
}

func decode(body string) (queue.Message, error) {
	var message queue.Message
	if json.Unmarshal([]byte(body), &message) != nil || message.TaskID == "" || message.Failure < 0 {
		// The parser's own message could quote whatever was put on the queue.
		return queue.Message{}, errors.New("the body is not a JSON object with a taskId")
	}
	return message, nil
}
