package load

import (
	"fmt"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// user is someone whose password goes to the load's target.
type user struct {
	*Load
	id string
	// last is the task of the current password, and deltas has the ID of each version's change.
	last   wire.Task
	deltas map[int64]string
}

func (l *Load) newUser() *user {
	return &user{Load: l, id: harness.Name("user"), deltas: map[int64]string{}}
}

func passwordOf(version int64) string { return fmt.Sprint("password ", version) }

// took notes a change, which must have the next version.
func (u *user) took(task wire.Task) {
	if task.Version != u.last.Version+1 {
		u.errorf("version %d followed %d", task.Version, u.last.Version)
	}
	u.last, u.deltas[task.Version] = task, task.DeltaID
}

// reset meets a version_conflict if a change was lost or made twice.
func (u *user) reset() intent {
	in := intend("/v1/passwords/reset",
		wire.ResetRequest{UserID: u.id, NewPassword: passwordOf(u.last.Version + 1), Targets: []string{u.target.name}, IfVersion: new(u.last.Version)})
	u.took(answer[wire.Changed](u.Load, u.do(in)).Task)
	return in
}

func (u *user) logIn(version int64) harness.Reply {
	return u.call("/v1/passwords/verify", wire.VerifyPasswordRequest{UserID: u.id, Password: passwordOf(version)})
}

func (u *user) checkLogin() {
	if login := answer[wire.PasswordVerified](u.Load, u.logIn(u.last.Version)); login.Version != u.last.Version {
		u.errorf("the user is at version %d, after %d changes", login.Version, u.last.Version)
	}
}

// checkTarget wants the last change on the target, and each that arrived in its own place in the chain.
func (u *user) checkTarget() {
	u.checkDelivery(u.last)
	for _, delta := range u.target.received(u.id) {
		follows := delta.Version == 1 || len(delta.Ancestors) > 0 && delta.Ancestors[0] == u.deltas[delta.Version-1]
		if delta.DeltaID != u.deltas[delta.Version] || !follows {
			u.errorf("version %d arrived as %s after %q, but was answered as %s after %s",
				delta.Version, delta.DeltaID, delta.Ancestors, u.deltas[delta.Version], u.deltas[delta.Version-1])
		}
	}
}

// ChangePasswords doesn't wait for deliveries, so a change may take the place of one that is on its way.
func ChangePasswords(l *Load) (round, check func()) {
	u := l.newUser()
	return func() { u.reset() }, func() {
		u.checkLogin()
		u.checkTarget()
	}
}

// DeliverEachPassword wants every version on the target, with no help from an operator. It repeats the first reset at the end.
func DeliverEachPassword(l *Load) (round, check func()) {
	u := l.newUser()
	first := u.reset()
	round = func() {
		l.checkCommitted(l.awaitEnd(u.last))
		u.reset()
	}
	return round, func() {
		if again := replay[wire.Changed](l, first); again.Task.DeltaID != u.deltas[1] {
			l.errorf("the repeat of the first reset answered %+v", again)
		}
		u.checkLogin()
		u.checkTarget()
	}
}

// LogIn guesses wrong twice before each login, and wants each guess counted once.
func LogIn(l *Load) (round, check func()) {
	u := l.newUser()
	u.reset()
	round = func() {
		for _, want := range []int{4, 3} {
			if reply := u.logIn(0); reply.Outcome() != problem.Mismatch || reply.Problem.AttemptsLeft == nil || *reply.Problem.AttemptsLeft != want {
				l.errorf("want a mismatch with %d attempts left, got %s", want, reply)
			}
		}
		u.checkLogin()
	}
	return round, round
}
