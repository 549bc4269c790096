package sqlstore

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/shared/storage/store"
)

type commitMember = member[[]store.Write, struct{}]

// limitLockWait keeps a group from waiting long for a row that only one of its members needs.
var limitLockWait = statement{"SELECT set_config('lock_timeout', $1, true)", []any{"100ms"}}

func (e *postgresEngine) commit(ctx context.Context, writes []store.Write) error {
	_, err := e.commits.do(ctx, writes)
	return err
}

// commitTogether commits those members that have no key in common.
func (e *postgresEngine) commitTogether(ctx context.Context, group []*commitMember) {
	var apart []*commitMember
	taken := map[store.Key]bool{}
	for _, m := range group {
		if slices.ContainsFunc(m.in, func(w store.Write) bool { return taken[w.Key] }) {
			m.err = errAlone
			continue
		}
		for _, write := range m.in {
			taken[write.Key] = true
		}
		apart = append(apart, m)
	}
	for len(apart) > 0 {
		conflicted, committed, err := e.tryCommit(ctx, apart)
		if errors.Is(err, store.ErrBusy) && len(apart) > 1 {
			err = errAlone
		}
		var again []*commitMember
		for _, m := range apart {
			switch {
			case err != nil:
				m.err = err
			case slices.Contains(conflicted, m):
				m.err = store.ErrConflict
			case committed:
				m.err = nil
			case abandoned(m):
				m.err = m.ctx.Err()
			default:
				again = append(again, m)
			}
		}
		apart = again
	}
}

// abandoned members must not commit: txn.GateDelay counts on no commit being sent after its deadline.
func abandoned(m *commitMember) bool { return m.ctx.Err() != nil }

// tryCommit commits the members that don't conflict. It commits none if one is abandoned, or if one that
// conflicts has other writes to undo. It takes one round trip if each has one write, and otherwise two.
func (e *postgresEngine) tryCommit(ctx context.Context, group []*commitMember) (conflicted []*commitMember, committed bool, err error) {
	statements, owners := lockOrder(group)
	if len(group) > 1 {
		statements, owners = slices.Insert(statements, 0, limitLockWait), slices.Insert(owners, 0, nil)
	}
	hasSeveral := func(m *commitMember) bool { return len(m.in) > 1 }
	atOnce := !slices.ContainsFunc(group, hasSeveral)
	if atOnce {
		statements = append(statements, commitTx)
	}
	err = e.transact(ctx, func() bool { return false }, func(ctx context.Context, tx postgresTx) error {
		conflicted, committed = nil, false
		if slices.ContainsFunc(group, abandoned) { // The wait for a connection may have been long.
			return nil
		}
		affected, err := tx.begin(ctx, func(row) error { return nil }, statements...)
		if err != nil {
			return err
		}
		for i, owner := range owners {
			if owner != nil && affected[i] == 0 {
				conflicted = append(conflicted, owner)
			}
		}
		if committed = atOnce; atOnce || slices.ContainsFunc(conflicted, hasSeveral) || slices.ContainsFunc(group, abandoned) {
			return nil
		}
		committed = true
		return tx.end(ctx, "COMMIT")
	})
	return conflicted, committed, err
}

// lockOrder returns a group's statements, and the member that each is for. Every
// transaction locks its rows in this order, so none can deadlock.
func lockOrder(group []*commitMember) (statements []statement, owners []*commitMember) {
	type owned struct {
		write *store.Write
		owner *commitMember
	}
	var all []owned
	for _, m := range group {
		for i := range m.in {
			all = append(all, owned{&m.in[i], m})
		}
	}
	slices.SortFunc(all, func(a, b owned) int { return a.write.Key.Compare(b.write.Key) })
	for _, one := range all {
		for _, s := range postgresStatements(*one.write) {
			statements, owners = append(statements, s), append(owners, one.owner)
		}
	}
	return statements, owners
}

// postgresStatements each affect one row, or none if the record is not as expected.
func postgresStatements(w store.Write) []statement {
	switch {
	case !w.CheckOnly:
		return []statement{statementFor(w)}
	case w.Expect != 0:
		return []statement{{lockRecord, []any{w.Key.Partition, w.Key.Sort, int64(w.Expect)}}}
	}
	// A row that is absent can't be locked. Inserting and deleting one has the
	// same effect: other inserts of this key wait for the end of the transaction.
	const placeholder = -1 // No real record has this revision.
	return []statement{
		statementFor(store.Write{Record: store.Record{Key: w.Key, Revision: placeholder}}),
		statementFor(store.Write{Record: store.Record{Key: w.Key}, Expect: placeholder, Delete: true}),
	}
}
