package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

func BenchmarkColdStart(b *testing.B) {
	aws := testenv.StartAWS(b)
	table := aws.Table(b)
	node := harness.Launch(b, harness.Config{Flags: []string{"--store", "dynamodb://" + table}, Env: aws.Env()}).Await(b)
	token := harness.OK[wire.Token](b, node.Post(refreshPath, wire.RefreshRequest{Subject: "alice", Kind: new(wire.KindRotating)}))
	node.Stop(b)
	keyring, err := os.ReadFile(filepath.Join(node.Data, "keyring.json"))
	require.NoError(b, err)
	_, err = secretsmanager.NewFromConfig(aws.Config()).CreateSecret(b.Context(), &secretsmanager.CreateSecretInput{Name: new("keyring"), SecretString: new(string(keyring))})
	require.NoError(b, err)

	env := append(aws.Env(), "LOCKSTEP_TABLE="+table, "LOCKSTEP_KEYRING_SECRET=keyring", "LOCKSTEP_STACK=bench")
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RawPath: verifyPath, Headers: map[string]string{"authorization": "Bearer " + node.Key}, Body: verifyBody("alice", token.Value),
	}
	event.RequestContext.HTTP.Method, event.RequestContext.Stage = http.MethodPost, "$default"
	starts := func(binary string) func() float64 {
		return func() float64 {
			var times latencies
			for range 30 {
				times = append(times, coldStart(b, binary, env, event))
			}
			slices.Sort(times)
			return times.ms(0.5)
		}
	}
	got := alternate(starts(build(b, "./functions/token-verify")), starts(build(b, "./infra/test/bench/barefunction")), starts(release1TokenVerify(b)))
	heading(b, "From process start to the first answer, against MiniStack, p50 in ms")
	show("token-verify", got[0])
	show("bare function", got[1])
	show("release 1's token-verify", got[2])
	show("release 1 / bare", series(got[2]).over(got[1]))
	showAtMost("token-verify / bare", series(got[0]).over(got[1]), 1.3)
	shipped, err := os.Stat(build(b, "./functions/token-verify", "GOARCH=arm64"))
	require.NoError(b, err)
	showAtMost("token-verify for arm64, MB", series{float64(shipped.Size()) / 1e6}, 15)
}

// release1TokenVerify builds that function from its commit, with the flags of build.
func release1TokenVerify(b *testing.B) string {
	const script = `git archive fa71743 | tar -x -C "$1" && go -C "$1" build -buildvcs=false -tags lambda.norpc -ldflags '-s -w' -o bootstrap ./functions/token-verify`
	folder := b.TempDir()
	cmd := exec.CommandContext(b.Context(), "sh", "-c", script, "sh", folder)
	cmd.Dir, cmd.Env = testenv.Root(b), append(os.Environ(), "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", output)
	return filepath.Join(folder, "bootstrap")
}

// coldStart plays Lambda's runtime API for one invocation.
func coldStart(b *testing.B, binary string, env []string, event events.APIGatewayV2HTTPRequest) time.Duration {
	answers := make(chan events.APIGatewayV2HTTPResponse, 1)
	runtime := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			_ = json.MarshalWrite(w, event)
			return
		}
		var answer events.APIGatewayV2HTTPResponse
		_ = json.UnmarshalRead(r.Body, &answer)
		answers <- answer
		<-r.Context().Done()
	}))
	defer runtime.Close()
	function := exec.CommandContext(b.Context(), binary)
	function.Env = append(slices.Clone(env), "AWS_LAMBDA_RUNTIME_API="+runtime.Listener.Addr().String())
	began := time.Now()
	require.NoError(b, function.Start())
	defer func() { _, _ = function.Process.Kill(), function.Wait() }()
	select {
	case answer := <-answers:
		if answer.StatusCode != http.StatusOK {
			b.Fatalf("the function answered %+v", answer)
		}
	case <-time.After(time.Minute):
		b.Fatal("the function did not answer")
	}
	return time.Since(began)
}
