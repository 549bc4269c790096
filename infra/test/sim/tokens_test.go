package sim

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
)

const grace = 60 * time.Second

func (n *node) refresh(intent string, request wire.RefreshRequest) wire.Token {
	request.TTLSeconds = new(86400)
	issued, err := callUntilAnswered(n, intent, func(caller apikey.Caller, p *process) (wire.Token, error) {
		return p.tokens.Refresh(context.Background(), caller, request)
	})
	n.expect(err == nil, "no false refusal", "%s: %v", intent, err)
	return issued
}

func (n *node) verify(intent, subject, value string) error {
	_, err := callUntilAnswered(n, intent, func(caller apikey.Caller, p *process) (wire.TokenVerified, error) {
		return p.tokens.Verify(context.Background(), caller, wire.VerifyTokenRequest{Subject: subject, Value: value})
	})
	return err
}

// burst makes calls at about the same moment, and counts their outcomes.
func (n *node) burst(label string, calls int, call func(intent string) error) map[problem.Code]int {
	outcomes := map[problem.Code]int{}
	var group sync.WaitGroup
	for i := range calls {
		intent := fmt.Sprint(label, " ", i)
		group.Go(func() {
			time.Sleep(upTo(n.rng(intent), 5*time.Millisecond))
			err := call(intent)
			n.mu.Lock()
			defer n.mu.Unlock()
			outcomes[problem.CodeOf(err)]++
		})
	}
	group.Wait()
	return outcomes
}

func (n *node) spendOneCode() {
	code, began := n.refresh("issue", wire.RefreshRequest{Subject: "code"}), time.Now()
	outcomes := n.burst("spend", 3, func(intent string) error { return n.verify(intent, "code", code.Value) })
	n.expect(outcomes[""] <= 1, "once", "one code got %v", outcomes)
	// Later, the winner's repeat is no longer known as one.
	if time.Since(began) < idempotency.VerifyLifetime-2*n.maxSkew {
		n.expect(outcomes[""] == 1 && outcomes[problem.Used] == 2, "no false refusal", "a live code got %v", outcomes)
	}
}

func (n *node) guessAtOneCode() {
	n.refresh("issue", wire.RefreshRequest{Subject: "code", MaxAttempts: new(2)})
	outcomes := n.burst("guess", 4, func(intent string) error { return n.verify(intent, "code", "wrong") })
	n.expect(outcomes[problem.Mismatch] <= 2 && outcomes[""] == 0, "bounded guesses", "with two attempts allowed, guesses got %v", outcomes)
}

func (n *node) shareOneToken() {
	request := wire.RefreshRequest{Subject: "token", Kind: new(wire.KindRotating), GraceSeconds: new(int(grace.Seconds()))}
	n.burst("share", 3, func(intent string) error {
		var last int64
		for round := range 2 {
			intent, began := fmt.Sprint(intent, " ", round), time.Now()
			issued := n.refresh(intent, request)
			n.expect(issued.Version > last, "monotonic", "a refresh gave version %d after %d", issued.Version, last)
			last = issued.Version
			err := n.verify("verify "+intent, "token", issued.Value)
			n.expect(err == nil || time.Since(began) >= grace-2*n.maxSkew, "no false refusal", "version %d, within its grace: %v", last, err)
		}
		return nil
	})
}
