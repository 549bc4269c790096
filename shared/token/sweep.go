package token

import (
	"context"
	"log/slog"
	"time"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// sweepTimeout leaves a request the time to answer.
const sweepTimeout = 8 * time.Second

// Sweep writes into the tokens' own records what the account's state has already decided. Call
// it after a commit that ends them all, or enables the account. It is for the nodes of release 1 that serve during an
// upgrade, which don't read that state, so its failure is only logged.
func (s Service) Sweep(ctx context.Context, subject string) {
	s.sweep(ctx, func(ctx context.Context) (listing, error) { return s.list(ctx, subject) })
}

func (s Service) sweep(ctx context.Context, listAll func(context.Context) (listing, error)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sweepTimeout)
	defer cancel()
	l, err := listAll(ctx)
	if err == nil {
		err = s.updateAll(ctx, l, func(tx *txn.Tx, key store.Key, r record) {
			if r.obey(key, l.account, tx.Now()) { // The state may be old by now, but what is dead stays dead.
				tx.Put(key, r, r.schedule())
			}
		})
	}
	// A node of release 1 issues tokens for a disabled account too, so only the sweep of its enable counts.
	if err == nil && l.account.SweptEpoch < l.account.Epoch && !l.account.Disabled() {
		err = s.DB.Update(ctx, func(tx *txn.Tx) error {
			_, err := accountstate.Edit(tx, l.subject, func(s *accountstate.State) { s.SweptEpoch = max(s.SweptEpoch, l.account.Epoch) })
			return err
		})
	}
	if err != nil {
		slog.WarnContext(ctx, "some revoked tokens were not marked in their own records; only a node of release 1 would accept them", "error", err)
	}
}

// Erase deletes the tokens that were issued before an epoch.
func (s Service) Erase(ctx context.Context, subject string, epoch int64) error {
	l, err := s.list(ctx, subject)
	if err != nil {
		return err
	}
	return s.updateAll(ctx, l, func(tx *txn.Tx, key store.Key, r record) {
		if r.Ties.Epoch < epoch {
			tx.Delete(key)
		}
	})
}

// listing is all of a subject's tokens, as one transaction has read them.
type listing struct {
	tx      *txn.Tx
	subject string
	keys    []store.Key
	account accountstate.State
}

func list(tx *txn.Tx, subject string) (l listing, err error) {
	l.tx, l.subject = tx, subject
	if l.account, err = accountstate.Get(tx, subject); err == nil {
		l.keys, err = tx.List(partition(subject))
	}
	return l, err
}

func (s Service) list(ctx context.Context, subject string) (listing, error) {
	return txn.Run(ctx, s.DB, func(tx *txn.Tx) (listing, error) { return list(tx, subject) })
}

// updateAll calls update for each listed token, in as many commits as that takes.
func (s Service) updateAll(ctx context.Context, l listing, update func(*txn.Tx, store.Key, record)) error {
	return s.DB.UpdateInBatches(ctx, l.tx, l.keys, func(tx *txn.Tx, batch []store.Key) error {
		for _, key := range batch {
			r, found, err := read(tx, key, l.account)
			if err != nil {
				return err
			}
			if found {
				update(tx, key, r)
			}
		}
		return nil
	})
}
