package record

import (
	"testing"
	"time"
)

func TestVersionAfterRestore(t *testing.T) {
	takenAt := versionEpoch.Add(1_000_000 * time.Second)
	for name, c := range map[string]struct {
		highest int64
		age     time.Duration
		want    int64
	}{
		"a count of changes":            {3, time.Minute, 1_000_070},
		"just restored":                 {1_000_010, 0, 1_000_020},
		"restored, and overtaken since": {1_000_010, time.Minute, 1_000_070},
		"from a clock that is ahead":    {1_005_000, time.Minute, 1_005_070},
	} {
		if got := versionAfterRestore(c.highest, takenAt, takenAt.Add(c.age)); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
