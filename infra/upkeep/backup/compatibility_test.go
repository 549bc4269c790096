package backup_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/infra/upkeep/backup"
	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/storage/kind"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
)

// Each folder of testdata is what one version of the formats stored: a data folder, its final
// backup, what its callers held, and from version 2 a terminal's folder. Their keys protect nothing.
// One that has been released is never written again; a new format gets a new folder.
var versions = []string{"v1", "v2"}

const (
	fixtureData       = "data"
	fixtureTerminal   = "terminal"
	fixtureBackup     = "final.backup"
	fixturePopulation = "population.json"
)

func TestWhatEachVersionStoredStillOpens(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			fixture := filepath.Join("testdata", version)
			var p population
			ok(0, json.Unmarshal(ok(os.ReadFile(filepath.Join(fixture, fixturePopulation))), &p))
			data := copyOf(t, fixture, fixtureData)
			w := folderWorld(t, data)

			archive := ok(backup.Check(bytes.NewReader(ok(os.ReadFile(filepath.Join(fixture, fixtureBackup)))), w.DB.Keyring))
			moved := emptyWorld(t, &memstore.Store{})
			require.NoError(w, moved.Restore(t.Context(), archive, backup.Move))
			if diff := cmp.Diff(w.portableItems(), moved.items()); diff != "" {
				t.Errorf("the records (-database +backup):\n%s", diff)
			}

			recovered := w.recovered(archive)
			recovered.checkAccounts(p)
			if version != "v1" {
				w.checkJobs()
				recovered.checkAccounts2(p.Version2)
			}
			adminKey := strings.TrimSpace(string(ok(os.ReadFile(filepath.Join(data, "admin.key")))))
			for _, opened := range []*world{w, moved} {
				opened.want("the admin key", "ok", outcomeOf(apikey.NewChecker(opened.DB).Check(t.Context(), adminKey)))
				opened.checkIntact(p)
				if version != "v1" {
					opened.checkIntact2(p.Version2, folderWorld(t, copyOf(t, fixture, fixtureTerminal)))
				}
			}
			ok(w.rotator(data).Add(t.Context()))
			ok(w.rotator(data).Reseal(t.Context(), func(rotation.Progress) {}))
		})
	}
}

func TestVersion1sFixtureHasEachOfItsKinds(t *testing.T) {
	want := []string{
		"auth#* authenticators", "guess#* lockout", "idem#* answer", "key#* key", "key#bootstrap done", "key#names admin", "key#names shop", "lease#* lease",
		"meta#keycheck keycheck", "meta#reseal job", "msg#* receipt", "pwd#* delta", "pwd#* record", "source#all till", "target#all list", "task#* task", "tok#* *",
	}
	require.Equal(t, want, layoutOf(t, copyOf(t, "testdata/v1", fixtureData)).Keys)
}

// copyOf copies a fixture's folder, because opening a database writes to it.
func copyOf(t *testing.T, fixture, folder string) string {
	data := t.TempDir()
	ok(0, os.CopyFS(data, os.DirFS(filepath.Join(fixture, folder))))
	return data
}

// portableItems are the records that a backup must have, opened.
func (w *world) portableItems() map[store.Key]kind.Item {
	items := map[store.Key]kind.Item{}
	for _, record := range w.records() {
		if !kind.IsLocal(record.Key) {
			items[record.Key] = ok(w.DB.Open(record))
		}
	}
	return items
}

// folderWorld opens a data folder as `lockstep serve` does.
func folderWorld(t *testing.T, data string) *world {
	state := ok(server.Location{Data: data}.OpenOrCreate(t.Context()))
	t.Cleanup(func() { _ = state.Close() })
	return newWorld(t, state.Store, state.DB.Keyring)
}

func (w *world) rotator(data string) rotation.Rotator {
	return rotation.Rotator{DB: w.DB, Scanner: w.Scanner, Keeper: server.Location{Data: data}.KeyringFile(), AwaitGate: w.AwaitGate}
}
