package task

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	retryDelay = 5 * time.Second
	timeout    = 30 * time.Second
)

func started(t *testing.T, maxRetries int, targets ...string) *Task {
	t.Helper()
	task := &Task{ID: "t", MaxRetries: maxRetries}
	for _, name := range targets {
		task.Deliveries = append(task.Deliveries, Delivery{TargetID: name, Target: name})
	}
	require.NoError(t, task.Start(t0))
	return task
}

// attempt claims the task as soon as it is due, and reports at once.
func attempt(t *testing.T, task *Task, results map[string]Result) {
	t.Helper()
	now := task.DueAt
	require.NoError(t, task.Begin(now, "w", task.Claim+1, now.Add(timeout)))
	require.NoError(t, task.Finish(now, task.Claim, results, retryDelay))
}

func TestWithoutTargetsATaskIsCommittedAtOnce(t *testing.T) {
	if task := started(t, 3); task.Status != wire.Committed || task.Open || !task.WakeAt().IsZero() {
		t.Errorf("got %+v", task)
	}
}

func TestBackOffGrowsFourfoldToFifteenMinutesUntilRetriesRunOut(t *testing.T) {
	task := started(t, 40, "a")
	var gaps []time.Duration
	for task.Status == wire.Pending {
		before := task.DueAt
		if attempt(t, task, nil); task.Status == wire.Pending {
			gaps = append(gaps, task.DueAt.Sub(before))
		}
	}
	want := append([]time.Duration{5 * time.Second, 20 * time.Second, 80 * time.Second, 320 * time.Second}, slices.Repeat([]time.Duration{15 * time.Minute}, 36)...)
	if !slices.Equal(gaps, want) || task.Reason != wire.ReasonRetriesExhausted || !task.NeedsOperator() {
		t.Errorf("gaps %v, then %s", gaps, task.Reason)
	}
	if len(task.Events) != 50 || task.Events[49].Name != "failed" {
		t.Errorf("want the last 50 events, got %v", task.Events)
	}
}

func TestOneRefusalStopsNoOtherTargetAndAConfirmedOneStaysSo(t *testing.T) {
	task := started(t, 3, "ok", "refusing", "slow")
	attempt(t, task, map[string]Result{"ok": {Confirmed: true}, "refusing": {Reason: wire.ReasonRejected}})
	if task.Status != wire.Pending {
		t.Fatalf("the slow target gets no retry: %+v", task)
	}
	attempt(t, task, map[string]Result{"slow": {Confirmed: true}})
	var got []wire.Status
	for _, d := range task.Deliveries {
		got = append(got, d.Status)
	}
	if !slices.Equal(got, []wire.Status{wire.Committed, wire.Failed, wire.Committed}) || task.Reason != wire.ReasonRejected {
		t.Errorf("got %v, %s", got, task.Reason)
	}
}

func TestTheTasksReasonIsTheMostSevereOfItsTargets(t *testing.T) {
	severestFirst := []wire.Reason{wire.ReasonConflict, wire.ReasonNeedsPlaintext, wire.ReasonRejected, ""}
	for i, worse := range severestFirst[:3] {
		for _, lesser := range severestFirst[i+1:] {
			for _, pair := range [][2]wire.Reason{{worse, lesser}, {lesser, worse}} {
				task := started(t, 0, "a", "b")
				if attempt(t, task, map[string]Result{"a": {Reason: pair[0]}, "b": {Reason: pair[1]}}); task.Reason != worse {
					t.Errorf("%q: got %s", pair, task.Reason)
				}
			}
		}
	}
}

func TestAResultCountsOnlyForItsOwnClaim(t *testing.T) {
	task, confirm := started(t, 3, "a"), map[string]Result{"a": {Confirmed: true}}
	require.NoError(t, task.Begin(t0, "w", 1, t0.Add(timeout)))
	if err := task.Finish(t0.Add(timeout), 1, confirm, retryDelay); !errors.Is(err, ErrInvalidMove) {
		t.Errorf("at the deadline: %v", err)
	}
	require.NoError(t, task.Resume(t0))
	require.NoError(t, task.Begin(t0, "w", 2, t0.Add(timeout)))
	if err := task.Finish(t0, 1, confirm, retryDelay); !errors.Is(err, ErrInvalidMove) || task.Status != wire.InFlight || task.Retries != 1 {
		t.Errorf("for the claim before: %v, %+v", err, task)
	}
}

func TestAnOperatorsRetryHasNewMessageIDsAndForcesOnlyConflicts(t *testing.T) {
	task := started(t, 1, "conflicting", "down")
	first := task.Deliveries[1].MessageID
	attempt(t, task, map[string]Result{"conflicting": {Reason: wire.ReasonConflict}})
	attempt(t, task, nil)
	if task.Deliveries[1].MessageID != first {
		t.Error("an automatic retry changed the message ID")
	}
	require.NoError(t, task.Retry(task.UpdatedAt, Action{Forced: []string{"conflicting", "down"}}, 5))
	conflicting, down := task.Deliveries[0], task.Deliveries[1]
	if !conflicting.Force || down.Force || down.MessageID == first || task.Retries != 0 || task.MaxRetries != 5 {
		t.Errorf("got %+v", task)
	}
}

func TestRequeuesSlowDownAndEndAfterADay(t *testing.T) {
	task, requeues := started(t, 3, "a"), 0
	for ; !task.GiveUp(task.WakeAt()); requeues++ {
		task.Requeue(task.WakeAt())
	}
	// Eight gaps double from 15 s, and hourly ones fill the rest of the day.
	if requeues != 30 || !task.UpdatedAt.Equal(t0.Add(24*time.Hour)) || task.Reason != wire.ReasonUndelivered {
		t.Errorf("%d requeues, then %s at %s", requeues, task.Reason, task.UpdatedAt)
	}
}
