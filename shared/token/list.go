package token

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const (
	pageSize = 200
	// maxPageReads bounds the work for one page when few of the records are live.
	maxPageReads = 10
)

// List returns a page of a subject's live tokens.
func (s Service) List(ctx context.Context, caller apikey.Caller, request wire.ListTokensRequest) (wire.TokenList, error) {
	if err := field.Check(&request); err != nil {
		return wire.TokenList{}, err
	}
	return idempotency.Run(ctx, s.DB, caller.Idempotency, idempotency.Request{Fields: request}, func(tx *txn.Tx) (wire.TokenList, error) {
		page := wire.TokenList{Cursor: field.Or(request.Cursor, "")}
		account, err := accountstate.Get(tx, request.Subject)
		if err != nil {
			return page, err
		}
		for range maxPageReads {
			keys, err := tx.Page(store.Span{Partition: partition(request.Subject), After: page.Cursor, Limit: pageSize})
			if err != nil {
				return page, err
			}
			for _, key := range keys {
				if len(page.Tokens) == pageSize {
					return page, nil
				}
				t, err := loadUnder(tx, key, account)
				if err != nil {
					return page, err
				}
				page.Cursor = key.Sort
				if t.hasLiveValue(tx.Now()) {
					page.Tokens = append(page.Tokens, t.view())
				}
			}
			if len(keys) < pageSize {
				page.Cursor = ""
				break
			}
		}
		return page, nil
	})
}

func (r *record) view() wire.LiveToken {
	return wire.LiveToken{
		Purpose: r.Purpose, Kind: r.Options.Kind, Label: r.Options.Label, Version: r.Version, CreatedAt: r.RefreshedAt, ExpiresAt: r.liveUntil(),
	}
}

// Locks returns the running locks of a subject's tokens, and reports whether it has any token, live or not.
func Locks(tx *txn.Tx, subject string) (locks []wire.Lock, held bool, err error) {
	all, err := loadAll(tx, subject)
	for _, t := range all {
		locks = append(locks, t.Lockout.Running(wire.TokenLock, t.Purpose, tx.Now())...)
	}
	return locks, len(all) > 0, err
}

func loadAll(tx *txn.Tx, subject string) ([]*loaded, error) {
	l, err := list(tx, subject)
	if err != nil {
		return nil, err
	}
	var all []*loaded
	for _, key := range l.keys {
		t, err := loadUnder(tx, key, l.account)
		if err != nil {
			return nil, err
		}
		if t.found {
			all = append(all, t)
		}
	}
	return all, nil
}
