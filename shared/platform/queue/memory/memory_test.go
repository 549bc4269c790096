package memory

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lockstep/lockstep/shared/platform/queue"
)

func send(t *testing.T, q *Queue, count int) {
	t.Helper()
	messages := make([]queue.Message, count)
	for i := range messages {
		messages[i].TaskID = strconv.Itoa(i)
	}
	if err := q.Send(t.Context(), messages...); err != nil {
		t.Fatal(err)
	}
}

// consumeFor runs consumers for a while, and waits until they have stopped.
func consumeFor(t *testing.T, q *Queue, period time.Duration, handlers ...queue.Handler) {
	ctx, cancel := context.WithTimeout(t.Context(), period)
	defer cancel()
	var consumers sync.WaitGroup
	for _, handle := range handlers {
		consumers.Go(func() { q.Consume(ctx, handle) })
	}
	consumers.Wait()
}

func TestTwoConsumersHandleEachMessageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New()
		var seen [1000]atomic.Int32
		handle := func(_ context.Context, m queue.Message) (time.Duration, error) {
			time.Sleep(time.Second)
			i, err := strconv.Atoi(m.TaskID)
			seen[i].Add(1)
			return 0, err
		}
		time.AfterFunc(time.Second, func() { send(t, q, len(seen)) })
		// That is time enough only if both work with all of their handlers.
		consumeFor(t, q, 2500*time.Millisecond, handle, handle)
		for i := range seen {
			if n := seen[i].Load(); n != 1 {
				t.Fatalf("message %d was handled %d times", i, n)
			}
		}
	})
}

func TestAMessageComesBackWhenItsHandlerAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := New(), time.Now()
		waits := []time.Duration{5 * time.Second, 20 * time.Second, time.Millisecond, 0}
		var got []time.Duration
		send(t, q, 1)
		consumeFor(t, q, time.Hour, func(context.Context, queue.Message) (time.Duration, error) {
			got = append(got, time.Since(began))
			return waits[len(got)-1], nil
		})
		if want := []time.Duration{0, 5 * time.Second, 25 * time.Second, 25001 * time.Millisecond}; !slices.Equal(got, want) {
			t.Errorf("delivered at %v, want %v", got, want)
		}
	})
}

func TestAMessageThatKeepsFailingIsPacedAndThenDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := New(), time.Now()
		deliveries, last := 0, time.Duration(0)
		send(t, q, 1)
		consumeFor(t, q, time.Hour, func(context.Context, queue.Message) (time.Duration, error) {
			deliveries, last = deliveries+1, time.Since(began)
			return 0, errors.New("broken")
		})
		if deliveries != maxErrors || last != (maxErrors-1)*pauseAfterError || q.held != 0 {
			t.Errorf("%d deliveries in %v, and %d messages are held", deliveries, last, q.held)
		}
	})
}

func TestStoppingFinishesWhatRunsAndKeepsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New()
		var finished atomic.Int32
		handle := func(ctx context.Context, _ queue.Message) (time.Duration, error) {
			if time.Sleep(time.Minute); ctx.Err() == nil {
				finished.Add(1)
			}
			return 0, nil
		}
		send(t, q, maxHandlers+5)
		for _, want := range []int32{maxHandlers, maxHandlers + 5} {
			if consumeFor(t, q, time.Second, handle); finished.Load() != want {
				t.Errorf("%d handlers finished, want %d", finished.Load(), want)
			}
		}
	})
}

func TestAFullQueueRefusesUntilAMessageIsDone(t *testing.T) {
	q := New()
	send(t, q, capacity)
	if err := q.Send(t.Context(), queue.Message{TaskID: "more"}); !errors.Is(err, ErrFull) {
		t.Errorf("got %v, want %v", err, ErrFull)
	}
	ctx, stop := context.WithCancel(t.Context())
	q.Consume(ctx, func(context.Context, queue.Message) (time.Duration, error) {
		stop()
		return 0, nil
	})
	send(t, q, 1)
}
