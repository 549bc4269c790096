package sqs

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/platform/queue"
)

func TestABatchKeepsOnlyItsUnfinishedMessages(t *testing.T) {
	f := newFixture(t)
	const later, muchLater, done = `{"taskId":"later"}`, `{"taskId":"much later"}`, `{"taskId":"done","newField":1}`
	f.send(done, later, muchLater, `{"taskId":"error"}`, `{"taskId":"panic"}`, `not JSON`, `{}`)
	deliveries := f.receive(f.url)
	var all sync.WaitGroup
	all.Add(5)
	failed := f.queue.HandleBatch(t.Context(), deliveries, func(_ context.Context, m queue.Message) (time.Duration, error) {
		all.Done()
		all.Wait() // This returns only if the handlers run at once.
		switch m.TaskID {
		case "later":
			return time.Millisecond, nil
		case "much later":
			return 24 * time.Hour, nil
		case "error":
			return 0, errors.New("broken")
		case "panic":
			panic("broken")
		}
		return 0, nil
	})
	for _, delivery := range deliveries {
		if kept := slices.Contains(failed, delivery.ID); kept == (delivery.Body == done) {
			t.Errorf("%s: kept is %v", delivery.Body, kept)
		}
	}
	f.holds(f.url, later, `not JSON`, `{}`)
}

// Lambda's stand-in cannot read a null there.
func TestAFinishedBatchReportsAnEmptyList(t *testing.T) {
	failed := New(nil, "", nil).HandleBatch(t.Context(), []Delivery{{Body: `{"taskId":"a"}`}},
		func(context.Context, queue.Message) (time.Duration, error) { return 0, nil })
	if failed == nil || len(failed) != 0 {
		t.Errorf("got %#v", failed)
	}
}

func TestAMessageIsKeptEvenIfItsBackOffCannotBeSet(t *testing.T) {
	var faults awsfault.Injector
	f := newFixture(t, faults.Install)
	faults.Plan([]string{"ChangeMessageVisibility"}, awsfault.Refuse(http.StatusBadRequest, "ReceiptHandleIsInvalid"))
	f.send(`{"taskId":"a"}`)
	deliveries := f.receive(f.url)
	failed := f.queue.HandleBatch(t.Context(), deliveries, func(context.Context, queue.Message) (time.Duration, error) { return time.Second, nil })
	if strings.Join(failed, ",") != deliveries[0].ID || faults.Clear() != 0 {
		t.Errorf("kept %q, want %s", failed, deliveries[0].ID)
	}
}
