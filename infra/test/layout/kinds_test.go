package layout

import (
	"io/fs"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/lockstep/lockstep/infra/lab" // With the server below it, this links every kind.
	"github.com/lockstep/lockstep/shared/storage/kind"
)

func TestTheStoragePageListsEachKindOfRecord(t *testing.T) {
	page, err := fs.ReadFile(repository, "docs/storage.md")
	require.NoError(t, err)
	declared, documented := map[string]kind.EraseRule{}, map[string]kind.EraseRule{}
	for _, k := range kind.All() {
		declared[k.Partition("")] = k.Erase()
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+#).*\\| ([^|]+) \\|$").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = kind.EraseRule(row[2])
		require.Equal(t, declared[row[1]], documented[row[1]], row[0])
	}
	require.Equal(t, declared, documented)
}
