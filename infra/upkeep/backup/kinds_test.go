package backup_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/upkeep/backup"
	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
)

func TestARecordWithoutARestoreRuleIsMovedButNotRecovered(t *testing.T) {
	lost := startedWorld(t)
	later := kind.Item{Key: store.Key{Partition: "later#1", Sort: "a"}, Body: []byte("{}")}
	require.NoError(t, lost.DB.Insert(t.Context(), lost.DB.Keyring.Current(), []kind.Item{later}))
	archive := lost.backUpFinally()

	w := emptyWorld(t, &memstore.Store{})
	w.refuses(w.Restore(t.Context(), archive, backup.Recover), `unknown kind of record "later"`)
	require.Empty(t, w.records())
	require.NoError(t, w.Restore(t.Context(), archive, backup.Move))
	require.Contains(t, w.items(), later.Key)
}

func TestALabOnTheSameStoreStopsNoBackupAndNoKeyRotation(t *testing.T) {
	data := t.TempDir()
	w := folderWorld(t, data)
	before := ok(w.Backup(t.Context(), new(bytes.Buffer))).Records
	for _, mode := range []guard.Mode{guard.Naive, guard.Lockstep} {
		token, _, err := guard.Records{Store: w.DB.Store}.Scratch(mode, guard.Options{})
		require.NoError(t, err)
		ok(token.Refresh(t.Context()))
	}

	require.Equal(t, before, ok(w.Backup(t.Context(), new(bytes.Buffer))).Records)
	ok(w.rotator(data).Add(t.Context()))
	ok(w.rotator(data).Reseal(t.Context(), func(rotation.Progress) {}))
	require.NoError(t, w.rotator(data).Retire(t.Context(), "k1"))
}
