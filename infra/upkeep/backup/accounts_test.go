package backup_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/infra/upkeep/backup"
	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/access/accountstate"
	accounts "github.com/lockstep/lockstep/shared/account"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
)

func (w *world) accounts() accounts.Service {
	return accounts.Service{DB: w.DB, Passwords: w.passwords}
}

func TestAccountsKeepTheirStateThroughARotationARestoreAndAMove(t *testing.T) {
	data := t.TempDir()
	w, ctx := folderWorld(t, data), t.Context()
	w.addTarget("db")
	for _, user := range []string{"active", "disabled", "erased"} {
		w.reset(user, "a good password")
	}
	w.reset("erasing", "a good password", "db")
	ok(w.accounts().Disable(ctx, fixture.Caller, wire.DisableRequest{UserID: "disabled"}))
	ok(w.accounts().Erase(ctx, fixture.Caller, wire.DisableRequest{UserID: "erased"}))
	w.deliver(ok(w.accounts().Erase(ctx, fixture.Caller, wire.DisableRequest{UserID: "erasing"})).Task.TaskID, &account{})

	ok(w.rotator(data).Add(ctx))
	ok(w.rotator(data).Reseal(ctx, func(rotation.Progress) {}))
	require.NoError(t, w.rotator(data).Retire(ctx, "k1"))
	w = folderWorld(t, data)
	recovered, moved := w.recovered(w.backUp()), emptyWorld(t, &memstore.Store{})
	// A deployment that has been started has begun its backfill, and still counts as empty.
	require.NoError(t, moved.DB.CheckKeyring(ctx))
	ok(moved.accounts().Backfill(ctx, moved.Scanner))
	require.NoError(t, moved.Restore(ctx, w.backUpFinally(), backup.Move))

	for _, w := range []*world{recovered, moved} {
		states := func() map[string]wire.AccountState {
			found := map[string]wire.AccountState{}
			for _, a := range ok(w.accounts().List(ctx, wire.AccountFilter{})).Accounts {
				found[a.UserID] = a.State
			}
			return found
		}
		require.Equal(t, map[string]wire.AccountState{"active": "active", "disabled": "disabled", "erasing": "erasing"}, states())
		w.want("a refresh", "disabled", outcomeOf(w.tokens.Refresh(ctx, fixture.Caller, wire.RefreshRequest{Subject: "disabled"})))
		w.want("an import", "invalid_state", outcomeOf(w.passwords.Import(ctx, fixture.Caller, wire.ImportPasswordRequest{UserID: "erased", Hash: "{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="})))
		w.now = w.now.Add(time.Second)
		require.NoError(t, w.accounts().Sweep(ctx))
		require.NotContains(t, states(), "erasing")
	}
}

// A backup of DynamoDB is no snapshot, so it can hold a token that is newer than its account's state.
func TestATokenThatIsAheadOfItsAccountCanBeRefreshedAndEnded(t *testing.T) {
	w, ctx := startedWorld(t), t.Context()
	session := wire.RefreshRequest{Subject: "ann", Kind: new(wire.KindRotating)}
	ok(w.tokens.Refresh(ctx, fixture.Caller, session))
	ok(w.tokens.Revoke(ctx, fixture.Caller, wire.RevokeRequest{Subject: "ann", All: true}))
	ok(w.tokens.Refresh(ctx, fixture.Caller, session))
	state := ok(w.DB.Store.Get(ctx, accountstate.Key("ann")))
	require.NoError(t, w.DB.Store.Commit(ctx, store.Write{Record: state, Expect: state.Revision, Delete: true}))

	w = w.recovered(w.backUp())
	value := ok(w.tokens.Refresh(ctx, fixture.Caller, session)).Value
	ok(w.tokens.Revoke(ctx, fixture.Caller, wire.RevokeRequest{Subject: "ann", All: true}))
	w.want("a verify", "revoked", w.verifyToken("ann", value))
}
