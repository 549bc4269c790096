package server

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

func start(t *testing.T, config Config) *Node {
	t.Helper()
	node, err := Start(t.Context(), config, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Stop()) })
	return node
}

func TestDefaultsAreThoseOfTheFlags(t *testing.T) {
	var flags Config
	require.NoError(t, kong.ApplyDefaults(&flags))
	want := Defaults(".lockstep")
	want.Listen = "127.0.0.1:8080"
	if diff := cmp.Diff(want, flags); diff != "" {
		t.Errorf("(-Defaults +flags)\n%s", diff)
	}
}

func TestANodeGivesBackItsFolderWhenItStopsOrFailsToStart(t *testing.T) {
	config := Defaults(t.TempDir())
	require.NoError(t, os.WriteFile(config.AdminKeyFile(), []byte("short"), 0o600))
	if _, err := Start(t.Context(), config, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "admin.key") {
		t.Fatalf("a short admin key gave %v", err)
	}

	key := strings.Repeat("k", 32)
	require.NoError(t, os.WriteFile(config.AdminKeyFile(), []byte(key+"\r\n"), 0o600))
	for version := range int64(2) {
		node := start(t, config)
		api, err := client.New(node.URL, key)
		require.NoError(t, err)
		_, err = api.RefreshToken(t.Context(), client.RefreshRequest{Subject: "alice", IfVersion: &version})
		require.NoError(t, err)
		require.NoError(t, node.Stop())
	}
}

func TestANodePurgesWhatHasExpired(t *testing.T) {
	config := Defaults(t.TempDir())
	state, err := config.OpenOrCreate(t.Context())
	require.NoError(t, err)
	defer state.Close()
	expired, live := store.Key{Partition: "idem#expired", Sort: "a"}, store.Key{Partition: "idem#live", Sort: "a"}
	require.NoError(t, state.DB.Update(t.Context(), func(tx *txn.Tx) error {
		tx.Put(expired, struct{}{}, store.Schedule{PurgeAt: tx.Now().Add(-time.Minute)})
		tx.Put(live, struct{}{}, store.Schedule{PurgeAt: tx.Now().Add(time.Hour)})
		return nil
	}))

	start(t, config)
	for deadline := time.Now().Add(time.Minute); !errors.Is(err, store.ErrNotFound); time.Sleep(10 * time.Millisecond) {
		if _, err = state.Store.Get(t.Context(), expired); time.Now().After(deadline) {
			t.Fatalf("the expired record is still there (%v)", err)
		}
	}
	_, err = state.Store.Get(t.Context(), live)
	require.NoError(t, err)
}
