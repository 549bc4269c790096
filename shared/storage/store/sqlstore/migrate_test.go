package sqlstore

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/storage/store"
)

// Running this one twice would fail.
const laterMigration = `ALTER TABLE lockstep_records ADD COLUMN later BIGINT`

// upgrade makes this a later release, until the test ends or downgrade is called.
func upgrade(t *testing.T, later ...string) (downgrade func()) {
	released := migrations
	migrations = slices.Concat(released, later)
	downgrade = func() { migrations = released }
	t.Cleanup(downgrade)
	return downgrade
}

// startTogether opens the database on several nodes at once. Each adds a record.
func startTogether(t *testing.T, db database, names ...string) {
	var nodes sync.WaitGroup
	for _, name := range names {
		nodes.Go(func() {
			s, err := db(t.Context())
			if err == nil {
				err = errors.Join(s.Commit(t.Context(), record(name)), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
}

func TestNodesThatStartTogetherMigrateOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		db, names := create(t), strings.Split("abcdefghijkl", "")
		startTogether(t, db, names[:6]...)
		upgrade(t, laterMigration)
		startTogether(t, db, names[6:]...)
		holds(t, db.open(t), names...)
	})
}

func TestANewerSchemaIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		downgrade := upgrade(t, laterMigration)
		newer, version := db.open(t), len(migrations)
		require.NoError(t, newer.Commit(t.Context(), record("kept")))
		downgrade()
		if _, err := db(t.Context()); !errors.Is(err, ErrNewerSchema) || !strings.Contains(err.Error(), "version "+strconv.Itoa(version)) {
			t.Errorf("got %v, want a refusal that names version %d", err, version)
		}
		holds(t, newer, "kept")
	})
}

func TestAFailedMigrationLeavesTheOldSchema(t *testing.T) {
	onBoth(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		startTogether(t, db, "kept")
		downgrade := upgrade(t, `DELETE FROM lockstep_records`, `NOT SQL`)
		if _, err := db(t.Context()); err == nil {
			t.Fatal("the broken migration passed")
		}
		downgrade()
		holds(t, db.open(t), "kept")
	})
}

// A database that has run a migration never runs it again, so an edit would
// leave deployments with different schemas.
func TestReleasedMigrationsAreUnchanged(t *testing.T) {
	for i, want := range []string{"a89f0d5329c9e1a4933c6d7aaaf8241f2c754d77976b056f42ddb9e3fe949846"} {
		if got := store.Digest(strings.Fields(migrations[i])...); got != want {
			t.Errorf("migration %d has the digest %s, want %s", i+1, got, want)
		}
	}
}
