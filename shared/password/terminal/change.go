package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password"
	"github.com/lockstep/lockstep/shared/password/delivery"
	"github.com/lockstep/lockstep/shared/password/hash"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

// take makes a terminal's change the current one, if it builds on that. A repeat has no effect.
func (s Server) take(ctx context.Context, from Caller, change *wire.TerminalChange) error {
	err := field.Check(change)
	if err == nil {
		err = s.db().Update(ctx, func(tx *txn.Tx) error { return s.apply(tx, from, *change) })
	}
	if errors.Is(err, txn.ErrUnreadable) {
		err = problem.New(problem.InvalidState, "the user's records on the server are damaged")
	}
	s.Passwords.Delivery.Log.InfoContext(ctx, "audit", "route", "a terminal's change", "outcome", cmp.Or(string(problem.CodeOf(err)), "ok"),
		"source", record.FromTerminal(from.terminal.Name, *change).Source, "about", fmt.Sprintf("%.256s", change.UserID), "operator", fmt.Sprintf("%.256s", change.Operator))
	return err
}

func (s Server) apply(tx *txn.Tx, from Caller, in wire.TerminalChange) error {
	t, _, err := load(tx, from.terminal.Name)
	if err != nil {
		return err
	}
	// This comes before anything is read of the user, so that the refusal tells nothing about them.
	if t.secret() != from.secret || !t.AllowChanges || !slices.Contains(t.Users, in.UserID) {
		return problem.New(problem.Forbidden, "this terminal may not change this user's password")
	}
	tx.Depend(keyOf(t.Name))
	if err := cmp.Or(hash.CheckField("hash", in.Hash, hash.Validate), password.CheckVerifiers(in.Verifiers)); err != nil {
		return err
	}
	account, err := accountstate.Get(tx, in.UserID)
	if err != nil {
		return err
	}
	tx.Depend(accountstate.Key(in.UserID))
	user, err := s.Passwords.Delivery.LoadUser(tx, in.UserID)
	if err != nil {
		return err
	}
	switch {
	case account.Disabled(), account.Suspended:
		return problem.New(problem.Disabled, "the account or its password is disabled")
	case !user.Exists():
		return problem.New(problem.NotFound, "the user has no password here, and a terminal creates none")
	case slices.Contains(user.IDs(), in.DeltaID):
		return s.complete(tx, t, user, in)
	}
	origin := record.FromTerminal(t.Name, in)
	ancestors, fits := user.Graft(origin, slices.DeleteFunc(slices.Clone(in.Ancestors), func(id string) bool { return id == in.DeltaID }))
	if !fits {
		return problem.New(problem.Diverged, "the server holds a change that this one does not build on")
	}
	// The version is the server's to give, and the terminal's clock may be ahead.
	change := record.Change{
		Origin: origin, DeltaID: in.DeltaID, Ancestors: ancestors, Hash: in.Hash, Timestamp: min(in.Timestamp, tx.Now().Unix()),
	}
	return s.Passwords.Relay(tx, user, change, in.Verifiers)
}

// complete delivers a known change to the targets that lacked its verifiers. Nobody can check that a
// verifier is of the same password, so only the terminal that made the change may bring one.
func (s Server) complete(tx *txn.Tx, t terminal, user *record.User, in wire.TerminalChange) error {
	if user.IDs()[0] != in.DeltaID || user.Hash != in.Hash || user.Origin().Terminal() != t.Name {
		return nil
	}
	_, err := s.Passwords.Delivery.CatchUp(tx, user, delivery.Offer{Verifiers: func(configs ...target.Config) (record.Verifiers, error) {
		return record.VerifiersOf(in.Verifiers, configs...), nil
	}})
	return err
}
