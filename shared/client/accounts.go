package client

import (
	"context"
	"iter"

	"github.com/lockstep/lockstep/shared/contract/route"
)

// AccountStatus returns an account's state, locks and targets, or [NotFound] if nothing is held.
func (c *Client) AccountStatus(ctx context.Context, userID string) (AccountStatus, error) {
	return do(ctx, c, route.AccountStatus, UserRequest{UserID: userID})
}

// DisableAccount stops all of an account's credentials. Its task carries that to the targets.
func (c *Client) DisableAccount(ctx context.Context, request DisableRequest) (AccountChanged, error) {
	return do(ctx, c, route.DisableAccount, request)
}

// EnableAccount lets the authenticators work again. The tokens stay dead, and the password needs a reset.
func (c *Client) EnableAccount(ctx context.Context, request DisableRequest) (AccountChanged, error) {
	return do(ctx, c, route.EnableAccount, request)
}

// EraseAccount disables an account, and removes all that it holds once its task is COMMITTED. The
// task goes too, so [NotFound] from a wait for it means that the erase is done.
func (c *Client) EraseAccount(ctx context.Context, request DisableRequest) (AccountChanged, error) {
	return do(ctx, c, route.EraseAccount, request)
}

// ListAccounts returns a page of the accounts that have a password.
func (c *Client) ListAccounts(ctx context.Context, filter AccountFilter) (AccountList, error) {
	return do(ctx, c, route.ListAccounts, filter)
}

// Accounts yields every account that matches, in pages of filter.Limit. An error ends it.
func (c *Client) Accounts(ctx context.Context, filter AccountFilter) iter.Seq2[Account, error] {
	return pages(filter.Cursor, func(cursor string) ([]Account, string, error) {
		filter := filter
		filter.Cursor = cursor
		page, err := c.ListAccounts(ctx, filter)
		return page.Accounts, page.Cursor, err
	})
}

// Unlock lifts a lock and clears its count of wrong guesses.
func (c *Client) Unlock(ctx context.Context, request UnlockRequest) error {
	return errorOnly(c.LiftLock(ctx, request))
}

// LiftLock is [Client.Unlock], and also says whether there was a lock or a count.
func (c *Client) LiftLock(ctx context.Context, request UnlockRequest) (Unlocked, error) {
	return do(ctx, c, route.Unlock, request)
}
