package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/remote"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

const slowRead = time.Second

// host is the system behind one of a site's targets: a directory, a cache, a domain or the other site. mu guards it.
type host struct {
	name     string
	settings wire.TargetSettings
	// registered says whether it is a target now. One that was deleted does not return.
	registered, deleted bool
	// down fails every call, and readOnly every write although the check passes.
	down, readOnly bool
	// slots are by user. The other site has none.
	slots map[string]*slot
}

// slot is a user's account on a host.
type slot struct {
	held target.Stored
	// clear is the password on a domain, where held is only Lockstep's mark.
	clear string

	// The rest is known to the checks, and not to Lockstep.
	version   int64           // of the last delivery that was written
	written   []string        // the passwords that Lockstep wrote, in order
	before    []target.Stored // what those writes replaced
	touched   bool            // someone else has ever set the password
	foreign   bool            // since the last delivery
	reported  bool            // a scan has reported drift, so first contact is over
	added     bool            // an operator has asked for it with passwords/targets
	forces    int             // overwrites that an operator has allowed
	condemned []string        // the values that a disable found, which even a later change may replace
}

// link is a process's connection to a host.
type link struct {
	*process
	config target.Config
}

// use is a call to the host. Its effect holds mu.
func use[T any](l link, label string, effect func(*host) (T, error)) (value T, err error) {
	answer := make(chan T, 1)
	err = l.reach(label+l.config.Name, targetWeight, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		h := l.site.host(l.config.Name)
		if h.down {
			return errFault
		}
		value, err := effect(h)
		answer <- value
		return err
	})
	if err == nil {
		value = <-answer
	}
	return value, err
}

func (l link) Check(context.Context) []wire.Finding {
	_, err := use(l, "check ", func(*host) (bool, error) { return true, nil })
	return []wire.Finding{remote.NewFinding(remote.StepConnection, err, "", "")}
}

// Inspect is a scan's read. It is slow on the way there and back, so that whole changes can pass it.
func (l link) Inspect(_ context.Context, user string) (target.Stored, error) {
	rng := l.rng(l.label + "slow read " + user + l.config.Name)
	time.Sleep(upTo(rng, slowRead))
	defer time.Sleep(upTo(rng, slowRead))
	return use(l, "scan "+user, func(h *host) (target.Stored, error) { return h.slots[user].held, nil })
}

func (l link) Deliver(ctx context.Context, delivery target.Delivery) error {
	if l.injectFault(l.rng("turn "+delivery.MessageID), targetWeight, "busy target") {
		return target.ErrBusy
	}
	if l.config.Settings.Peer {
		return l.post(delivery)
	}
	err := target.DeliverFenced(ctx, writer{l, delivery.Delta.Version, delivery.Password}, delivery)
	if l.dead.Load() && strings.HasPrefix(delivery.Password, passwordPrefix) {
		l.count("crash in a hand-over")
	}
	return err
}

// post sends a delta to the other site, and reads the answer as a webhook target does.
func (l link) post(delivery target.Delivery) error {
	answer := make(chan wire.DeltaApplied, 1)
	err := l.reach(delivery.MessageID, targetWeight, func() error {
		l.mu.Lock()
		h := *l.site.host(l.config.Name)
		l.mu.Unlock()
		if h.down || h.readOnly {
			return errFault
		}
		applied, err := l.site.peer.takeFromPeer(delivery.MessageID, delivery.Delta)
		answer <- applied
		return err
	})
	refusal, refused := errors.AsType[*problem.Error](err)
	switch {
	case err == nil:
		applied := <-answer
		if !applied.Superseded {
			delivery.Report(applied.Version)
		}
		l.expect(applied.Disabled == delivery.Delta.DisablesAccount(), converges, "%s did not echo a disable", l.config.Name)
		return nil
	case !refused || refusal.Code == problem.Unavailable:
		return errFault
	case refusal.Code == problem.Disabled:
		return &target.Refusal{Reason: wire.ReasonRejected, Detail: refusal.Detail, Closed: true}
	}
	l.expect(refusal.Code == problem.Diverged && refusal.CurrentDeltaID != "", converges, "%s refused a delta: %v", l.config.Name, err)
	delivery.Report(refusal.CurrentVersion)
	return &target.Refusal{Reason: wire.ReasonConflict, Detail: refusal.Detail, Chain: append([]string{refusal.CurrentDeltaID}, refusal.Ancestors...)}
}

func (s *site) takeFromPeer(messageID string, delta wire.Delta) (wire.DeltaApplied, error) {
	from := wire.Source{Name: s.peer.name, Users: []string{"*"}, AllowForce: true, Peer: true}
	applied, err := s.anyProcess(messageID).passwords.Receive(context.Background(), from, messageID, delta)
	if problem.CodeOf(err) == problem.Unavailable {
		return applied, err
	}
	s.expect(err == nil || !delta.DisablesAccount(), converges, "%s refused a disable: %v", s.name, err)
	s.mu.Lock()
	s.arrivals = append(s.arrivals, event{delta.UserID, delta.Version, s.now()})
	s.note("arrival", "%s: %s's version %d (%.6s) got %q", s.name, delta.UserID, delta.Version, delta.DeltaID, problem.CodeOf(err))
	mayEndTokens := slices.ContainsFunc(s.peer.versions[delta.UserID], func(v version) bool { return v.Action == wire.ActionDisable })
	s.mu.Unlock()
	if mayEndTokens { // At once, before a later delta can make up for this one.
		intent := fmt.Sprint("after ", messageID, " ", s.now())
		s.after(upTo(s.rng(intent), time.Millisecond), func() { s.showTokens(intent, delta.UserID) })
	}
	return applied, err
}

// writer is one delivery's use of a host.
type writer struct {
	link
	version int64
	// clear is set for a domain.
	clear string
}

func (w writer) Inspect(_ context.Context, user string) (target.Stored, error) {
	return use(w.link, "inspect "+user, func(h *host) (target.Stored, error) {
		// A force hands a disable's work on to its own version.
		s, change := h.slots[user], w.change(user, w.version)
		if change.overwrites || change.Action == wire.ActionForce && w.site.passwordOf(change.hash) == nobodys {
			s.condemned = append(s.condemned, s.held.Fingerprint)
		}
		return s.held, nil
	})
}

func (w writer) Replace(_ context.Context, user string, expect target.Stored, next verifier.Verifier, version int64) error {
	_, err := use(w.link, "replace "+user, func(h *host) (bool, error) {
		s, password := h.slots[user], w.site.passwordIn(&slot{held: target.Stored{Fingerprint: next.Value}, clear: w.clear})
		switch {
		case h.readOnly:
			return false, errFault
		case s.held != expect:
			return false, target.ErrChanged
		}
		w.checkWrite(user, s, password)
		s.written, s.before = append(s.written, password), append(s.before, s.held)
		s.held.Fingerprint, s.clear, s.version, s.foreign = next.Fingerprint(), w.clear, w.version, false
		if !next.Salted() {
			s.held.Version = version
		}
		return true, nil
	})
	return err
}

// checkWrite judges a write before it lands. The caller holds mu.
func (w writer) checkWrite(user string, s *slot, password string) {
	where := fmt.Sprintf("%s on %s's %s", user, w.name, w.config.Name)
	w.note("write", "version %d (%q) to %s", w.version, password, where)
	returns := password != nobodys && slices.Contains(s.written, password) && password != s.written[len(s.written)-1]
	switch {
	case w.version < s.version:
		w.violate("monotonic", "%s went from version %d back to %d", where, s.version, w.version)
	case password != nobodys && password != w.site.passwordOf(w.change(user, w.version).hash):
		w.violate(converges, "%s was given %q, which is not the password of version %d", where, password, w.version)
	case returns && !w.site.mayReturn:
		w.violate(converges, "%s went back to %q", where, password)
	case !s.foreign:
	case s.version == 0 && !s.reported:
		w.note("drift replaced by first contact", "")
	case slices.Contains(s.condemned, s.held.Fingerprint), password == nobodys && w.finishesDisable(user, s):
		w.note("drift replaced by a disable", "")
	case s.forces > 0:
		w.note("drift replaced by a force", "")
		s.forces--
	default:
		w.violate("no blind overwrite", "version %d replaced someone else's password for %s", w.version, where)
	}
}

// finishesDisable reports whether a disable has yet to reach an account. If its target has left the user's
// list since, later changes carry that random password on. The caller holds mu.
func (w writer) finishesDisable(user string, s *slot) bool {
	return slices.ContainsFunc(w.site.versions[user], func(v version) bool { return v.overwrites && s.version < v.Version && v.Version <= w.version })
}
