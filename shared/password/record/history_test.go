package record

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

func TestTheHistoryShowsTheActionOfEachOfItsEntries(t *testing.T) {
	// Release 1's entries have no action, and a later release's may have one without a code.
	actions := []wire.Action{"", "reset", "change", "recover", "import", "delta", "force", "disable", "enable", "later"}
	var r Record
	var want []wire.Action
	for i := range 35 {
		action := actions[i%len(actions)]
		r.Apply(time.Time{}, "ann", r.Next(time.Time{}, "hash", Origin{Action: action}))
		stored, err := json.Marshal(r)
		require.NoError(t, err)
		r = Record{}
		require.NoError(t, json.Unmarshal(stored, &r))

		want = append([]wire.Action{action}, want[:min(len(want), 19)]...)
		var got []wire.Action
		for _, e := range r.Entries() {
			got = append(got, e.Action)
		}
		require.Equal(t, want, got)
		require.Equal(t, action, r.Origin().Action)
	}
}
