package stack

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/awslocal"
	"github.com/lockstep/lockstep/infra/test/testenv"
)

// release1 returns the folder of release 1's functions, and its template.
func release1(t *testing.T) (functions string, template *awslocal.Template) {
	t.Helper()
	testenv.Require(t, "release 1's functions")
	functions = filepath.Join(testenv.Tools(t), "release1-functions")
	template, err := awslocal.ReadTemplate(filepath.Join(functions, "template.yaml"))
	require.NoError(t, err, "`make test-all` runs the scripts in infra/test/testenv/install")
	return functions, template
}

// CloudFormation makes an empty table if the logical ID, the name or the keys change, and a new secret
// if its recipe does. No emulator shows that, so this allows no change at all to what holds state.
func TestAnUpdateFromRelease1ReplacesNothingThatHoldsState(t *testing.T) {
	_, old := release1(t)
	current := readTemplate(t)
	for _, id := range []string{"Table", "Keyring", "AdminKey", "SyncQueue", "DeadLetterQueue"} {
		var before, after any
		require.NoError(t, old.Decode(&before, "Resources", id))
		require.NoError(t, current.Decode(&after, "Resources", id))
		assert.Equal(t, before, after, id)
	}
}

func TestTheParametersOfRelease1StillDeploy(t *testing.T) {
	_, old := release1(t)
	var before, after map[string]struct{ Type, Default any }
	require.NoError(t, old.Decode(&before, "Parameters"))
	require.NoError(t, readTemplate(t).Decode(&after, "Parameters"))
	for name, parameter := range before {
		assert.Equal(t, parameter.Type, after[name].Type, name)
	}
	for name, parameter := range after {
		if _, known := before[name]; !known {
			assert.NotNil(t, parameter.Default, "the new parameter %s needs a default", name)
		}
	}
}
