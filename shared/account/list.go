package account

import (
	"context"

	"github.com/lockstep/lockstep/shared/access/accountstate"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/password/record"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

const defaultPageSize = 50

// List returns a page of the accounts that have a password and match a filter. It looks at no
// more accounts than a page can hold, so a page may be short.
func (s Service) List(ctx context.Context, filter wire.AccountFilter) (wire.AccountList, error) {
	if err := field.Check(&filter); err != nil {
		return wire.AccountList{}, err
	}
	from, limit := accountstate.WithPassword, field.Or(filter.Limit, defaultPageSize)
	if filter.State == wire.AccountDisabled || filter.State == wire.AccountErasing {
		from = accountstate.DisabledWithPassword
	}
	return txn.Run(ctx, s.DB, func(tx *txn.Tx) (list wire.AccountList, err error) {
		entries, err := from.Page(tx, filter.Cursor, limit+1)
		if err != nil {
			return list, err
		}
		if len(entries) > limit {
			entries, list.Cursor = entries[:limit], entries[limit-1].Digest
		}
		for _, entry := range entries {
			if err := addEntry(tx, &list, entry, filter); err != nil {
				return list, err
			}
		}
		return list, nil
	})
}

// addEntry goes by the user's own records, since a node of release 1 changes them without the list.
func addEntry(tx *txn.Tx, list *wire.AccountList, entry accountstate.Entry, filter wire.AccountFilter) error {
	if entry.ID == "" {
		id, exists, err := record.Peek(tx, entry.Digest)
		if err != nil || !exists {
			return err
		}
		entry.ID = id
	}
	if entry.ID == "" {
		list.Unnamed++
		return nil
	}
	account, _, err := describe(tx, entry.ID)
	if account.PasswordVersion != 0 && (filter.State == "" || filter.State == account.State) {
		list.Accounts = append(list.Accounts, account)
	}
	return err
}
