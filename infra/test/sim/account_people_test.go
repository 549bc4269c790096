package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/account/reset"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// devices are the purposes of ann's sessions. They are few, so that refreshes collide.
var devices = []string{"phone", "laptop"}

// holder stands for all who use or manage ann's account on one node.
type holder struct {
	*node
	// The credentials that they have been given, oldest first, and their calls. mu guards them.
	passwords, values, codes, recoveryCodes []*credential
	calls                                   []*call
}

func (h *holder) keep(list *[]*credential, from *call, values ...string) *credential {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, value := range values {
		*list = append(*list, &credential{value, from})
	}
	return (*list)[len(*list)-1]
}

// newest returns up to count credentials from the end of a list.
func (h *holder) newest(list *[]*credential, count int) []*credential {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone((*list)[max(0, len(*list)-count):])
}

func (h *holder) logIn(intent string, password *credential) (version int64, ok bool) {
	c := &call{intent: intent, verb: logsIn, shows: password}
	answer, ok := ask(h, c, func(caller apikey.Caller, p *process) (wire.PasswordVerified, error) {
		return p.passwords.Verify(context.Background(), caller, wire.VerifyPasswordRequest{UserID: ann, Password: password.value})
	})
	c.version = answer.Version
	return c.version, ok
}

// startSession refreshes a device's token, after a login if it is tied. It returns nil after a refusal.
func (h *holder) startSession(intent, device string, tied bool) *credential {
	c := &call{intent: intent, verb: refreshes, purpose: device}
	// No value runs out of time in a run, so each refusal needs another reason.
	request := wire.RefreshRequest{Subject: ann, Purpose: &device, Kind: new(wire.KindRotating), TTLSeconds: new(86400), GraceSeconds: new(3600)}
	if tied {
		c.shows = h.newest(&h.passwords, 1)[0]
		version, ok := h.logIn(intent+" login", c.shows)
		if !ok {
			return nil
		}
		c.version, request.PasswordVersion = version, &version
	}
	token, ok := ask(h, c, func(caller apikey.Caller, p *process) (wire.Token, error) {
		return p.tokens.Refresh(context.Background(), caller, request)
	})
	if !ok {
		return nil
	}
	return h.keep(&h.values, c, token.Value)
}

// show verifies a value or a code, or rotates a value.
func (h *holder) show(intent string, how verb, value *credential) {
	c := &call{intent: intent, verb: how, shows: value, purpose: value.from.purpose}
	answer, _ := ask(h, c, func(caller apikey.Caller, p *process) (wire.TokenVerified, error) {
		return p.tokens.Verify(context.Background(), caller, wire.VerifyTokenRequest{Subject: ann, Purpose: &c.purpose, Value: value.value, Rotate: how == rotates})
	})
	if answer.Next != nil {
		h.keep(&h.values, value.from, answer.Next.Value)
	}
}

// showAll verifies each of the values.
func (h *holder) showAll(intent string, values []*credential) {
	for i, value := range values {
		h.show(fmt.Sprint(intent, " shows ", i), verifies, value)
	}
}

func (h *holder) enrol(intent string) {
	c := &call{intent: intent, verb: enrols}
	set, ok := ask(h, c, func(caller apikey.Caller, p *process) (wire.RecoveryCodes, error) {
		return p.authenticators.RecoveryCodes(context.Background(), caller, wire.SubjectRequest{Subject: ann})
	})
	if ok {
		h.keep(&h.recoveryCodes, c, set.Codes...)
	}
}

// proveFactor uses the newest recovery code that nobody has tried, if one is left.
func (h *holder) proveFactor(intent string) {
	h.mu.Lock()
	left := h.recoveryCodes
	h.recoveryCodes = left[:max(0, len(left)-1)]
	h.mu.Unlock()
	if len(left) == 0 {
		return
	}
	code := left[len(left)-1]
	ask(h, &call{intent: intent, verb: provesFactor, shows: code}, func(caller apikey.Caller, p *process) (wire.AuthenticatorVerified, error) {
		return p.authenticators.Verify(context.Background(), caller, wire.VerifyAuthenticatorRequest{Subject: ann, Value: code.value})
	})
}

// setPassword makes a reset or a recover, and reports whether it was accepted.
func (h *holder) setPassword(c *call, password string, request func(apikey.Caller, *process) (wire.Changed, error)) bool {
	changed, ok := ask(h, c, request)
	if c.version = changed.Version; ok {
		h.keep(&h.passwords, c, password)
	}
	return ok
}

func (h *holder) resetPassword(intent string) bool {
	request := wire.ResetRequest{UserID: ann, NewPassword: passwordPrefix + intent}
	return h.setPassword(&call{intent: intent, verb: resets}, request.NewPassword, func(caller apikey.Caller, p *process) (wire.Changed, error) {
		return p.passwords.Reset(context.Background(), caller, request)
	})
}

// issueCode returns nil after a refusal. Each code has its own purpose, so that none is a wrong guess at another.
func (h *holder) issueCode(intent string) *credential {
	c := &call{intent: intent, verb: issuesCode, purpose: intent}
	code, ok := ask(h, c, func(caller apikey.Caller, p *process) (wire.Token, error) {
		return p.tokens.Refresh(context.Background(), caller, wire.RefreshRequest{Subject: ann, Purpose: &intent, TTLSeconds: new(86400)})
	})
	if !ok {
		return nil
	}
	return h.keep(&h.codes, c, code.Value)
}

// recoverWith tries a code and a password. If there is no user, it tries again to create one.
func (h *holder) recoverWith(intent string, code *credential, password string, ifVersion *int64) {
	c := &call{intent: intent, verb: recovers, shows: code}
	request := wire.RecoverRequest{UserID: ann, Purpose: code.from.purpose, Value: code.value, NewPassword: password, IfVersion: ifVersion}
	h.setPassword(c, password, func(caller apikey.Caller, p *process) (wire.Changed, error) {
		return reset.Service{Passwords: p.passwords}.Recover(context.Background(), caller, request)
	})
	if c.refusal == problem.NotFound && ifVersion == nil {
		h.recoverWith(intent+" anew", code, password, new(int64))
	}
}

// forgetPassword recovers with a new code: sometimes after a weak password, or against a rival who has the code too.
func (h *holder) forgetPassword(intent string) {
	rng, code := h.rng(intent), h.issueCode(intent+" code")
	if code == nil {
		return
	}
	switch rival, delay := intent+" rival", upTo(rng, 30*time.Millisecond); rng.IntN(5) {
	case 0:
		h.recoverWith(intent+" weak", code, "password", nil)
	case 1:
		h.after(delay, func() { h.recoverWith(rival, code, passwordPrefix+rival, nil) })
	case 2:
		h.after(delay, func() { h.show(rival, verifies, code) })
	}
	h.recoverWith(intent, code, passwordPrefix+intent, nil)
}

func (h *holder) revokeAll(intent string, except ...string) {
	ask(h, &call{intent: intent, verb: revokesAll, except: except}, func(caller apikey.Caller, p *process) (wire.Revocation, error) {
		return p.tokens.Revoke(context.Background(), caller, wire.RevokeRequest{Subject: ann, All: true, Except: except})
	})
}

// manage disables, enables or erases the account.
func (h *holder) manage(intent string, how verb) wire.AccountChanged {
	c := &call{intent: intent, verb: how}
	answer, _ := ask(h, c, func(caller apikey.Caller, p *process) (wire.AccountChanged, error) {
		route := p.accounts.Disable
		switch how {
		case enables:
			route = p.accounts.Enable
		case erases:
			route = p.accounts.Erase
		}
		return route(context.Background(), caller, wire.DisableRequest{UserID: ann})
	})
	if c.version = answer.Version; answer.State == wire.AccountErasing {
		c.verb = erases // A disable that meets an erase promises what the erase does.
	}
	return answer
}
