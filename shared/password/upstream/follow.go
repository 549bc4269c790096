package upstream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/password/task"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// step is one attempt to bring one user in line with the server.
type step struct {
	ctx       context.Context
	tx        *txn.Tx
	passwords *password.Service
	erase     func(*txn.Tx, string) error
	upstream  *record.Upstream
	// random has a change of each action to a password that nobody learns.
	random map[wire.Action]password.Scramble

	account accountstate.State
	user    *record.User
	held    *record.Following
}

func (l *Link) run(ctx context.Context, secret, userID string, decide func(*step) error) error {
	random := map[wire.Action]password.Scramble{}
	for _, action := range []wire.Action{wire.ActionDisable, wire.ActionEnable} {
		var err error
		if random[action], err = l.passwords.NewScramble(apikey.Caller{}, &wire.DisableRequest{UserID: userID, Operator: new(wire.Server)}, action); err != nil {
			return err
		}
	}
	return l.update(ctx, secret, func(tx *txn.Tx, u *record.Upstream) (err error) {
		s := &step{ctx: ctx, tx: tx, passwords: l.passwords, erase: l.EraseCredentials, upstream: u, random: random}
		if s.account, err = accountstate.Get(tx, userID); err != nil {
			return err
		}
		if s.user, err = record.Load(tx, userID); err != nil {
			return err
		}
		if s.held = s.user.Following; s.held == nil {
			s.held = adopt(s.user)
		}
		if err := cmp.Or(s.user.ChooseTargets(nil), decide(s)); err != nil {
			return err
		}
		s.user.Following = s.held
		s.user.Save(tx)
		return nil
	})
}

// adopt takes a password that was set here before the node followed the user for a change that is yet to be sent.
func adopt(user *record.User) *record.Following {
	if !user.Exists() || user.Random || user.Imported {
		return &record.Following{}
	}
	return &record.Following{Chain: user.IDs(), Unsent: 1, Own: &record.OwnChange{Timestamp: user.Timestamp, Operator: user.Origin().Operator}}
}

// dismiss shuts out a user who is the terminal's no longer. It remembers their chain, in case they return.
func (s *step) dismiss() error {
	s.held.Listed, s.held.Stamp, s.held.Ahead = false, "", false
	s.lose(wire.LostToRemoval)
	return s.shutOut()
}

// release is dismiss on a node that leaves. It forgets, since its next server may be another.
func (s *step) release() error {
	err := s.dismiss()
	s.held = nil
	return err
}

// follow applies what the server says of a user.
func (s *step) follow(polled wire.PolledUser, refused []wire.RefusedChange) error {
	f := s.held
	if err := cmp.Or(s.noteOwn(polled), s.noteErase(polled)); err != nil {
		return err
	}
	before := situation{held: *f, user: s.user, account: s.account, polled: polled, refusal: refusalOf(refused, f.Head())}
	verdict := before.verdict()
	f.Listed, f.Stamp, f.Formats, f.Wanted, f.Ahead = true, polled.Stamp, polled.Formats, nil, verdict == keep
	switch verdict {
	case take:
		return s.take(polled, polled.DeltaID != f.Head() || !before.held.Listed || s.account.Disabled())
	case stop:
		return s.stop(polled, f.Outdates(polled) || f.Bar.Outdates(polled))
	case wait:
		f.Bar = record.Bar{}
		return s.letIn(polled)
	}
	return nil
}

// noteOwn notes whether the server has the terminal's own change. A restore may have undone it.
func (s *step) noteOwn(polled wire.PolledUser) error {
	switch f := s.held; {
	case f.Own == nil:
	case f.KnownTo(polled):
		f.Unsent, f.Own.Undone, f.Own.Verifiers = 0, false, nil
		return s.passwords.Delivery.ConfirmServer(s.tx, s.user.TaskID)
	case len(polled.Ancestors) < record.MaxAncestors || f.Outdates(polled): // Otherwise it may only be long ago.
		f.Own.Undone = f.Unsent == 0
	}
	return nil
}

// noteErase passes over an erase from before the terminal knew the user.
func (s *step) noteErase(polled wire.PolledUser) error {
	erased := polled.ErasedAt > s.held.ErasedAt && s.user.Following != nil
	if s.held.ErasedAt = max(s.held.ErasedAt, polled.ErasedAt); !erased || s.erase == nil {
		return nil
	}
	return s.erase(s.tx, s.user.ID)
}

func (s *step) stop(polled wire.PolledUser, older bool) error {
	if polled.State == wire.PolledDisabled {
		s.lose(wire.LostToDisable)
	} else {
		s.lose(wire.LostToRemoval)
	}
	if f := s.held; older || polled.DeltaID == "" {
		f.Bar = cmp.Or(f.Bar, record.BarOf(polled))
	} else {
		f.Take(polled)
	}
	return cmp.Or(s.edit(func(a *accountstate.State) { a.SeeDisables(polled.Disables...) }), s.shutOut())
}

// shutOut disables the account. The random password takes the hash off the terminal, and off its own targets.
func (s *step) shutOut() error {
	if s.account.Disabled() {
		return nil
	}
	if err := s.edit(func(a *accountstate.State) { a.Disable(wire.AccountDisabled) }); err != nil || !s.user.Exists() {
		return err
	}
	err := s.scramble(wire.ActionDisable, task.Purpose{Disables: true})
	s.user.Delta.OldHash = ""
	s.user.SaveDelta(s.tx)
	return err
}

// letIn enables the account. A disable that came and went between two polls still ends its tokens.
func (s *step) letIn(polled wire.PolledUser) error {
	return s.edit(func(a *accountstate.State) {
		a.SeeDisables(polled.Disables...)
		if a.Disabled() || a.Suspended && polled.State != wire.PolledSuspended {
			a.Enable()
		}
	})
}

// take makes the server's change the terminal's, and sets the password unless it has it already.
func (s *step) take(polled wire.PolledUser, set bool) error {
	f, wasDisabled := s.held, s.account.Disabled()
	switch {
	case polled.DeltaID == f.Head():
	case polled.Hash == s.user.Hash:
		f.DropOwn()
	case polled.State == wire.PolledActive:
		s.lose(wire.LostToConflict)
	default:
		s.lose(wire.LostToDisable)
	}
	f.Take(polled)
	if f.Own != nil {
		f.Wanted = polled.Wanted
	}
	if err := s.letIn(polled); err != nil {
		return err
	}
	if !set {
		s.user.TakeRehash(s.tx, polled.Hash)
		return nil
	}
	if polled.State == wire.PolledActive {
		return s.passwords.Relay(s.tx, s.user, s.changeOf(polled), nil)
	}
	// The new task supersedes a disable's, so it must finish what that has left.
	previous, err := s.passwords.Delivery.Find(s.tx, s.user.TaskID)
	if err != nil {
		return err
	}
	purpose := task.Purpose{Disables: wasDisabled && previous != nil && previous.Open}
	if polled.State == wire.PolledEnabled {
		return s.scramble(wire.ActionEnable, purpose)
	}
	return cmp.Or(s.scramble(wire.ActionDisable, purpose), s.edit((*accountstate.State).Suspend))
}

// changeOf keeps the server's ID for a change, unless the terminal has had it before.
func (s *step) changeOf(polled wire.PolledUser) record.Change {
	change := s.user.Next(s.tx.Now(), polled.Hash, record.Origin{Action: wire.ActionDelta, Operator: wire.Server, Source: wire.Server})
	if !slices.Contains(s.user.IDs(), polled.DeltaID) {
		change.DeltaID = polled.DeltaID
	}
	change.Version, change.Timestamp, change.Imported = polled.Version, polled.Timestamp, polled.Imported
	return change
}

// lose gives up the terminal's own change, and reports it if the server lacks it.
func (s *step) lose(reason wire.LossReason) {
	if f := s.held; f.Waiting() {
		s.upstream.Lose(wire.LostChange{UserID: s.user.ID, DeltaID: f.Head(), Reason: reason, MadeAt: time.Unix(f.Own.Timestamp, 0).UTC(), LostAt: s.tx.Now()})
		s.upstream.Save(s.tx)
		s.tx.AfterCommit("lost", func(ctx context.Context) {
			s.passwords.Delivery.Log.WarnContext(ctx, "a password that was set on this terminal is lost", "userId", s.user.ID, "reason", reason)
		})
	}
	s.held.DropOwn()
}

func (s *step) edit(edit func(*accountstate.State)) (err error) {
	s.account, err = accountstate.Edit(s.tx, s.user.ID, edit)
	return err
}

func (s *step) scramble(action wire.Action, purpose task.Purpose) error {
	_, err := s.passwords.Scramble(s.ctx, s.tx, s.user, s.random[action], purpose)
	return err
}
