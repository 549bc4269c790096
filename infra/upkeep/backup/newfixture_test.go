package backup_test

import (
	"bytes"
	"database/sql"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/upkeep/rotation"
	"github.com/lockstep/lockstep/shared/storage/kind"
)

var rewrite = flag.Bool("write-fixture", false, "write today's formats to the last of the versions in testdata")

const howToMend = "add it to populate2, and run: go test ./infra/upkeep/backup -run LastFixture -write-fixture. If the last version has been released, first add one to versions"

func TestTheLastFixtureHasAllThatIsStoredToday(t *testing.T) {
	last, today := filepath.Join("testdata", versions[len(versions)-1]), t.TempDir()
	if !t.Run("write", func(t *testing.T) { writeFixture(t, today) }) { // Its end closes the databases, which leaves one file of each.
		return
	}
	if *rewrite {
		require.NoError(t, os.RemoveAll(last))
		require.NoError(t, os.CopyFS(last, os.DirFS(today)))
	}
	var stored []string
	for _, folder := range []string{fixtureData, fixtureTerminal} {
		fixture := layoutOf(t, copyOf(t, last, folder))
		assert.Equal(t, layoutOf(t, copyOf(t, today, folder)), fixture, "%s has changed; %s", folder, howToMend)
		stored = append(stored, fixture.Keys...)
	}
	for _, k := range kind.All() {
		has := slices.ContainsFunc(stored, func(key string) bool { return strings.HasPrefix(key, k.Partition("")) })
		assert.True(t, has || k.Partition("") == testRecords.Partition(""), "the fixture has no %s record; %s", k.Partition(""), howToMend)
	}
}

func writeFixture(t *testing.T, folder string) {
	data := filepath.Join(folder, fixtureData)
	w := folderWorld(t, data)
	p := w.populate()
	p.Version2 = w.populate2(folderWorld(t, filepath.Join(folder, fixtureTerminal)))
	ok(w.rotator(data).Add(t.Context()))
	ok(w.rotator(data).Reseal(t.Context(), func(rotation.Progress) {}))
	var file bytes.Buffer
	ok(w.FinalBackup(t.Context(), &file))
	require.NoError(w, w.Unfreeze(t.Context()))
	require.NoError(w, os.WriteFile(filepath.Join(folder, fixtureBackup), file.Bytes(), 0o600))
	held := ok(json.Marshal(p, jsontext.WithIndent("  "), json.Deterministic(true)))
	require.NoError(w, os.WriteFile(filepath.Join(folder, fixturePopulation), append(held, '\n'), 0o600))
}

// layout is what two data folders of one version have in common.
type layout struct {
	Files, Keys []string
	// Schema is the statements that make the database.
	Schema string
}

// varying matches the parts of a key that are an ID, a digest or a shard.
var varying = regexp.MustCompile(`[0-9A-Za-z]{16,}|\b[0-9a-f]\b`)

func layoutOf(t *testing.T, data string) (l layout) {
	for _, file := range ok(os.ReadDir(data)) {
		l.Files = append(l.Files, file.Name())
	}
	db := ok(sql.Open("sqlite", filepath.Join(data, "lockstep.db")))
	ok(0, db.QueryRowContext(t.Context(), "SELECT group_concat(sql, ';' ORDER BY name) FROM sqlite_schema").Scan(&l.Schema))
	require.NoError(t, db.Close())

	keys := map[string]bool{}
	for _, record := range folderWorld(t, data).records() {
		keys[varying.ReplaceAllString(record.Key.Partition+" "+record.Key.Sort, "*")] = true
	}
	l.Keys = slices.Sorted(maps.Keys(keys))
	return l
}
