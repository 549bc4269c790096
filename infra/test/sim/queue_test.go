package sim

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/shared/platform/queue"
)

const (
	maxReceives = 20
	visibility  = 40 * time.Second
)

// faultyQueue drops, repeats, delays and so reorders messages.
type faultyQueue struct{ *process }

func (q faultyQueue) Send(_ context.Context, messages ...queue.Message) error {
	return q.reach("send "+messages[0].TaskID, 2, func() error {
		for _, message := range messages {
			q.enqueue(message)
		}
		return nil
	})
}

func (p *process) enqueue(message queue.Message) {
	dice := p.dice("enqueue " + message.TaskID)
	if p.unlucky(dice, 4, "dropped message") {
		return
	}
	if p.unlucky(dice, 8, "repeated message") {
		p.after(upTo(dice, oneOf(dice, 20*time.Millisecond, longestPause)), func() { p.deliver(message) })
	}
	delay := 10 * time.Millisecond
	if p.unlucky(dice, 4, "slow message") {
		delay = longestPause
	}
	p.after(upTo(dice, delay), func() { p.deliver(message) })
}

// deliver hands a message to workers until one is done with it.
func (p *process) deliver(message queue.Message) {
	for range maxReceives {
		receiver := p
		if !p.embedded {
			receiver = p.anyProcess("receive " + message.TaskID)
		} else if p.dead.Load() {
			return
		}
		wait, err := receiver.worker.Handle(context.Background(), message)
		if err != nil {
			wait = visibility
		}
		if wait == 0 || !p.sleep(wait+upTo(p.dice("visibility "+message.TaskID), time.Second)) {
			return
		}
	}
	p.bury(message)
}

func (n *node) bury(messages ...queue.Message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.deadLetters = append(n.deadLetters, messages...)
}

type deadLetterQueue struct{ *process }

func (q deadLetterQueue) Send(_ context.Context, messages ...queue.Message) error {
	return q.reach("bury "+messages[0].TaskID, 2, func() error {
		q.bury(messages...)
		return nil
	})
}
