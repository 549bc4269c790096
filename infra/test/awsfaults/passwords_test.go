package awsfaults

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

const (
	firstPassword  = "amber-falcon-quarry"
	secondPassword = "velvet-otter-lantern"
	// untilResend is how long the sweeper leaves a new task to its first message.
	untilResend = 15 * time.Second
)

func (s *stack) reset(caller apikey.Caller, n node, user, password string, version int64) wire.Task {
	s.Helper()
	changed, err := n.passwords.Reset(s.Context(), caller, wire.ResetRequest{UserID: user, NewPassword: password})
	require.NoError(s, err)
	equal(s, "the version", changed.Version, version)
	return changed.Task
}

// wantCommitted checks that a task's first attempt committed it.
func (s *stack) wantCommitted(task wire.Task) {
	s.Helper()
	task, err := s.sound.passwords.Delivery.Task(s.Context(), task.TaskID, 0)
	require.NoError(s, err)
	if task.Status != wire.Committed || task.Retries != 0 || len(task.Events) != 3 || s.alarms.raised.Load() != 0 {
		s.Fatalf("got %+v and %d alarms", task, s.alarms.raised.Load())
	}
}

func (s *stack) tasks(want int) {
	s.Helper()
	list, err := s.sound.passwords.Delivery.Tasks(s.Context(), wire.TaskFilter{})
	require.NoError(s, err)
	equal(s, "tasks", len(list.Tasks), want)
}

func TestEachStepOfASyncHasOneEffect(t *testing.T) {
	for name, faults := range commitFaults {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			var task wire.Task
			s.withFaults(faults, func() { task = s.reset(s.newKey(), s.faulty, "ann", firstPassword, 1) })
			// The faults hit the claim, and then the record of its result.
			both := slices.Concat(faults, []awsfault.Fault{awsfault.None}, faults)
			s.withFaults(both, func() { s.work(s.faulty, s.messages(1)) })
			s.wantCommitted(task)

			// A change that ran twice would find its old password wrong.
			s.withFaults(faults, func() {
				changed, err := s.faulty.passwords.Change(s.Context(), fixture.Caller, wire.ChangeRequest{UserID: "ann", OldPassword: firstPassword, NewPassword: secondPassword})
				require.NoError(s, err)
				equal(s, "the version", changed.Version, 2)
				task = changed.Task
			})
			s.work(s.sound, s.messages(1))
			s.wantCommitted(task)
			s.tasks(2)
			equal(s, "deliveries", s.receiver.deliveries.Load(), 2)

			s.withFaults(faults, func() {
				_, err := s.faulty.passwords.Verify(s.Context(), fixture.Caller, wire.VerifyPasswordRequest{UserID: "ann", Password: firstPassword})
				s.refused(problem.Mismatch, err)
				refusal, _ := errors.AsType[*problem.Error](err)
				equal(s, "attempts left", *refusal.AttemptsLeft, 4)
			})
		})
	}
}

func TestAResetWhoseReplyIsLostDoesNotUndoALaterOne(t *testing.T) {
	withAndWithoutKeys(t, "reset", func(s *stack, caller func() apikey.Caller) {
		var later wire.Task
		overtaken := awsfault.LoseReply.Then(func() { later = s.reset(caller(), s.sound, "ann", secondPassword, 2) })
		s.withFaults([]awsfault.Fault{overtaken}, func() { s.reset(caller(), s.faulty, "ann", firstPassword, 1) })
		s.work(s.sound, s.messages(2))
		s.wantCommitted(later)
		s.tasks(2)
		equal(s, "deliveries", s.receiver.deliveries.Load(), 1)
		_, err := s.sound.passwords.Verify(s.Context(), fixture.Caller, wire.VerifyPasswordRequest{UserID: "ann", Password: secondPassword})
		require.NoError(s, err)
	})
}

func TestOfTwoWorkersWithOneMessageOneDelivers(t *testing.T) {
	for name, fault := range map[string]awsfault.Fault{"lost reply": awsfault.LoseReply, "lost request": awsfault.LoseRequest} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			task := s.reset(fixture.Caller, s.sound, "ann", firstPassword, 1)
			message := s.messages(1)
			s.withFaults([]awsfault.Fault{fault.Then(func() { s.work(s.sound, message) })}, func() { s.work(s.faulty, message) })
			s.wantCommitted(task)
			equal(s, "deliveries", s.receiver.deliveries.Load(), 1)
		})
	}
}

func TestAChangeThatWasAnswered503StillReachesItsTargetOnce(t *testing.T) {
	s := newStack(t)
	keyed := s.newKey()
	s.withFaults(noAnswer, func() {
		_, err := s.faulty.passwords.Reset(s.Context(), keyed, wire.ResetRequest{UserID: "ann", NewPassword: firstPassword})
		s.refused(problem.Unavailable, err)
	})
	task := s.reset(keyed, s.sound, "ann", firstPassword, 1)
	s.pass(untilResend)
	require.NoError(s, s.sound.passwords.Delivery.Sweep(s.Context(), nil))
	s.work(s.sound, s.messages(1))
	s.wantCommitted(task)
	s.tasks(1)
}

func TestAFailedSendAfterACommitIsLeftToTheSweeper(t *testing.T) {
	s := newStack(t)
	s.faults.Plan([]string{"SendMessageBatch"}, slices.Repeat([]awsfault.Fault{awsfault.LoseRequest}, 10)...)
	task := s.reset(fixture.Caller, s.faulty, "ann", firstPassword, 1)
	s.messages(0)
	s.pass(untilResend)
	require.NoError(s, s.sound.passwords.Delivery.Sweep(s.Context(), nil))
	s.work(s.sound, s.messages(1))
	s.wantCommitted(task)
}

func TestASendWhoseReplyIsLostQueuesTwiceAndDeliversOnce(t *testing.T) {
	s := newStack(t)
	s.faults.Plan([]string{"SendMessageBatch"}, awsfault.LoseReply)
	task := s.reset(fixture.Caller, s.faulty, "ann", firstPassword, 1)
	s.work(s.sound, s.messages(2))
	s.wantCommitted(task)
	equal(s, "deliveries", s.receiver.deliveries.Load(), 1)
}
