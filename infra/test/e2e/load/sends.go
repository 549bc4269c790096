package load

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	sendPath = "/v1/tokens/send"
	// A burst makes more sends than its limit allows. That is above what one key may send, so that either can be broken alone.
	burstSends, burstLimit, perKey = 6, 4, 3
	// maxBursts stays below the number of senders that a deployment may have.
	maxBursts = 24
	// busyPause is for a repeat that must wait out an attempt's timeout, in which time a faster one would only burden the node.
	busyPause = 250 * time.Millisecond
)

// SendCodes sends bursts that run into the limit of an address, of a visitor and of a sender.
// Every other burst has no limit in its way, so that the repeat of a send that was cut short goes out.
func SendCodes(l *Load) (round, check func()) { return sendBursts(l, false) }

// SendCodesAndReplay also repeats each send that has succeeded, and wants no message from that.
// The store must not fail, since a success that can't be stored is sent again.
func SendCodesAndReplay(l *Load) (round, check func()) { return sendBursts(l, true) }

func sendBursts(l *Load, replays bool) (round, check func()) {
	box, slots, number := newMailbox(l), make(chan struct{}, maxBursts), 0
	var bursts sync.WaitGroup
	return func() {
		// A send that a fault has cut short waits for seconds, so the next burst doesn't wait for it.
		next := make(chan struct{})
		b := &burst{Load: l, box: box, name: harness.Name("burst"), bound: turns[number%len(turns)], replays: replays, yield: sync.OnceFunc(func() { close(next) })}
		number++
		slots <- struct{}{}
		bursts.Go(func() {
			b.run()
			<-slots
			b.yield()
		})
		<-next
	}, bursts.Wait
}

// mailbox has the values that have arrived, by the first word of their message.
type mailbox struct {
	*harness.Receiver
	mu     sync.Mutex
	values map[string][]string
}

func newMailbox(l *Load) *mailbox {
	box := &mailbox{Receiver: harness.NewMailbox(l.t), values: map[string][]string{}}
	box.Answer(func(m harness.Message) int {
		var message wire.OutgoingMessage
		if err := json.Unmarshal(m.Body, &message); err != nil {
			l.errorf("a message can't be read: %v", err)
		}
		send, _, _ := strings.Cut(message.Text, " ")
		box.mu.Lock()
		box.values[send] = append(box.values[send], message.Value)
		box.mu.Unlock()
		l.reach(MessageArrives)
		return http.StatusOK
	})
	return box
}

func (box *mailbox) valuesOf(send string) []string {
	box.mu.Lock()
	defer box.mu.Unlock()
	return slices.Clone(box.values[send])
}

// bound is the limit that a burst runs into.
type bound int

const (
	unbound bound = iota
	byAddress
	byVisitor
	bySender
)

var turns = []bound{unbound, byAddress, unbound, byVisitor, unbound, bySender}

// burst is some sends at once, by a sender of their own. Each has a name, which is also that of its subject and its message.
type burst struct {
	*Load
	box     *mailbox
	name    string
	bound   bound
	replays bool
	// yield lets the next burst begin.
	yield func()
}

func (b *burst) send(i int) string { return b.name + "-" + strconv.Itoa(i) }

func (b *burst) run() {
	path, began := "/v1/senders/"+b.name, time.Now()
	b.want("a new sender", harness.Success, b.ask(http.MethodPut, path, b.sender()))
	var sends sync.WaitGroup
	for i := range burstSends {
		sends.Go(func() { b.sendAndCheck(b.send(i)) })
	}
	sends.Wait()

	arrived := 0
	for i := range burstSends {
		arrived += len(b.box.valuesOf(b.send(i)))
	}
	counted := answer[wire.Sender](b.Load, b.get(path)).SentToday
	sameDay := began.UTC().YearDay() == time.Now().UTC().YearDay() // A sender's count starts anew at midnight.
	if arrived > counted && sameDay {
		b.errorf("%d messages arrived, and %d were counted", arrived, counted)
	}
	if arrived > burstLimit && b.bound != unbound && (sameDay || b.bound != bySender) {
		b.errorf("%d messages arrived, and the limit is %d", arrived, burstLimit)
	}
	b.ask(http.MethodDelete, path, nil)
}

func (b *burst) sender() wire.SenderRequest {
	sender := b.box.Sender(wire.ChannelEmail)
	sender.TimeoutSeconds, sender.Messages = new(2), map[string]wire.MessageTemplate{}
	for i := range burstSends {
		sender.Messages[b.send(i)] = wire.MessageTemplate{Text: b.send(i) + " {value}"}
	}
	switch b.bound {
	case unbound:
		sender.Limits.ClientPerHour = new(burstSends * perKey)
	case byAddress:
		sender.Limits.AddressPer10Minutes = new(burstLimit)
	case byVisitor:
		sender.Limits.ClientPerHour = new(burstLimit)
	case bySender:
		sender.DailyLimit = new(burstLimit)
	}
	return sender
}

func (b *burst) sendAndCheck(send string) {
	request := wire.SendRequest{To: send + "@example.com", Subject: &send, Sender: &b.name, Message: &send, ClientKey: &b.name, TTLSeconds: new(lifetime)}
	if b.bound == byAddress {
		request.To = b.name + "@example.com"
	}
	in := intend(sendPath, request)
	reply := b.settle(in)
	values := b.box.valuesOf(send)
	switch sent := reply.Outcome() == harness.Success; {
	case !sent && !outOfAttempts(reply) && (b.bound == unbound || reply.Outcome() != problem.RateLimited):
		b.errorf("a send got %s", reply)
	case sent && len(values) == 0:
		b.errorf("no message went for %s", reply)
	case sent && b.replays:
		replay[wire.Sent](b.Load, in)
		if after := len(b.box.valuesOf(send)); after != len(values) {
			b.errorf("the replay of a send raised its messages from %d to %d", len(values), after)
		}
	}
	if len(values) > perKey || len(slices.Compact(slices.Clone(values))) > 1 {
		b.errorf("one idempotency key sent %q", values)
	}
	if len(values) > 0 { // A code is good from its commit on, whatever the send answered.
		if to := succeed[wire.TokenVerified](b.Load, verifyPath, wire.VerifyTokenRequest{Subject: send, Value: values[0]}).To; to != request.To {
			b.errorf("a code that went to %s verifies for %q", request.To, to)
		}
	}
}

// outOfAttempts tells the one 503 that no repeat mends.
func outOfAttempts(reply harness.Reply) bool {
	return reply.Outcome() == problem.Unavailable && reply.Header.Get("Retry-After") == ""
}

// settle repeats a send until it has a verdict or no attempt left. A wait for an attempt is no fault, and is not counted as one.
func (b *burst) settle(in intent) harness.Reply {
	defer b.answered.Add(1)
	for giveUp := time.Now().Add(patience); ; {
		reply := b.tryAndReach(in, SendAnswered)
		switch {
		case !undecided(reply) || outOfAttempts(reply) || time.Now().After(giveUp) || b.t.Failed():
			return reply
		case reply.Outcome() == harness.NoAnswer:
			b.repeated.Add(1)
			time.Sleep(repeatPause)
		default:
			b.yield()
			time.Sleep(busyPause)
		}
	}
}
