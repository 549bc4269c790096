// Package queue defines the messages that wake a sync worker. The task in the
// store is the truth, so a message may be lost, repeated or reordered.
package queue

import (
	"context"
	"time"
)

// Message names a task and nothing else about it.
type Message struct {
	TaskID string `json:"taskId"`
	// Failure makes the message a dead letter for the task's nth failure.
	// Handling it retries that failure, once. It is zero in a plain message.
	Failure int `json:"failure,omitzero"`
}

// Sender puts messages on a queue.
type Sender interface {
	// Send returns an error if any of the messages may not have been sent.
	Send(ctx context.Context, messages ...Message) error
}

// Handler processes one message. It returns zero when the message is done with,
// or how long to wait before delivering it again. After an error the queue
// delivers it again at its own pace.
type Handler func(ctx context.Context, message Message) (retryAfter time.Duration, err error)

// Queue is a queue that a long-running process both feeds and drains.
type Queue interface {
	Sender
	// Consume runs handle on messages, many at a time, until ctx ends. It then
	// waits for the running handlers, whose own contexts it does not cancel.
	Consume(ctx context.Context, handle Handler)
}
