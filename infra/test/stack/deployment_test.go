package stack

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/infra/awslocal"
	"github.com/lockstep/lockstep/infra/awslocal/lambdalocal"
	"github.com/lockstep/lockstep/infra/awslocal/samlocal"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/storage/keyring"
	"github.com/lockstep/lockstep/shared/storage/keyring/awssecret"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
	"github.com/lockstep/lockstep/shared/storage/txn"
)

// timeout covers a tick of the one-minute schedule on a busy machine.
const timeout = 4 * time.Minute

// deployment is the stack, with everything that its functions printed and asked of AWS.
type deployment struct {
	*lambdalocal.Stack
	aws       *testenv.AWSServer
	messaging *testenv.HTTPServer
	calls     *recorder
	receiver  *receiver
	url       string
	client    *client.Client
	// api, unlike client, makes each call once.
	api harness.Client

	mu   sync.Mutex
	logs map[string][]string
}

func deploy(t *testing.T) *deployment {
	d := &deployment{aws: testenv.StartAWS(t), logs: map[string][]string{}, receiver: newReceiver(t)}
	d.messaging = d.aws.Messaging(t, testenv.SMSAccount{Numbers: []string{originationNumber}})
	d.calls = newRecorder(t, d.aws.Endpoint, d.messaging.URL)
	var err error
	d.Stack, err = lambdalocal.Deploy(t.Context(), lambdalocal.Options{
		MiniStack: d.aws.Endpoint, Template: inRepository(t, "template.yaml"),
		Emulator: testenv.Program(t, "aws-lambda-rie"), Functions: builtFunctions(t),
		Parameters:        map[string]string{"MaxRetries": "1", "RetryDelaySeconds": "1", "InFlightTimeoutSeconds": "15", "AllowCommonPasswords": "true"},
		AllowLocalTargets: true, Endpoint: d.calls.endpoint, Log: d.log,
	})
	require.NoError(t, err)
	gateway := httptest.NewServer(d.API)
	t.Cleanup(func() {
		gateway.Close()
		d.Close()
		for name := range d.Functions {
			if failures := d.printed(name, `"level":"ERROR"`); t.Failed() && len(failures) > 0 {
				t.Logf("%s:\n%s", name, strings.Join(failures, "\n"))
			}
		}
	})
	d.url, d.api = gateway.URL, harness.NewClient(events.AdminKey, gateway.URL)
	d.client, err = client.New(d.url, events.AdminKey, client.WithHTTPClient(&http.Client{Timeout: timeout}))
	require.NoError(t, err)
	return d
}

func (d *deployment) table() *dynamo.Store {
	return dynamo.New(d.aws.DynamoDB(), d.Outputs["TableName"])
}

func (d *deployment) keyring() awssecret.Secret {
	return awssecret.Secret{Client: secretsmanager.NewFromConfig(d.aws.Config()), ID: d.Outputs["KeyringArn"]}
}

// db reaches the records past the functions.
func (d *deployment) db(t *testing.T) *txn.DB {
	ring, err := keyring.Load(t.Context(), d.keyring().Read)
	require.NoError(t, err)
	return &txn.DB{Store: d.table(), Keyring: ring}
}

func (d *deployment) log(function, line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.logs[function] = append(d.logs[function], line)
}

// printed returns a function's lines that contain some text.
func (d *deployment) printed(function, text string) (lines []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, line := range d.logs[function] {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

var functionsFolder testenv.Shared[string]

// builtFunctions returns the folder that `make functions` fills.
func builtFunctions(t testing.TB) string {
	return functionsFolder.Get(t, func(t testing.TB) string {
		testenv.DependOnSources(t, "functions", "shared", "infra/tools/make", "go.mod")
		run(t, exec.CommandContext(t.Context(), "make", "-C", testenv.Root(t), "functions"))
		return inRepository(t, "bin/functions")
	})
}

func readTemplate(t *testing.T) *awslocal.Template {
	t.Helper()
	template, err := awslocal.ReadTemplate(inRepository(t, "template.yaml"))
	require.NoError(t, err)
	return template
}

func inRepository(t testing.TB, path string) string { return filepath.Join(testenv.Root(t), path) }

func run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

const allowLocal = "LOCKSTEP_ALLOW_LOCAL_TARGETS=true"

// bareStack is the table, queues and secrets with no gateway, poller or schedule,
// so a function runs only when the test invokes it.
type bareStack struct {
	*deployment
	t         *testing.T
	servers   samlocal.Servers
	variables samlocal.Variables
	queue     string
	// functionTimeout is that of the functions that start next.
	functionTimeout time.Duration
}

func newBareStack(t *testing.T) *bareStack { return newBareStackOf(t, readTemplate(t)) }

func newBareStackOf(t *testing.T, template *awslocal.Template) *bareStack {
	// MiniStack unpacks a function that it hosts in TMPDIR, and leaves it there.
	d := &deployment{Stack: &lambdalocal.Stack{Functions: map[string]*awslocal.Pool{}}, aws: testenv.StartAWS(t, "TMPDIR="+t.TempDir()), logs: map[string][]string{}}
	s := &bareStack{deployment: d, t: t, servers: samlocal.Connect(d.aws.Endpoint, d.aws.Endpoint), variables: envFile(t), functionTimeout: time.Minute}
	var err error
	s.queue, err = s.servers.Provision(t.Context(), template, s.variables)
	require.NoError(t, err)
	return s
}

// start returns a new pool for a function, with further variables.
func (s *bareStack) start(name string, extra ...string) *awslocal.Pool {
	return s.startFrom(builtFunctions(s.t), name, extra...)
}

// startFrom is start for the functions in any folder.
func (s *bareStack) startFrom(folder, name string, extra ...string) *awslocal.Pool {
	var env []string
	for key, value := range s.variables {
		env = append(env, key+"="+value)
	}
	pool := awslocal.NewPool(awslocal.PoolConfig{
		Emulator: testenv.Program(s.t, "aws-lambda-rie"), Bootstrap: filepath.Join(folder, name, "bootstrap"),
		Env:     slices.Concat(env, s.aws.Env(), awslocal.Endpoints(s.aws.Endpoint), extra),
		Timeout: s.functionTimeout, Log: func(line string) { s.log(name, line) },
	})
	s.t.Cleanup(pool.Close)
	return pool
}
