package load

import (
	"crypto/rand"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

const (
	repeatPause = 10 * time.Millisecond
	// patience is generous, because tests share the machine with a build.
	patience = 2 * time.Minute
)

// intent is a POST with the idempotency key that all its repeats carry.
type intent struct {
	path string
	body any
	key  string
}

func intend(path string, body any) intent { return intent{path, body, rand.Text()} }

// try makes one attempt.
func (l *Load) try(in intent) harness.Reply {
	return l.client.With("Idempotency-Key", in.key).Post(in.path, in.body)
}

// undecided reports whether a reply asks for a repeat.
func undecided(reply harness.Reply) bool {
	return reply.Outcome() == harness.NoAnswer || reply.Outcome() == problem.Unavailable
}

// persist makes attempts until one has a verdict.
func (l *Load) persist(attempt func() harness.Reply) harness.Reply {
	for giveUp := time.Now().Add(patience); ; time.Sleep(repeatPause) {
		reply := attempt()
		if !undecided(reply) {
			return reply
		}
		l.repeated.Add(1)
		if time.Now().After(giveUp) || l.t.Failed() {
			return reply
		}
	}
}

func (l *Load) do(in intent) harness.Reply {
	defer l.answered.Add(1)
	return l.persist(func() harness.Reply { return l.try(in) })
}

func (l *Load) call(path string, body any) harness.Reply { return l.do(intend(path, body)) }

// ask is for a call that is safe to repeat without a key. It doesn't count as progress.
func (l *Load) ask(method, path string, body any) harness.Reply {
	return l.persist(func() harness.Reply { return l.client.Do(method, path, body) })
}

func (l *Load) get(path string) harness.Reply { return l.ask(http.MethodGet, path, nil) }

func (l *Load) want(what string, want problem.Code, reply harness.Reply) {
	l.t.Helper()
	if reply.Outcome() != want {
		l.errorf("%s: want %s, got %s", what, want, reply)
	}
}

func answer[Answer any](l *Load, reply harness.Reply) (answer Answer) {
	l.t.Helper()
	if reply.Outcome() != harness.Success || json.Unmarshal(reply.Body, &answer) != nil {
		l.errorf("want success, got %s", reply)
	}
	return answer
}

func succeed[Answer any](l *Load, path string, body any) Answer {
	l.t.Helper()
	return answer[Answer](l, l.call(path, body))
}

// replay repeats a call that has succeeded.
func replay[Answer any](l *Load, in intent) Answer {
	l.t.Helper()
	reply := l.do(in)
	if !reply.Replayed() {
		l.errorf("a repeat was not a replay: %s", reply)
	}
	return answer[Answer](l, reply)
}
