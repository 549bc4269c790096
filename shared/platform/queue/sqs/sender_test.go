package sqs

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/platform/queue"
)

// numbered returns messages for tasks 10, 11 and so on, with their bodies.
func numbered(count int) (messages []queue.Message, bodies []string) {
	for i := range count {
		id := strconv.Itoa(10 + i)
		messages, bodies = append(messages, queue.Message{TaskID: id}), append(bodies, `{"taskId":"`+id+`"}`)
	}
	return messages, bodies
}

func TestADeadLetterNamesItsFailure(t *testing.T) {
	f := newFixture(t)
	require.NoError(f, f.queue.Send(t.Context()))
	require.NoError(f, f.queue.Send(t.Context(), queue.Message{TaskID: "a", Failure: 2}))
	f.holds(f.url, `{"taskId":"a","failure":2}`)
}

func TestOnlyTheFailedEntriesOfABatchAreSentAgain(t *testing.T) {
	failures := map[string]int{`{"taskId":"11"}`: 1, `{"taskId":"17"}`: 2, `{"taskId":"34"}`: 2}
	f := newFixture(t, awsfault.FailEntries(func(body string) bool {
		failures[body]--
		return failures[body] >= 0
	}))
	messages, bodies := numbered(25)
	require.NoError(f, f.queue.Send(t.Context(), messages...))
	f.holds(f.url, bodies...)
}

func TestAnEntryThatKeepsFailingIsReportedAndHoldsUpNoOther(t *testing.T) {
	messages, bodies := numbered(25)
	f := newFixture(t, awsfault.FailEntries(func(body string) bool { return body == `{"taskId":"13"}` }))
	if err := f.queue.Send(t.Context(), messages...); err == nil || !strings.Contains(err.Error(), "1 of 25") {
		t.Errorf("got %v", err)
	}
	f.holds(f.url, slices.Delete(bodies, 3, 4)...)
}

func FuzzDecode(f *testing.F) {
	for _, body := range []string{`{"taskId":"a","failure":1,"later":true}`, `{"taskId":"a","failure":-1}`, `{}`, `null`, `[`} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if message, err := decode(body); err == nil && (message.TaskID == "" || message.Failure < 0) {
			t.Errorf("%q was taken as %+v", body, message)
		}
	})
}
