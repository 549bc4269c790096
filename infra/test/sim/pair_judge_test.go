package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/task"
)

const converges = "converges"

// pairCases are the counts that show the judge of a pair to have had work to do.
var pairCases = []string{
	"drift found", "drift replaced by first contact", "drift replaced by a disable", "drift replaced by a force", "restored host",
	"target deleted", "reopened", "last automatic retry", "token ended by the peer", "peers differ", "one peer disabled", "both peers disabled",
	"at rest in_sync", "at rest failed", "at rest needs_password", "at rest behind", "at rest drifted", "at rest unknown",
}

// status is the zero value for a user of whom nothing is held.
func (s *site) status(user string) wire.Account {
	status, err := s.anyProcess("status").accounts.Status(context.Background(), fixture.Caller, wire.UserRequest{UserID: user})
	s.expect(err == nil || problem.CodeOf(err) == problem.NotFound, converges, "%s has no status for %s: %v", s.name, user, err)
	return status.Account
}

// logInCalmly reports whether a user has a password that anyone knows. That must then work.
func (s *site) logInCalmly(user string) bool {
	s.mu.Lock()
	password := s.current(user)
	s.mu.Unlock()
	if password == nobodys {
		return false
	}
	request(s, "unlock "+user, "unlock", func(caller apikey.Caller, p *process) (wire.Unlocked, error) {
		return p.accounts.Unlock(context.Background(), caller, wire.UnlockRequest{Kind: wire.PasswordLock, Subject: user})
	})
	s.expect(s.logIn(fmt.Sprint("calm login ", user, " ", s.now()), user), converges, "without faults, %s cannot log in on %s with %q", user, s.name, password)
	return true
}

// scanAll returns once each directory and cache has been scanned anew.
func (s *site) scanAll() {
	for _, h := range s.hosts {
		if !h.registered || h.settings.Peer {
			continue
		}
		began := time.Now().Truncate(time.Millisecond)                    // As the product keeps time.
		for s.scan("last scan "+h.name, h.name); ; time.Sleep(watchGap) { // A job of the watcher's may hold the lease.
			view, err := s.anyProcess("scanned").watcher.Get(context.Background(), h.name)
			if view.LastScan != nil && !view.LastScan.StartedAt.Before(began) {
				break
			}
			if err != nil || time.Since(began) > faultPeriod {
				s.expect(false, converges, "without faults, %s's scan of %s does not end (%v)", s.name, h.name, err)
				return
			}
		}
	}
}

// judge compares what the sites show with what their hosts hold, while no task moves.
func (p *pair) judge(w *world) bool {
	shown := map[*site]map[string]wire.Account{}
	for _, s := range p.sites {
		shown[s] = map[string]wire.Account{}
		for _, user := range pairUsers {
			s.showTokens(fmt.Sprint("judge ", w.now()), user)
			shown[s][user] = s.status(user)
		}
		s.judgeLists(shown[s])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range p.sites {
		s.judgeTokens()
		for _, user := range pairUsers {
			w.note("status", "%s: %q, %+v", s.name, s.current(user), shown[s][user])
			if shown[s][user].PasswordVersion > 0 {
				s.judgeTargets(shown[s][user])
				s.judgeFailures(user)
			}
		}
	}
	for _, user := range pairUsers {
		a, b := p.sites[0], p.sites[1]
		a.judgeAgreement(user, shown[a][user], shown[b][user])
	}
	return w.violation == ""
}

func stateOn(account wire.Account, name string) wire.SyncState {
	if i := slices.IndexFunc(account.Targets, func(t wire.AccountTarget) bool { return t.Target == name }); i >= 0 {
		return account.Targets[i].State
	}
	return ""
}

// judgeTargets checks a user's state on each host. The caller holds mu.
func (s *site) judgeTargets(account wire.Account) {
	user := account.UserID
	for _, h := range s.hosts {
		state, slot, where := stateOn(account, h.name), h.slots[user], fmt.Sprintf("%s on %s's %s", user, s.name, h.name)
		s.counts["at rest "+string(state)]++
		switch {
		case state == "" && h.registered && h.settings.Everyone:
			s.violate(converges, "%s has no state, although the target is for everyone", where)
		case state == wire.SyncPending:
			s.violate(converges, "%s stays pending, although no task moves", where)
		case state == wire.SyncUnknown && s.current(user) != "first "+user:
			s.violate(converges, "%s is unknown, although the password is not an imported one", where)
		case slot == nil:
		case state == wire.NeedsPassword && s.cancelled(user, h.name) && !slot.added:
			s.violate(converges, "%s waits for a login, although its delivery was cancelled", where)
		case state == wire.Drifted && !slot.touched:
			s.violate(converges, "%s is drifted, although nobody touched it", where)
		case state == wire.InSync && (s.scanned || !slot.touched) && !s.holdsCurrent(user, slot):
			s.violate(converges, "%s is in_sync, but holds %q in place of %q", where, s.passwordIn(slot), s.current(user))
		}
	}
}

// cancelled reports whether an operator stopped the delivery of a user's current password to a target. The caller holds mu.
func (s *site) cancelled(user, name string) bool {
	latest := s.latestTask(user)
	return latest != nil && latest.Reason == wire.ReasonCancelled &&
		slices.ContainsFunc(latest.Deliveries, func(d task.Delivery) bool { return d.Target == name && d.Status != wire.Committed && !d.Former })
}

// holdsCurrent takes any random password for a disable's, as a peer does. The caller holds mu.
func (s *site) holdsCurrent(user string, slot *slot) bool {
	return !slot.foreign && s.passwordIn(slot) == s.current(user)
}

// judgeFailures checks that what is left to an operator needs one. The caller holds mu.
func (s *site) judgeFailures(user string) {
	task := s.latestTask(user)
	if task == nil || !task.NeedsOperator() {
		return
	}
	for _, d := range task.Deliveries {
		switch h := s.host(d.Target); {
		case !h.registered:
		case d.Reason == wire.ReasonConflict && h.slots[user] != nil && !h.slots[user].touched:
			s.violate(converges, "%s has a conflict for %s on %s, which nobody touched", s.name, user, h.name)
		case d.Outage() && !task.Held() && d.AutoRetries < *h.settings.AutoRetries && s.now()-s.lastMove >= restTime:
			s.violate(converges, "%s's %s passes its check, and %s's delivery is not reopened", s.name, h.name, user)
		}
	}
}

// judgeAgreement wants any difference between the peers to show on one of them. The caller holds mu.
func (s *site) judgeAgreement(user string, here, there wire.Account) {
	states := []wire.SyncState{stateOn(here, s.peer.name), stateOn(there, s.name)}
	switch {
	case here.PasswordVersion == 0 || there.PasswordVersion == 0:
		if slices.Contains(states, wire.InSync) {
			s.violate(converges, "only one site has a password for %s, and shows its peer as in_sync", user)
		}
	case here.State == there.State && s.current(user) == s.peer.current(user):
		if here.State == wire.AccountDisabled {
			s.counts["both peers disabled"]++
		}
	case !slices.ContainsFunc(states, wire.SyncState.OutOfSync):
		s.violate(converges, "%s is %s with %q on %s, and %s with %q on %s, and they show each other as %v",
			user, here.State, s.current(user), s.name, there.State, s.peer.current(user), s.peer.name, states)
	case here.State != there.State:
		s.counts["one peer disabled"]++
	default:
		s.counts["peers differ"]++
	}
}

// judgeTokens checks that no token from before one of the peer's disables was accepted after
// that delta, or a later one, had been answered here. The caller holds mu.
func (s *site) judgeTokens() {
	for _, t := range s.tokens {
		for _, disable := range s.peer.disables {
			i := slices.IndexFunc(s.arrivals, func(e event) bool { return e.user == t.user && e.version >= disable.version })
			if disable.user != t.user || disable.at < t.issued || i < 0 {
				continue
			}
			s.counts["token ended by the peer"]++
			if t.accepted > s.arrivals[i].at {
				s.violate(converges, "%s accepted the token %q after it was sent version %d, although version %d was a disable",
					s.name, t.purpose, s.arrivals[i].version, disable.version)
			}
		}
	}
}

// judgeLists compares the list of those who are out of sync, and a fresh count, with the users' statuses.
func (s *site) judgeLists(shown map[string]wire.Account) {
	ctx, p := context.Background(), s.anyProcess("lists")
	time.Sleep(5 * time.Second) // The shortest gap between two counts.
	countErr := p.watcher.Count(ctx)
	targets, targetsErr := p.watcher.List(ctx)
	list, listErr := p.accounts.List(ctx, wire.AccountFilter{OutOfSync: new(true)})
	s.expect(countErr == nil && targetsErr == nil && listErr == nil, converges, "%s cannot list: %v, %v, %v", s.name, countErr, targetsErr, listErr)
	now := map[string]wire.Account{}
	for _, user := range pairUsers {
		now[user] = s.status(user)
	}
	if !maps.EqualFunc(now, shown, func(a, b wire.Account) bool { return slices.Equal(a.Targets, b.Targets) }) {
		s.judgeLists(now) // A scan has given its verdict meanwhile.
		return
	}
	for _, user := range pairUsers {
		listed := slices.ContainsFunc(list.Accounts, func(a wire.Account) bool { return a.UserID == user })
		differs := slices.ContainsFunc(shown[user].Targets, func(t wire.AccountTarget) bool { return t.State.OutOfSync() })
		s.expect(listed == differs, converges, "%s shows %+v, and its list of those out of sync is %+v", s.name, shown[user], list.Accounts)
	}
	for _, t := range targets.Targets {
		want := map[wire.SyncState]int{}
		for _, state := range wire.SyncStates {
			want[state] = 0
		}
		for _, account := range shown {
			if state := stateOn(account, t.Name); state != "" {
				want[state]++
			}
		}
		s.expect(t.Users != nil && maps.Equal(t.Users.States, want), converges, "%s counts %+v on %s, and shows %+v", s.name, t.Users, t.Name, shown)
	}
}
