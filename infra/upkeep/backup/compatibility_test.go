package backup_test

import (
	"bytes"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/infra/upkeep/backup"
	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
)

// Each folder of testdata is what one version of the formats stored: a data
// folder, its final backup, and what its callers held. They are never written
// again; a new format gets a new folder. Their keys protect nothing.
var newFixture = flag.String("new-fixture", "", "write today's formats to this new folder of testdata")

const (
	fixtureData       = "data"
	fixtureBackup     = "final.backup"
	fixturePopulation = "population.json"
)

// storedKinds are the kinds of record in version 1, but for the lab's scratch.
var storedKinds = []string{
	"auth", "guess", "idem", "key", "key#bootstrap", "key#names", "lease", "meta#keycheck", "meta#reseal",
	"msg", "pwd delta", "pwd record", "source#all", "target#all", "task", "tok",
}

func TestWhatEachVersionStoredStillOpens(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", *newFixture))
	}
	for _, version := range []string{"v1"} {
		t.Run(version, func(t *testing.T) {
			fixture := os.DirFS(filepath.Join("testdata", version))
			var p population
			data := t.TempDir() // Opening a database writes to its folder.
			ok(0, os.CopyFS(data, ok(fs.Sub(fixture, fixtureData))))
			ok(0, json.Unmarshal(ok(fs.ReadFile(fixture, fixturePopulation)), &p))
			w := folderWorld(t, data)
			if diff := cmp.Diff(storedKinds, w.kinds()); diff != "" {
				t.Errorf("the kinds of record (-want +got):\n%s", diff)
			}

			archive := ok(backup.Check(bytes.NewReader(ok(fs.ReadFile(fixture, fixtureBackup))), w.DB.Keyring))
			moved := emptyWorld(t, &memstore.Store{})
			require.NoError(w, moved.Restore(t.Context(), archive, backup.Move))
			stored := w.items()
			delete(stored, rotation.JobKey)
			if diff := cmp.Diff(stored, moved.items()); diff != "" {
				t.Errorf("the records (-database +backup):\n%s", diff)
			}

			adminKey := strings.TrimSpace(string(ok(os.ReadFile(filepath.Join(data, "admin.key")))))
			for _, opened := range []*world{w, moved} {
				opened.want("the admin key", "ok", outcomeOf(apikey.NewChecker(opened.DB).Check(t.Context(), adminKey)))
				opened.checkIntact(p)
			}
			w.recovered(archive).checkAccounts(p)
			ok(w.rotator(data).Add(t.Context()))
			ok(w.rotator(data).Reseal(t.Context(), func(rotation.Progress) {}))
		})
	}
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

// kinds names the records by the parts of their keys that are not IDs or digests.
func (w *world) kinds() []string {
	found := map[string]bool{}
	for _, record := range w.records() {
		switch kind, rest, _ := strings.Cut(record.Key.Partition, "#"); {
		case kind == "pwd":
			found[kind+" "+record.Key.Sort] = true
		case len(rest) < 16:
			found[record.Key.Partition] = true
		default:
			found[kind] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func writeFixture(t *testing.T, folder string) {
	ok(0, os.Mkdir(folder, 0o755))
	t.Run("write", func(t *testing.T) { // Its end closes the database, which leaves one file.
		data := filepath.Join(folder, fixtureData)
		w := folderWorld(t, data)
		p := w.populate()
		ok(w.rotator(data).Add(t.Context()))
		ok(w.rotator(data).Reseal(t.Context(), func(rotation.Progress) {}))
		var file bytes.Buffer
		ok(w.FinalBackup(t.Context(), &file))
		require.NoError(w, w.Unfreeze(t.Context()))
		require.NoError(w, os.WriteFile(filepath.Join(folder, fixtureBackup), file.Bytes(), 0o600))
		require.NoError(w, os.WriteFile(filepath.Join(folder, fixturePopulation), append(ok(json.Marshal(p, jsontext.WithIndent("  "))), '\n'), 0o600))
	})
}
