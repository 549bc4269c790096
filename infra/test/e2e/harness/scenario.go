package harness

import (
	"crypto/rand"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

// timeout is generous, because tests share the machine with a build.
const timeout = 2 * time.Minute

// Name returns a new name for a subject, a user, a target, a source or a key.
func Name(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:12]) }

// Eventually waits for a condition, and ends the test if it never holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Burst makes n calls at once.
func Burst(n int, call func(i int) Reply) []Reply {
	replies, start := make([]Reply, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-start
			replies[i] = call(i)
		})
	}
	close(start)
	calls.Wait()
	return replies
}

// Outcomes counts replies by their outcome.
type Outcomes map[problem.Code]int

// Tally counts the outcomes of calls. One without an answer counts under its cause.
func Tally(replies []Reply) Outcomes {
	counts := Outcomes{}
	for _, reply := range replies {
		outcome := reply.Outcome()
		if reply.Err != nil {
			outcome += problem.Code(": " + reply.Err.Error())
		}
		counts[outcome]++
	}
	return counts
}
