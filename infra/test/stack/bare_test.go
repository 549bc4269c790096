package stack

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/awslocal"
	"github.com/lockstep/lockstep/infra/awslocal/lambdalocal"
	"github.com/lockstep/lockstep/infra/awslocal/samlocal"
	"github.com/lockstep/lockstep/infra/test/testenv"
)

const allowLocal = "LOCKSTEP_ALLOW_LOCAL_TARGETS=true"

// bareStack is the table, queues and secrets with no gateway, poller or schedule,
// so a function runs only when the test invokes it.
type bareStack struct {
	*deployment
	t         *testing.T
	servers   samlocal.Servers
	variables samlocal.Variables
	queue     string
}

func newBareStack(t *testing.T) *bareStack {
	d := &deployment{Stack: &lambdalocal.Stack{Functions: map[string]*awslocal.Pool{}}, aws: testenv.StartAWS(t), logs: map[string][]string{}}
	s := &bareStack{deployment: d, t: t, servers: samlocal.Connect(d.aws.Endpoint, d.aws.Endpoint), variables: envFile(t)}
	var err error
	s.queue, err = s.servers.Provision(t.Context(), readTemplate(t), s.variables)
	require.NoError(t, err)
	return s
}

// start returns a new pool for a function, with further variables.
func (s *bareStack) start(name string, extra ...string) *awslocal.Pool {
	var env []string
	for key, value := range s.variables {
		env = append(env, key+"="+value)
	}
	pool := awslocal.NewPool(awslocal.PoolConfig{
		Emulator: testenv.Program(s.t, "aws-lambda-rie"), Bootstrap: filepath.Join(builtFunctions(s.t), name, "bootstrap"),
		Env:     slices.Concat(env, s.aws.Env(), []string{"AWS_ENDPOINT_URL_SECRETS_MANAGER=" + s.aws.Endpoint}, extra),
		Timeout: time.Minute, Log: func(line string) { s.log(name, line) },
	})
	s.t.Cleanup(pool.Close)
	return pool
}
