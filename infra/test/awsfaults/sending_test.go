package awsfaults

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/send"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/token/sending"
)

// outbox is the one sender's provider. It takes every message, and keeps its value.
type outbox struct {
	send.Provider
	stack *stack

	mu     sync.Mutex
	values []string
}

func (s *stack) newOutbox(dailyLimit int) *outbox {
	_, err := send.Registry{DB: s.sound.tokens.DB}.Put(s.Context(), "mail", wire.SenderRequest{
		SenderSettings: wire.SenderSettings{Type: wire.SenderSES, From: "login@example.com", DailyLimit: &dailyLimit},
	})
	require.NoError(s, err)
	return &outbox{stack: s}
}

func (o *outbox) Connect(context.Context, send.Config) (send.Provider, error) { return o, nil }

func (o *outbox) Send(_ context.Context, message send.Message) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.values = append(o.values, message.Value)
	return nil
}

func (o *outbox) send(caller apikey.Caller, n node, request wire.SendRequest) error {
	service := sending.Service{DB: n.tokens.DB, Providers: o, Log: slog.New(slog.DiscardHandler), Metrics: metrics.Discard{}}
	_, err := service.Send(o.stack.Context(), caller, request)
	return err
}

func (o *outbox) want(messages, counted int) {
	s := o.stack
	s.Helper()
	sender, err := send.Registry{DB: s.sound.tokens.DB}.Get(s.Context(), "mail")
	require.NoError(s, err)
	equal(s, "messages", len(o.values), messages)
	equal(s, "attempts counted", sender.SentToday, counted)
}

var toAnn = wire.SendRequest{To: "ann@example.com", Subject: new("ann")}

func TestASendIsCountedOnceAndGoesOnce(t *testing.T) {
	withAndWithoutKeys(t, "each fault", func(s *stack, caller func() apikey.Caller) {
		o, sends := s.newOutbox(100), 0
		sendOne := func() {
			require.NoError(s, o.send(caller(), s.faulty, toAnn))
			sends++
			o.want(sends, sends)
			s.verify(caller(), s.sound, o.values[sends-1], "")
			s.pass(10 * time.Minute)
		}
		for _, faults := range commitFaults {
			s.withFaults(faults, sendOne)
		}
		for _, faults := range batchFaults {
			s.withBatchFaults(append([]awsfault.Fault{awsfault.None}, faults...), sendOne) // The second batch has the tallies.
		}
	})
}

func TestASendWhoseCommitHasNoAnswerIsLeftToItsRepeat(t *testing.T) {
	s := newStack(t)
	o, key := s.newOutbox(100), s.sameKey()
	s.withFaults(noAnswer, func() { s.refused(problem.Unavailable, o.send(key(), s.faulty, toAnn)) })
	s.refused(problem.Unavailable, o.send(key(), s.sound, toAnn)) // For all it knows, the attempt is under way.
	o.want(0, 1)

	s.pass(time.Minute)
	for range 2 {
		require.NoError(s, o.send(key(), s.sound, toAnn))
	}
	o.want(1, 2)
	s.verify(s.newKey(), s.sound, o.values[0], "")
}

func TestASendWhoseResultIsLostCountsItsRepeat(t *testing.T) {
	s := newStack(t)
	o, key := s.newOutbox(100), s.sameKey()
	lost := append([]awsfault.Fault{awsfault.None}, slices.Repeat([]awsfault.Fault{awsfault.LoseRequest}, len(noAnswer))...)
	s.withFaults(lost, func() { require.NoError(s, o.send(key(), s.faulty, toAnn)) })
	o.want(1, 1)

	s.pass(time.Minute)
	require.NoError(s, o.send(key(), s.sound, toAnn))
	o.want(2, 2)
	equal(s, "the repeat's value", o.values[1], o.values[0])
}

// The lost commit would have made only new records, and their absence doesn't prove that it never can.
func TestALostSendThatAnotherOvertakesIsLeftToItsRepeat(t *testing.T) {
	s := newStack(t)
	o := s.newOutbox(8)
	// One time in eight both pick the same shard, which shows the loss, so this tries on further days.
	for day, unknown := 1, false; !unknown; day++ {
		require.Less(s, day, 20)
		key := s.sameKey()
		overtake := func() { require.NoError(s, o.send(s.newKey(), s.sound, wire.SendRequest{To: "bob@example.com"})) }
		s.withFaults([]awsfault.Fault{awsfault.LoseRequest.Then(overtake)}, func() {
			unknown = errors.Is(o.send(key(), s.faulty, toAnn), txn.ErrUnknownOutcome)
		})
		require.NoError(s, o.send(key(), s.sound, toAnn))
		o.want(2*day, 2)
		s.pass(24 * time.Hour)
	}
}

func TestABurstOfSendsUnderEveryFaultKeepsItsLimit(t *testing.T) {
	const dailyLimit, addressLimit = 8, 5
	for limit, addresses := range map[int]int{dailyLimit: 16, addressLimit: 1} {
		withAndWithoutKeys(t, fmt.Sprintf("to %d addresses", addresses), func(s *stack, caller func() apikey.Caller) {
			o, codes := s.newOutbox(dailyLimit), make([]problem.Code, 16)
			faults := []awsfault.Fault{awsfault.Throttle, awsfault.LoseReply, awsfault.TransactionConflict, awsfault.LoseRequest, awsfault.FailAfterEffect}
			s.withFaults(faults, func() {
				var callers sync.WaitGroup
				for i := range codes {
					request := wire.SendRequest{To: fmt.Sprintf("guest%d@example.com", i%addresses), Subject: new(fmt.Sprint(i))}
					callers.Go(func() {
						caller := caller()
						err := o.send(caller, s.faulty, request)
						if errors.Is(err, txn.ErrUnknownOutcome) { // A lost commit can meet the race of the test above.
							err = o.send(caller, s.faulty, request)
						}
						codes[i] = problem.CodeOf(err)
					})
				}
				callers.Wait()
			})
			o.want(limit, limit)
			slices.Sort(codes)
			require.Equal(s, append(make([]problem.Code, limit), slices.Repeat([]problem.Code{problem.RateLimited}, len(codes)-limit)...), codes)
		})
	}
}
