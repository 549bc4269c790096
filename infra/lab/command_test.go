package lab_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/lab"
	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/lab/history"
	"github.com/lockstep/lockstep/infra/lab/probe"
	"github.com/lockstep/lockstep/infra/server"
	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/storage/store"
	"github.com/lockstep/lockstep/shared/storage/store/dynamo"
)

func command(t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), append([]string{"lab"}, args...)...)
	cmd.Dir, cmd.Env = t.TempDir(), append([]string{"AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0"}, env...)
	return cmd
}

func exits(t *testing.T, code int, cmd *exec.Cmd) (stdout []byte, stderr string) {
	t.Helper()
	var out, messages bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &messages
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("want exit code %d, got %v\n%s%s", code, err, &messages, &out)
	}
	return out.Bytes(), messages.String()
}

// site is a store, as the command's environment names it.
type site struct {
	env []string
	// contents lists all that the store holds.
	contents func() []string
}

// recordSite puts in one record of its own, which the lab must leave alone.
func recordSite(t *testing.T, records interface {
	store.Store
	store.Scanner
}, env ...string) site {
	require.NoError(t, records.Commit(t.Context(), store.Write{Record: store.Record{Key: store.Key{Partition: "tok#1", Sort: "a"}, Revision: 1, Data: []byte("x")}}))
	return site{env, func() (held []string) {
		require.NoError(t, records.Scan(t.Context(), store.Key{}, func(r store.Record) error {
			held = append(held, fmt.Sprint(r.Key, r.Revision))
			return nil
		}))
		return held
	}}
}

var sites = map[string]func(*testing.T) site{
	"SQLite": func(t *testing.T) site {
		folder := t.TempDir()
		return site{[]string{"TMPDIR=" + folder, "LOCKSTEP_STORE=a server's, which the lab must not open"}, func() []string {
			files, _ := filepath.Glob(filepath.Join(folder, "*"))
			return files
		}}
	},
	"PostgreSQL": func(t *testing.T) site {
		url := testenv.Postgres(t)
		records, err := server.Location{Store: url}.OpenStore(t.Context())
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, records.Close()) })
		return recordSite(t, records, "LOCKSTEP_LAB_STORE="+url)
	},
	"DynamoDB": func(t *testing.T) site {
		aws := testenv.AWS(t)
		table := aws.Table(t)
		return recordSite(t, dynamo.New(aws.DynamoDB(), table), append(aws.Env(), "LOCKSTEP_LAB_STORE=dynamodb://"+table)...)
	},
	"Redis": func(t *testing.T) site {
		url := "redis://" + testenv.Redis(t)
		options, err := redis.ParseURL(url)
		require.NoError(t, err)
		client := redis.NewClient(options)
		t.Cleanup(func() { require.NoError(t, client.Close()) })
		require.NoError(t, client.Set(t.Context(), "mine", "x", 0).Err())
		return site{[]string{"LOCKSTEP_LAB_STORE=" + url}, func() []string {
			keys, err := client.Keys(t.Context(), "*").Result()
			require.NoError(t, err)
			return keys
		}}
	},
}

func TestOnEachStore(t *testing.T) {
	for name, open := range sites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := open(t)
			before := fmt.Sprint(site.contents())
			for _, step := range []func(){
				func() { compareModes(t, name, site) },
				func() { interrupt(t, site, before) },
			} {
				step()
				if after := fmt.Sprint(site.contents()); after != before {
					t.Fatalf("the store held %s, and now %s", before, after)
				}
			}
		})
	}
}

func compareModes(t *testing.T, name string, site site) {
	// The delay makes calls overlap on a machine of any speed.
	cmd := command(t, site.env, "--workers=8", "--duration=2s", "--repeats=1", "--codes=3", "--delay=25ms",
		"--json", "--timeline=calls.jsonl", "--report=lab.html")
	stdout, progress := exits(t, 0, cmd)
	var result lab.Result
	require.NoError(t, json.Unmarshal(stdout, &result))
	rounds := 4
	if name == "Redis" {
		rounds = 3
	}
	if len(result.Rounds) != rounds || result.Settings.DelayMs != 25 || !strings.Contains(progress, fmt.Sprintf("round 2 of %d, lock on %s", rounds, name)) {
		t.Fatalf("%s%s", progress, stdout)
	}
	for _, round := range result.Rounds {
		right := round.Linearizable == history.Passed && (round.Verdict == lab.Clean || round.Verdict == lab.Refuses)
		switch round.Mode {
		case guard.Naive:
			right = round.Verdict == lab.Broken && round.Linearizable == history.Failed && round.LostUpdates > 0 && round.DoubleSpends > 0
		case guard.Lock:
			right = right && round.LockWait.P99Ms > 0
		case guard.Lockstep:
			right = right && round.SuccessRate == 1
		}
		if !right {
			t.Errorf("%s is %s, %s: %+v %s", round.Mode, round.Verdict, round.Linearizable, round.Counts, round.FirstError)
		}
	}
	for file, want := range map[string]string{"calls.jsonl": `"mode":"atomic"`, "lab.html": "One shared token on " + name} {
		if text, _ := os.ReadFile(filepath.Join(cmd.Dir, file)); !bytes.Contains(text, []byte(want)) {
			t.Errorf("%s lacks %s", file, want)
		}
	}
}

func interrupt(t *testing.T, site site, before string) {
	cmd := command(t, site.env, "--workers=8", "--duration=10m", "--modes=lock")
	pipe, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	messages := bufio.NewReader(pipe)
	_, err = messages.ReadString('\n') // The round has begun.
	require.NoError(t, err)
	harness.Eventually(t, "there are scratch records", func() bool { return fmt.Sprint(site.contents()) != before })
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(messages)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 3 || !strings.Contains(string(rest), "interrupt") {
		t.Errorf("%v: %s", err, rest)
	}
}

func TestTheCommandExplainsItself(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		code int
		args string
	}{
		"--ratio=0.5":             {0, "--help"},
		"--scenario=FILE":         {0, "http --help"},
		"Verdicts\nlockstep":      {4, "--modes=lockstep --repeats=1 --duration=100ms --transit=1s --codes=1"},
		"--duration must be from": {2, "--duration=11m"},
		"--store must be":         {2, "--store=mysql://u:secret@127.0.0.1:1"},
		"missing/lab.html":        {2, "--report=missing/lab.html"},
		"--url":                   {2, "http"},
		"set LOCKSTEP_API_KEY":    {2, "http --url=http://127.0.0.1:1"},
	} {
		stdout, stderr := exits(t, c.code, command(t, nil, strings.Fields(c.args)...))
		if all := string(stdout) + stderr; !strings.Contains(all, want) || strings.Contains(all, "secret") {
			t.Errorf("%s: want %q, got %s", c.args, want, all)
		}
	}
}

func TestLockstepPassesEveryProbe(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, d *harness.Deployment) {
		probes := func(key string) *exec.Cmd {
			return command(t, []string{"LOCKSTEP_API_KEY=" + key}, "http", "--url", d.Nodes[0].URL, "--workers=8", "--trials=9", "--json")
		}
		stdout, _ := exits(t, 0, probes(d.NewKey(t, wire.ScopeTokens).Key))
		var result probe.Result
		require.NoError(t, json.Unmarshal(stdout, &result))
		if len(result.Probes) != 4 || strings.Count(result.Table(), "PASSED") != 4 {
			t.Error(result.Table())
		}
		if _, stderr := exits(t, 3, probes("wrong")); !strings.Contains(stderr, "status 401") {
			t.Error(stderr)
		}
	})
}

func TestAServiceThatIsDownIsNoViolation(t *testing.T) {
	t.Parallel()
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer from-the-file" {
			t.Errorf("the service was sent %q", got)
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	file := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte("\ufefffrom-the-file\r\n"), 0o600))
	env := []string{"LOCKSTEP_API_KEY_FILE=" + file, "LOCKSTEP_API_KEY=another"}
	if _, stderr := exits(t, 3, command(t, env, "http", "--url", down.URL)); !strings.Contains(stderr, "status 503") {
		t.Error(stderr)
	}
}

func TestAViolationFailsTheCommand(t *testing.T) {
	t.Parallel()
	neverSpends := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer shop-key" {
			t.Errorf("the service was sent %q", got)
		}
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/otp/check" && !bytes.Contains(body, []byte("010101")) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, `{"ok": true, "debug": {"code": "010101"}}`)
	}))
	defer neverSpends.Close()
	file, err := filepath.Abs("scenario/testdata/shop.yaml")
	require.NoError(t, err)
	env := []string{"SHOP_TEST_KEY=shop-key", "LOCKSTEP_API_KEY=not-for-them"}
	stdout, _ := exits(t, 1, command(t, env, "http", "--url", neverSpends.URL, "--scenario", file))
	if !bytes.Contains(stdout, []byte("one code was accepted 20 times")) {
		t.Errorf("%s", stdout)
	}
}
