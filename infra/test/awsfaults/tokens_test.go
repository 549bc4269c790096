package awsfaults

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/test/testenv/awsfault"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

var (
	code     = wire.RefreshRequest{Subject: "ann"}
	rotating = wire.RefreshRequest{Subject: "ann", Kind: new(wire.KindRotating), GraceSeconds: new(0)}
)

func (s *stack) refresh(caller apikey.Caller, n node, request wire.RefreshRequest, version int64) string {
	s.Helper()
	issued, err := n.tokens.Refresh(s.Context(), caller, request)
	require.NoError(s, err)
	equal(s, "the version", issued.Version, version)
	return issued.Value
}

func (s *stack) verify(caller apikey.Caller, n node, value string, want problem.Code) {
	s.Helper()
	_, err := n.tokens.Verify(s.Context(), caller, wire.VerifyTokenRequest{Subject: "ann", Value: value})
	s.refused(want, err)
}

func (s *stack) guessWrong(caller apikey.Caller, n node, attemptsLeft int) {
	s.Helper()
	_, err := n.tokens.Verify(s.Context(), caller, wire.VerifyTokenRequest{Subject: "ann", Value: "1"})
	s.refused(problem.Mismatch, err)
	refusal, _ := errors.AsType[*problem.Error](err)
	equal(s, "attempts left", *refusal.AttemptsLeft, attemptsLeft)
}

func TestEachTokenCallHasOneEffect(t *testing.T) {
	for name, faults := range commitFaults {
		withAndWithoutKeys(t, name, func(s *stack, caller func() apikey.Caller) {
			var value string
			s.withFaults(faults, func() { value = s.refresh(caller(), s.faulty, code, 1) })
			s.withFaults(faults, func() { s.guessWrong(caller(), s.faulty, 4) })
			s.guessWrong(caller(), s.sound, 3)
			s.withFaults(faults, func() { s.verify(caller(), s.faulty, value, "") })
			s.verify(caller(), s.sound, value, problem.Used)

			// Without grace, a rotation that ran twice would look like theft.
			s.withFaults(faults, func() { value = s.refresh(caller(), s.faulty, rotating, 2) })
			s.withFaults(faults, func() {
				rotated, err := s.faulty.tokens.Verify(s.Context(), caller(), wire.VerifyTokenRequest{Subject: "ann", Value: value, Rotate: true})
				require.NoError(s, err)
				equal(s, "the successor", rotated.Next.Version, 3)
				value = rotated.Next.Value
			})
			s.verify(caller(), s.sound, value, "")
		})
	}
}

func TestAnotherWriterComesBetweenACommitAndItsAnswer(t *testing.T) {
	withAndWithoutKeys(t, "lost reply", func(s *stack, caller func() apikey.Caller) {
		between := func(other func()) []awsfault.Fault { return []awsfault.Fault{awsfault.LoseReply.Then(other)} }
		var value string
		s.withFaults(between(func() { s.refresh(caller(), s.sound, code, 2) }), func() { value = s.refresh(caller(), s.faulty, code, 1) })
		s.withFaults(between(func() { s.guessWrong(caller(), s.sound, 3) }), func() { s.guessWrong(caller(), s.faulty, 4) })
		s.guessWrong(caller(), s.sound, 2)
		var next string
		s.withFaults(between(func() { next = s.refresh(caller(), s.sound, code, 3) }), func() { s.verify(caller(), s.faulty, value, "") })
		s.verify(caller(), s.sound, next, "")
	})
	withAndWithoutKeys(t, "lost request", func(s *stack, caller func() apikey.Caller) {
		between := func(other func()) []awsfault.Fault { return []awsfault.Fault{awsfault.LoseRequest.Then(other)} }
		value := s.refresh(caller(), s.sound, code, 1)
		s.withFaults(between(func() { s.guessWrong(caller(), s.sound, 4) }), func() { s.guessWrong(caller(), s.faulty, 3) })
		// The record now says "used", as this verify would have left it. It still lost.
		s.withFaults(between(func() { s.verify(caller(), s.sound, value, "") }), func() { s.verify(caller(), s.faulty, value, problem.Used) })
	})
}

func TestAnIdempotencyKeyAnswersWhatABusyRecordHasForgotten(t *testing.T) {
	s := newStack(t)
	version := int64(1)
	s.refresh(fixture.Caller, s.sound, rotating, version)
	crowded := []awsfault.Fault{awsfault.LoseReply.Then(func() {
		version++ // The write whose reply is lost.
		for range 20 {
			version++
			s.refresh(fixture.Caller, s.sound, rotating, version)
		}
	})}
	s.withFaults(crowded, func() { s.refresh(s.newKey(), s.faulty, rotating, 2) })
	s.withFaults(crowded, func() {
		_, err := s.faulty.tokens.Refresh(s.Context(), fixture.Caller, rotating)
		s.refused(problem.Unavailable, err)
	})
	s.refresh(fixture.Caller, s.sound, rotating, version+1)
}

func TestARetryOfAnUnavailableVerifyGetsItsSuccess(t *testing.T) {
	s := newStack(t)
	value, keyed := s.refresh(fixture.Caller, s.sound, code, 1), s.newKey()
	s.withFaults(noAnswer, func() { s.verify(keyed, s.faulty, value, problem.Unavailable) })
	s.verify(keyed, s.sound, value, "")
	s.verify(s.newKey(), s.sound, value, problem.Used)
}

func TestABurstUnderEveryFaultSpendsACodeOnce(t *testing.T) {
	withAndWithoutKeys(t, "burst", func(s *stack, caller func() apikey.Caller) {
		value, codes := s.refresh(caller(), s.sound, code, 1), make([]problem.Code, 30)
		s.faults.Plan(awsfault.Writes, awsfault.Throttle, awsfault.LoseReply, awsfault.TransactionConflict, awsfault.LoseRequest, awsfault.FailAfterEffect)
		var callers sync.WaitGroup
		for i := range codes {
			callers.Go(func() {
				_, err := s.faulty.tokens.Verify(s.Context(), caller(), wire.VerifyTokenRequest{Subject: "ann", Value: value})
				codes[i] = problem.CodeOf(err)
			})
		}
		callers.Wait()
		if slices.Sort(codes); codes[0] != "" || slices.ContainsFunc(codes[1:], func(c problem.Code) bool { return c != problem.Used }) {
			s.Errorf("got %q, want one success and the rest used", codes)
		}
	})
}
