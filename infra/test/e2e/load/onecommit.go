package load

import (
	"fmt"
	"net/http"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// part is one effect of a change, with a way to read it that changes nothing.
type part struct {
	name          string
	read          func() string
	before, after string
}

// change is a call whose parts must take effect together.
type change struct {
	intent
	parts           []part
	shows, answered Moment
}

// inOneCommit makes a change, and reads its parts in turn meanwhile. Once one has shown, or the answer has
// come, none may be as before. It also reads them before each repeat, which could finish a change that was half made.
func (l *Load) inOneCommit(c change) harness.Reply {
	var proof string
	look := func() {
		for _, p := range c.parts {
			got := p.read()
			if got != p.before && proof == "" {
				proof = p.name + " has changed"
				l.reach(c.shows)
				got = p.read() // A list is no snapshot, so one that overlaps the commit may have shown only some of it.
			}
			if got != p.after && proof != "" {
				l.errorf("%s: %s, but %s is %s, not %s", c.path, proof, p.name, got, p.after)
			}
		}
	}
	defer l.answered.Add(1)
	return l.persist(func() harness.Reply {
		replies := make(chan harness.Reply, 1)
		go func() { replies <- l.tryAndReach(c.intent, c.answered, c.shows) }()
		for len(replies) == 0 && proof == "" && !l.t.Failed() {
			look()
		}
		reply := <-replies
		if reply.Outcome() == harness.Success {
			proof = "it was answered"
		}
		look()
		return reply
	})
}

// tryAndReach passes over a replay, whose commit is already in the past.
func (l *Load) tryAndReach(in intent, moments ...Moment) harness.Reply {
	reply := l.try(in)
	if reply.Outcome() == harness.Success && !reply.Replayed() {
		l.reach(moments...)
	}
	return reply
}

// status is the account's state with its password's version, which a change raises by one.
func (u *user) status(before, after wire.AccountState) part {
	describe := func(state wire.AccountState, version int64) string {
		return fmt.Sprintf("%s at version %d", state, version)
	}
	return part{"the account", func() string {
		status := answer[wire.AccountStatus](u.Load, u.ask(http.MethodPost, "/v1/accounts/status", wire.UserRequest{UserID: u.id}))
		return describe(status.State, status.PasswordVersion)
	}, describe(before, u.last.Version), describe(after, u.last.Version+1)}
}

// tokensEnd is the number of live tokens, which shows whether a code is live without spending it.
func (u *user) tokensEnd(live int) part {
	return part{"the number of live tokens", func() string {
		return fmt.Sprint(len(answer[wire.TokenList](u.Load, u.ask(http.MethodPost, "/v1/tokens/list", wire.ListTokensRequest{Subject: u.id})).Tokens))
	}, fmt.Sprint(live), "0"}
}

// verdict is the outcome of a verify that spends nothing.
func (l *Load) verdict(name, path string, shown any, before, after problem.Code) part {
	return part{name, func() string { return string(l.ask(http.MethodPost, path, shown).Outcome()) }, string(before), string(after)}
}
