package password_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/fixture"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func fullBatch() (batch wire.ImportPasswordsRequest) {
	for i := range wire.MaxImportBatch {
		batch.Users = append(batch.Users, wire.ImportPasswordRequest{UserID: fmt.Sprint("user", i), Hash: sha("imported")})
	}
	return batch
}

func TestABatchReadsWhatItsUsersShareOnce(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.reset("makes the key check")
		n.store.Trips = 0
		_, err := n.ImportBatch(t.Context(), fixture.Caller, fullBatch())
		require.NoError(t, err)
		// Besides each user's partition: all the accounts, the lowest version, the targets and the commit.
		require.Equal(t, wire.MaxImportBatch+4, n.store.Trips)
	})
}

func TestABatchThatLosesARaceForOneUserImportsTheRest(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		batch := fullBatch()
		batch.Users[3].UserID = user
		n.store.BeforeCommit = func() error {
			n.reset("set meanwhile")
			return nil
		}
		answer, err := n.ImportBatch(t.Context(), fixture.Caller, batch)
		require.NoError(t, err)
		for i, result := range answer.Results {
			if i == 3 {
				require.Equal(t, problem.Exists, result.Code)
			} else {
				require.Equal(t, wire.ImportResult{Version: 1}, result)
			}
		}
		require.NoError(t, n.login("set meanwhile"))
	})
}
