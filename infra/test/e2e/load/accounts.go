package load

import (
	"net/http"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// Recover wants each recover to spend its code, set the password and end the session, or to do none of them.
func Recover(l *Load) (round, check func()) {
	u := l.newUser()
	u.reset()
	round = func() {
		session, code := l.issue(u.id, wire.KindRotating), l.issue(u.id, wire.KindCode)
		request := wire.RecoverRequest{UserID: u.id, Purpose: *code.Purpose, Value: code.Value, NewPassword: passwordOf(u.last.Version + 1)}
		u.took(answer[wire.Changed](l, l.inOneCommit(change{
			intent: intend("/v1/passwords/recover", request), shows: RecoverShows, answered: RecoverAnswered,
			parts: []part{
				u.status(wire.AccountActive, wire.AccountActive), u.tokensEnd(2),
				l.verdict("the session", verifyPath, session, harness.Success, problem.Revoked),
			},
		})).Task)
		l.want("a recover's code", problem.Used, l.call(verifyPath, code))
		u.checkLogin()
	}
	return round, func() {
		l.want("the password before a recover", problem.Mismatch, u.logIn(u.last.Version-1))
		u.checkTarget()
	}
}

// leaver has a credential of every sort. The first code of the fob is spent.
type leaver struct {
	*user
	session, code, link wire.VerifyTokenRequest
	fob                 fob
	accepted            intent
	recoveryCode        wire.VerifyAuthenticatorRequest
	enabled             bool
}

// DisableAndEnable disables one account after another, and tries each of its credentials. Every third stays disabled.
func DisableAndEnable(l *Load) (round, check func()) {
	mailbox, sender := harness.NewMailbox(l.t), harness.Name("sender")
	l.want("a new sender", harness.Success, l.ask(http.MethodPut, "/v1/senders/"+sender, mailbox.Sender(wire.ChannelEmail)))
	var leavers []*leaver
	round = func() {
		v := l.newLeaver()
		leavers = append(leavers, v)
		v.disable()
		v.checkDisabled(sender)
		if len(leavers)%3 != 0 {
			v.enable()
		}
		l.want("the password from before a disable", problem.Mismatch, v.logIn(1))
	}
	return round, func() {
		for _, v := range leavers {
			if v.enabled {
				v.checkTokensAreDead()
			} else {
				v.checkDisabled(sender)
			}
			v.checkTarget()
		}
		if sent := len(mailbox.Messages()); sent > 0 {
			l.errorf("%d messages went to disabled accounts", sent)
		}
	}
}

func (l *Load) newLeaver() *leaver {
	v := &leaver{user: l.newUser()}
	v.reset()
	v.session, v.code, v.link = l.issue(v.id, wire.KindRotating), l.issue(v.id, wire.KindCode), l.issue(v.id, wire.KindLink)
	v.fob = l.newFob(v.id)
	v.accepted = intend(authenticatePath, v.fob.code(0))
	l.want("an authenticator's code", harness.Success, l.do(v.accepted))
	for _, code := range succeed[wire.RecoveryCodes](l, "/v1/authenticators/recovery-codes", wire.SubjectRequest{Subject: v.id}).Codes {
		v.recoveryCode = wire.VerifyAuthenticatorRequest{Subject: v.id, Value: code}
	}
	return v
}

func (v *leaver) change(action string, shows, answered Moment, parts ...part) {
	reply := v.inOneCommit(change{intend("/v1/accounts/"+action, wire.DisableRequest{UserID: v.id}), parts, shows, answered})
	if task := answer[wire.AccountChanged](v.Load, reply).Task; task != nil {
		v.took(*task)
	} else {
		v.errorf("no task in %s", reply)
	}
}

func (v *leaver) disable() {
	v.change("disable", DisableShows, DisableAnswered,
		v.status(wire.AccountActive, wire.AccountDisabled), v.tokensEnd(3),
		v.verdict("the session", verifyPath, v.session, harness.Success, problem.Revoked),
		v.verdict("the fob's spent code", authenticatePath, v.fob.code(0), problem.Used, problem.Revoked))
}

func (v *leaver) enable() {
	v.change("enable", EnableShows, EnableAnswered,
		v.status(wire.AccountDisabled, wire.AccountActive),
		v.verdict("the fob's spent code", authenticatePath, v.fob.code(0), problem.Revoked, problem.Used))
	v.enabled = true
	v.checkTokensAreDead()
	v.want("an authenticator after an enable", harness.Success, v.call(authenticatePath, v.fob.code(1)))
	v.want("a recovery code after an enable", harness.Success, v.call(authenticatePath, v.recoveryCode))
}

func (v *leaver) checkTokensAreDead() {
	for _, token := range []wire.VerifyTokenRequest{v.session, v.code, v.link} {
		v.want("a token from before a disable, of kind "+*token.Purpose, problem.Revoked, v.call(verifyPath, token))
	}
}

func (v *leaver) checkDisabled(sender string) {
	v.checkTokensAreDead()
	v.want("a disabled account's authenticator", problem.Revoked, v.call(authenticatePath, v.fob.code(1)))
	v.want("a disabled account's recovery code", problem.Revoked, v.call(authenticatePath, v.recoveryCode))
	v.want("the replay of a verify after a disable", problem.Revoked, v.do(v.accepted))
	v.want("a disabled account's refresh", problem.Disabled, v.call(refreshPath, wire.RefreshRequest{Subject: v.id}))
	v.want("a disabled account's send", problem.Disabled, v.call(sendPath, wire.SendRequest{To: v.id + "@example.com", Subject: &v.id, Sender: &sender}))
}
