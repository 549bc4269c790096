package account_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
)

func (w world) list(state wire.AccountState, limit int) (ids []string, unnamed int) {
	w.Helper()
	for filter := (wire.AccountFilter{State: state, Limit: &limit}); ; {
		page, err := w.accounts.List(w.Context(), filter)
		require.NoError(w, err)
		require.LessOrEqual(w, len(page.Accounts), limit)
		for _, a := range page.Accounts {
			ids = append(ids, a.UserID)
		}
		if unnamed, filter.Cursor = unnamed+page.Unnamed, page.Cursor; page.Cursor == "" {
			return ids, unnamed
		}
	}
}

func (w world) importUsers(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
		try(w, w.accounts.Passwords.Import, wire.ImportPasswordRequest{UserID: ids[i], Hash: aHash(1)}, "")
	}
	return ids
}

func TestTheListFollowsEachAccountsState(t *testing.T) {
	w := setUp(t)
	w.addTarget("app")
	ids := w.importUsers("user ", 40)
	for _, id := range append([]string{"no password"}, ids[:4]...) {
		try(w, w.accounts.Disable, wire.DisableRequest{UserID: id}, "")
	}
	try(w, w.accounts.Erase, wire.DisableRequest{UserID: ids[0]}, "")
	try(w, w.accounts.Enable, wire.DisableRequest{UserID: ids[3]}, "")
	try(w, w.accounts.Passwords.Delete, wire.UserRequest{UserID: ids[39]}, "")
	for state, want := range map[wire.AccountState][]string{"": ids[:39], "erasing": ids[:1], "disabled": ids[1:3], "active": ids[3:39]} {
		for _, limit := range []int{1, 7, 200} {
			got, _ := w.list(state, limit)
			require.ElementsMatch(t, want, got, "%s by %d", state, limit)
		}
	}
}

func TestAPageOfAccountsCostsTheSameInALargeStore(t *testing.T) {
	w := setUp(t)
	w.importUsers("user ", 2000)
	try(w, w.accounts.Disable, wire.DisableRequest{UserID: "user 0"}, "")
	for _, state := range []wire.AccountState{"", wire.AccountDisabled} {
		w.Store.Trips = 0
		page, err := w.accounts.List(t.Context(), wire.AccountFilter{State: state, Limit: new(10)})
		require.NoError(t, err)
		require.NotEmpty(t, page.Accounts)
		require.LessOrEqual(t, w.Store.Trips, 16+10+1) // Each shard, each account, and the targets.
	}
}

// asRelease1 removes what release 1 would not have written for these users.
func (w world) asRelease1(ids ...string) {
	digests := map[string]bool{}
	for _, id := range ids {
		digests[store.Digest(id)] = true
	}
	require.NoError(w, w.Store.Scan(w.Context(), store.Key{}, func(r store.Record) error {
		if digest, isState := strings.CutPrefix(r.Key.Partition, "acct#"); isState && digests[digest] || digests[r.Key.Sort] {
			return w.Store.Commit(w.Context(), store.Write{Record: store.Record{Key: r.Key}, Expect: r.Revision, Delete: true})
		}
		return nil
	}))
}

func TestTheBackfillDoesNotBringAnErasedIDBack(t *testing.T) {
	w := setUp(t)
	w.reset()
	w.asRelease1(ann)
	w.Overtake(func() { try(w, w.accounts.Erase, annsAccount, "") })
	require.NoError(t, w.accounts.BackfillFor(t.Context(), w.Store, time.Hour))
	require.Empty(t, w.kindsHolding(ann))
}

func TestTheBackfillListsTheUsersOfRelease1(t *testing.T) {
	w := setUp(t)
	backfill := func() { require.NoError(t, w.accounts.BackfillFor(t.Context(), w.Store, time.Hour)) }
	expect := func(named []string, unnamed int) {
		t.Helper()
		ids, others := w.list("", 200)
		require.ElementsMatch(t, named, ids)
		require.Equal(t, unnamed, others)
	}
	w.reset()
	imported := w.importUsers("user ", 600)
	w.asRelease1(append(imported, ann)...)
	expect(nil, 0)
	backfill()
	expect([]string{ann}, 600)

	// A repeated import names a user. An erase needs no name.
	try(w, w.accounts.Passwords.Verify, annsLogin, "")
	try(w, w.accounts.Passwords.Import, wire.ImportPasswordRequest{UserID: imported[0], Hash: aHash(1)}, problem.Exists)
	try(w, w.accounts.Erase, wire.DisableRequest{UserID: imported[1]}, "")
	expect([]string{ann, imported[0]}, 598)

	// A node of release 1 goes on making users for a while.
	w.asRelease1(w.importUsers("late ", 1)...)
	backfill()
	expect([]string{ann, imported[0]}, 598)
	for range 2 {
		w.Wait(24 * time.Hour)
		backfill()
		expect([]string{ann, imported[0]}, 599)
	}
	w.Wait(24 * time.Hour)
	require.NoError(t, w.accounts.BackfillFor(t.Context(), nil, time.Hour), "a finished backfill needs no scanner")
}
