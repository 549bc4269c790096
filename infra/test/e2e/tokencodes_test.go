package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// tokenHolder makes the token calls of one subject.
type tokenHolder struct {
	harness.Client
	subject string
}

func newTokenHolder(client harness.Client) tokenHolder {
	return tokenHolder{Client: client, subject: harness.Name("user")}
}

func (h tokenHolder) refresh(request wire.RefreshRequest) harness.Reply {
	request.Subject = h.subject
	return h.Post("/v1/tokens/refresh", request)
}

func (h tokenHolder) issue(t *testing.T, request wire.RefreshRequest) wire.Token {
	t.Helper()
	return harness.OK[wire.Token](t, h.refresh(request))
}

func (h tokenHolder) show(request wire.VerifyTokenRequest) harness.Reply {
	request.Subject = h.subject
	return h.Post("/v1/tokens/verify", request)
}

func (h tokenHolder) verify(value string) harness.Reply {
	return h.show(wire.VerifyTokenRequest{Value: value})
}

// wrongCode has seven digits, so it is never a six-digit code by chance.
func wrongCode(i int) string { return fmt.Sprintf("%07d", i) }

func wantTally(t *testing.T, replies []harness.Reply, want harness.Outcomes) {
	t.Helper()
	maps.DeleteFunc(want, func(_ problem.Code, count int) bool { return count == 0 })
	if got := harness.Tally(replies); !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestACodeIsAcceptedOnceInABurst(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		code := h.issue(t, wire.RefreshRequest{})
		wantTally(t, harness.Burst(100, func(int) harness.Reply { return h.verify(code.Value) }),
			harness.Outcomes{harness.Success: 1, problem.Used: 99})
	})
}

func TestABurstOfWrongCodesBuysNoExtraAttempts(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		code := h.issue(t, wire.RefreshRequest{})
		wantTally(t, harness.Burst(200, func(i int) harness.Reply { return h.verify(wrongCode(i)) }),
			harness.Outcomes{problem.Mismatch: 5, problem.Locked: 195})
		if locked := h.verify(code.Value).Want(t, problem.Locked); locked.Status != http.StatusTooManyRequests || locked.Header.Get("Retry-After") == "" {
			t.Errorf("%s, with the headers %v", locked, locked.Header)
		}
	})
}

func TestARightCodeInABurstWinsOnlyAmongTheFirstFive(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		const guesses, right = 60, 30
		h := newTokenHolder(d.Client)
		code := h.issue(t, wire.RefreshRequest{})
		replies := harness.Burst(guesses, func(i int) harness.Reply {
			if i == right {
				return h.verify(code.Value)
			}
			return h.verify(wrongCode(i))
		})
		if replies[right].Outcome() == harness.Success {
			before := min(harness.Tally(replies)[problem.Mismatch], 4)
			wantTally(t, replies, harness.Outcomes{problem.Mismatch: before, harness.Success: 1, problem.Used: guesses - before - 1})
			return
		}
		replies[right].Want(t, problem.Locked)
		wantTally(t, replies, harness.Outcomes{problem.Mismatch: 5, problem.Locked: guesses - 5})
	})
}

func TestAResendBuysNoExtraAttempts(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h, strict := newTokenHolder(d.Client), wire.RefreshRequest{MaxAttempts: new(3)}
		guess := func(attemptsLeft int) {
			t.Helper()
			reply := h.verify(wrongCode(0)).Want(t, problem.Mismatch)
			if left := reply.Problem.AttemptsLeft; left == nil || *left != attemptsLeft {
				t.Fatalf("want %d attempts left, got %s", attemptsLeft, reply)
			}
		}
		h.issue(t, strict)
		guess(2)
		guess(1)
		resent := h.issue(t, strict)
		guess(0)
		h.verify(resent.Value).Want(t, problem.Locked)
		h.refresh(strict).Want(t, problem.Locked)

		d.Post("/v1/unlock", wire.UnlockRequest{Kind: "token", Subject: h.subject}).Want(t, harness.Success)
		h.verify(resent.Value).Want(t, problem.Revoked)
		h.verify(h.issue(t, strict).Value).Want(t, harness.Success)
	})
}

func TestTheFirstCodeStillWorksAfterAResend(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		first, second := h.issue(t, wire.RefreshRequest{}), h.issue(t, wire.RefreshRequest{Digits: new(7)})
		if answer := harness.OK[wire.TokenVerified](t, h.verify(first.Value)); answer != (wire.TokenVerified{Valid: true, Version: 1}) {
			t.Errorf("got %+v", answer)
		}
		h.verify(second.Value).Want(t, problem.Used)
	})
}

func TestResendsAreLimited(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		replies := harness.Burst(20, func(i int) harness.Reply {
			return h.refresh(wire.RefreshRequest{TTLSeconds: new(300 + i)}) // Different options, so none is shared.
		})
		wantTally(t, replies, harness.Outcomes{harness.Success: 5, problem.RateLimited: 15})
	})
}

func TestACodeIsBoundToItsPurposeAndContext(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h, signUp, login, plan := newTokenHolder(d.Client), new("sign-up"), new("login"), new("plan=free")
		code := h.issue(t, wire.RefreshRequest{Purpose: signUp, Context: plan}).Value
		h.show(wire.VerifyTokenRequest{Purpose: login, Context: plan, Value: code}).Want(t, problem.NotIssued)
		h.issue(t, wire.RefreshRequest{Purpose: login, Context: plan, Digits: new(8)})
		h.show(wire.VerifyTokenRequest{Purpose: login, Context: plan, Value: code}).Want(t, problem.Mismatch)
		h.show(wire.VerifyTokenRequest{Purpose: signUp, Context: new("plan=paid"), Value: code}).Want(t, problem.Mismatch)
		h.show(wire.VerifyTokenRequest{Purpose: signUp, Context: plan, Value: code}).Want(t, harness.Success)
	})
}

func TestACodeIsReadAsTypedButKeepsItsZeros(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		var h tokenHolder
		var code string
		harness.Eventually(t, "a code starts with a zero", func() bool {
			h = newTokenHolder(d.Client)
			code = h.issue(t, wire.RefreshRequest{}).Value
			return code[0] == '0'
		})
		h.verify(code[1:]).Want(t, problem.Mismatch)
		asNumber := fmt.Sprintf(`{"subject": %q, "value": 5924}`, h.subject)
		if refusal := h.Post("/v1/tokens/verify", asNumber).Want(t, problem.InvalidRequest); refusal.Problem.Detail != "value must be a string" {
			t.Error(refusal)
		}
		h.verify(code[:3]+" "+code[3:]).Want(t, harness.Success)
	})
}

func TestAVerifyRepeatedWithItsKeyGetsTheFirstAnswer(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		h := newTokenHolder(d.Client)
		code := h.issue(t, wire.RefreshRequest{}).Value
		retrying := tokenHolder{h.With("Idempotency-Key", harness.Name("intent")), h.subject}
		replies := append(harness.Burst(10, func(int) harness.Reply { return retrying.verify(code) }), retrying.verify(code))
		originals := 0
		for _, reply := range replies {
			if reply.Want(t, harness.Success).String() != replies[0].String() {
				t.Errorf("%s differs from %s", reply, replies[0])
			}
			if !reply.Replayed() {
				originals++
			}
		}
		if originals != 1 {
			t.Errorf("%d answers are not marked as replays", originals)
		}
		h.verify(code).Want(t, problem.Used)
		retrying.verify(wrongCode(0)).Want(t, problem.IdempotencyKeyReused)
	})
}

func TestAValueExpiresBeforeItIsPurged(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		coded, rotating := newTokenHolder(d.Client), newTokenHolder(d.Client)
		code := coded.issue(t, wire.RefreshRequest{TTLSeconds: new(1)})
		value := rotating.issue(t, wire.RefreshRequest{TTLSeconds: new(1), Kind: new(wire.KindRotating)})
		time.Sleep(time.Until(value.ExpiresAt)) // The nodes run on real time.
		coded.verify(code.Value).Want(t, problem.Expired)
		rotating.verify(value.Value).Want(t, problem.Expired)
	})
}
