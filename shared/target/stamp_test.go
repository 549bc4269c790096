package target_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/txn"
	"github.com/lockstep/lockstep/shared/target"
)

// mirrored is a store, and another process's mirror of its targets.
type mirrored struct {
	fixture.World
	target.Registry
	mirror target.Mirror
}

func newMirrored(t *testing.T) *mirrored {
	w := fixture.NewWorld(t)
	return &mirrored{World: w, Registry: target.Registry{DB: w.DB}}
}

func (m *mirrored) put(name, secret string) {
	m.Helper()
	_, err := m.Put(m.Ctx, name, wire.TargetRequest{Secret: &secret, TargetSettings: wire.TargetSettings{Type: wire.TargetWebhook, URL: "http://127.0.0.1:1"}})
	require.NoError(m, err)
}

// clearAsRelease1 deletes every target, and knows of no stamps.
func (m *mirrored) clearAsRelease1() {
	require.NoError(m, m.World.DB.Update(m.Ctx, func(tx *txn.Tx) error {
		tx.Put(store.Key{Partition: "target#all", Sort: "list"}, target.Configs{}, store.Schedule{})
		return nil
	}))
}

func (m *mirrored) load(userID string) target.Configs {
	m.Helper()
	configs, err := txn.Run(m.Ctx, m.World.DB, func(tx *txn.Tx) (target.Configs, error) { return m.mirror.Load(tx, userID) })
	require.NoError(m, err)
	return configs
}

func TestAMirrorHasEachAcknowledgedChangeAtOnce(t *testing.T) {
	for name, stamped := range map[string]bool{"with stamps": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			m := newMirrored(t)
			if stamped {
				require.NoError(t, m.Stamp(m.Ctx))
			}
			for i := range 100 { // Enough users to meet every stamp.
				user := string(rune('0' + i))
				require.Empty(t, m.load(user))
				for range 2 {
					secret := signing.NewSecret()
					m.put("app", secret)
					require.Equal(t, secret, m.load(user)[0].Secret)
				}
				require.NoError(t, m.Delete(m.Ctx, "app"))
			}
		})
	}
}

func TestAMirrorHasAChangeByRelease1AtOnceUnlessTheStoreIsStamped(t *testing.T) {
	m := newMirrored(t)
	m.put("app", signing.NewSecret())
	require.Len(t, m.load("ann"), 1)
	m.clearAsRelease1()
	require.Empty(t, m.load("ann"))

	require.NoError(t, m.Stamp(m.Ctx))
	m.put("app", signing.NewSecret())
	require.Len(t, m.load("ann"), 1)
	m.clearAsRelease1()
	*m.Now = m.Now.Add(time.Second)
	require.Empty(t, m.load("ann"))
	require.Empty(t, m.load("ann"))

	require.NoError(t, m.Stamp(m.Ctx))
	m.Store.Trips = 0
	require.Empty(t, m.load("ann"))
	require.Equal(t, 1, m.Store.Trips, "the stamps were not mended")
}

func TestStampingBesideAChangeLeavesNoOldStamp(t *testing.T) {
	for name, race := range map[string]func(m *mirrored){
		"the stamps come first": func(m *mirrored) {
			m.Store.BeforeCommit = func() error { return m.Stamp(m.Ctx) }
			m.put("app", signing.NewSecret())
		},
		"the change comes first": func(m *mirrored) {
			m.Store.BeforeCommit = func() error { m.put("app", signing.NewSecret()); return nil }
			require.NoError(m, m.Stamp(m.Ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirrored(t)
			require.Empty(t, m.load("ann"))
			race(m)
			require.Len(t, m.load("ann"), 1)
		})
	}
}
