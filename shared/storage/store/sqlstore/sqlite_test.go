package sqlstore

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/storetest"
)

func TestSQLiteFilesArePrivateWhateverTheFolderIsCalled(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my data? #1 100% é")
	require.NoError(t, os.Mkdir(dir, 0o755))
	require.NoError(t, sqliteAt(filepath.Join(dir, "db")).open(t).Commit(t.Context(), record("s")))
	for _, name := range []string{"db", "db-wal", "db-shm"} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestSQLiteLeavesAnotherKindOfFileAlone(t *testing.T) {
	file, text := filepath.Join(t.TempDir(), "notes.txt"), bytes.Repeat([]byte("not a database\n"), 100)
	require.NoError(t, os.WriteFile(file, text, 0o600))
	if _, err := OpenSQLite(t.Context(), file); err == nil || !strings.Contains(err.Error(), file+": ") || !strings.Contains(err.Error(), "not a database") {
		t.Errorf("got %v, want an error that names the file and the cause", err)
	}
	if after, _ := os.ReadFile(file); !bytes.Equal(after, text) {
		t.Error("the file was changed")
	}
}

func TestSQLiteWaitsForTheDisk(t *testing.T) {
	s := sqliteAt(filepath.Join(t.TempDir(), "db")).open(t)
	for pragma, want := range map[string]any{"journal_mode": "wal", "synchronous": int64(2), "secure_delete": int64(1)} {
		require.Equal(t, want, askWriter(t, s, "PRAGMA "+pragma), pragma)
	}
}

// askWriter runs a query for one value on the writer's own connection.
func askWriter(t *testing.T, s *Store, text string) (value any) {
	_, err := s.engine.(*sqliteEngine).writer.submit(t.Context(), func(conn *sqliteConn) ([]store.Write, error) {
		return nil, conn.query(statement{text: text}, func(r row) error {
			value = r.(sqliteRow)[0]
			return nil
		})
	})
	require.NoError(t, err)
	return value
}

// The test runs itself again as a writer, which prints each commit that was answered.
func TestSQLiteKeepsWhatItAnsweredWhenKilled(t *testing.T) {
	if file := os.Getenv("SQLSTORE_VICTIM"); file != "" {
		commitForever(t, sqliteAt(file).open(t))
	}
	file := filepath.Join(t.TempDir(), "db")
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "SQLSTORE_VICTIM="+file)
	output, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	const killAfter = 200
	var answered []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if answered = append(answered, lines.Text()); len(answered) == killAfter {
			require.NoError(t, victim.Process.Kill())
		}
	}
	if err := victim.Wait(); len(answered) < killAfter {
		t.Fatalf("the writer ended early: %v, %q", err, answered)
	}

	sizes := map[string]int{}
	require.NoError(t, sqliteAt(file).open(t).Scan(t.Context(), store.Key{}, func(r store.Record) error {
		sizes[r.Key.Partition]++
		return nil
	}))
	for _, partition := range answered {
		if sizes[partition] == 0 {
			t.Errorf("%s was answered and is lost", partition)
		}
	}
	for partition, size := range sizes {
		if size != 2 {
			t.Errorf("%s has %d of its 2 records", partition, size)
		}
	}
}

func commitForever(t *testing.T, s *Store) {
	failed := make(chan error)
	for writer := range 8 {
		go func() {
			for i := 0; ; i++ {
				partition := fmt.Sprintf("a#%d-%d", writer, i)
				err := s.Commit(t.Context(), storetest.Create(partition, "x", store.Schedule{}), storetest.Create(partition, "y", store.Schedule{}))
				if err != nil {
					failed <- err
				}
				fmt.Println(partition)
			}
		}()
	}
	t.Fatal(<-failed)
}

func TestSQLiteRecoversFromAFullDisk(t *testing.T) {
	s := sqliteAt(filepath.Join(t.TempDir(), "db")).open(t)
	askWriter(t, s, "PRAGMA max_page_count = 20")
	large := record("large")
	large.Data = make([]byte, store.MaxDataSize)
	if err := s.Commit(t.Context(), record("half"), large); err == nil || errors.Is(err, store.ErrConflict) || !strings.Contains(err.Error(), "full") {
		t.Errorf("got %v, want a full disk", err)
	}
	require.NoError(t, s.Commit(t.Context(), record("small")))
	holds(t, s, "small")
}

func TestSQLiteReadsSeekInsteadOfScanning(t *testing.T) {
	s := sqliteAt(filepath.Join(t.TempDir(), "db")).open(t)
	for _, text := range slices.Concat(selectMany, slices.Collect(maps.Values(indexQueries)), []string{selectSpan, selectKeys, selectAfter, selectRevision}) {
		var steps []string
		plan := statement{"EXPLAIN QUERY PLAN " + text, slices.Repeat([]any{int64(1)}, 2*keysPerSelect)}
		require.NoError(t, s.engine.query(t.Context(), plan, func(r row) error {
			steps = append(steps, "")
			return r.Scan(new(int64), new(int64), new(int64), &steps[len(steps)-1])
		}))
		steps = slices.DeleteFunc(steps, func(step string) bool {
			return slices.Contains([]string{"COMPOUND QUERY", "LEFT-MOST SUBQUERY", "UNION ALL"}, step)
		})
		scans := func(step string) bool { return !strings.HasPrefix(step, "SEARCH") || !strings.Contains(step, "pk") }
		if len(steps) != strings.Count(text, "SELECT") || slices.ContainsFunc(steps, scans) {
			t.Errorf("%s\nis planned as %q", text, steps)
		}
	}
}

func TestSQLiteClosesUnderAScanThatUsesIt(t *testing.T) {
	s, closed := sqliteAt(filepath.Join(t.TempDir(), "db")).open(t), make(chan error)
	require.NoError(t, s.Commit(t.Context(), record("s")))
	err := s.Scan(t.Context(), store.Key{}, func(store.Record) error {
		go func() { closed <- s.Close() }()
		for {
			if _, err := s.List(t.Context(), store.Span{Partition: "a#1"}); err != nil {
				return err
			}
		}
	})
	require.ErrorIs(t, err, errClosed)
	require.NoError(t, <-closed)
}
