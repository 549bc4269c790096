package sim

import (
	"fmt"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// verb is what a call asks of an account.
type verb string

const (
	// These check a credential.
	logsIn       verb = "login"
	verifies     verb = "verify"
	rotates      verb = "rotation"
	provesFactor verb = "second factor"

	// These make one.
	refreshes  verb = "refresh"
	issuesCode verb = "new code"
	enrols     verb = "new recovery codes"
	resets     verb = "reset"
	recovers   verb = "recover"

	revokesAll verb = "revoke all"
	disables   verb = "disable"
	enables    verb = "enable"
	erases     verb = "erase"
)

// credential is a password, a token's value, a code or a recovery code.
type credential struct {
	value string
	// from made it. A rotated value has the refresh of the value that it came from.
	from *call
}

// call is one request under one idempotency key, as its caller saw it. Its times are true ones.
type call struct {
	intent string
	verb   verb
	// shows is the credential that the request rests on, if any.
	shows   *credential
	purpose string
	except  []string
	// version is the password's version in the answer, or the one that a refresh is tied to.
	version int64

	began, answered time.Duration
	refusal         problem.Code
	// attempts and lastEnded include the attempts that the caller gave up on, and so does accepted.
	attempts  int
	lastEnded time.Duration
	accepted  []acceptance

	// effect is for the judge to fill in.
	effect effect
}

// acceptance is an attempt that succeeded.
type acceptance struct {
	began, ended time.Duration
	replayed     bool
}

func (c *call) String() string {
	return fmt.Sprintf("%s %q (%.6f to %.6f)", c.verb, c.intent, c.began.Seconds(), c.answered.Seconds())
}

// ask makes a call until it is answered, and keeps it for the judge.
func ask[A any](h *holder, c *call, request func(apikey.Caller, *process) (A, error)) (answer A, ok bool) {
	c.began = h.now()
	answer, err := callUntilAnswered(h.node, c.intent, func(caller apikey.Caller, p *process) (A, error) {
		caller.Scopes = []wire.Scope{wire.ScopeReset}
		began := h.now()
		answer, err := request(caller, p)
		h.mu.Lock()
		defer h.mu.Unlock()
		c.attempts, c.lastEnded = c.attempts+1, h.now()
		if err == nil {
			c.accepted = append(c.accepted, acceptance{began, h.now(), caller.Idempotency.Replayed})
		}
		return answer, err
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	c.answered, c.refusal = h.now(), problem.CodeOf(err)
	h.calls = append(h.calls, c)
	h.note("answer", "%v %s%v: %q", c, c.purpose, c.except, c.refusal)
	return answer, err == nil
}
