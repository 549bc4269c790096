package stack

import (
	"bytes"
	"debug/elf"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/awslocal/samlocal"
	"github.com/lockstep/lockstep/infra/test/testenv"
)

const maxTokenVerifyBytes = 15_000_000

// sam runs the SAM CLI in a folder, with no way to reach AWS.
func sam(t *testing.T, folder string, args ...string) {
	t.Helper()
	nowhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("sam %s called AWS: %s %s", args[0], r.Method, r.URL)
	}))
	defer nowhere.Close()
	// Once a week it would ask PyPI for a newer release.
	settings := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(settings, "metadata.json"), fmt.Appendf(nil, `{"lastVersionCheck": %d.0}`, time.Now().Unix()), 0o600))

	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "sam"), args...)
	cmd.Dir = folder
	cmd.Env = slices.Concat(
		slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "AWS_") }),
		(&testenv.AWSServer{Endpoint: nowhere.URL}).Env(),
		[]string{"SAM_CLI_TELEMETRY=0", "__SAM_CLI_APP_DIR=" + settings},
	)
	run(t, cmd)
}

// SAM refuses an unknown flag before it acts on --help, which needs no Docker.
func TestSAMKnowsTheFlagsOfItsLocalServers(t *testing.T) {
	testenv.Require(t, "the SAM CLI")
	t.Parallel()
	for _, server := range []string{"start-api", "start-lambda"} {
		args := samlocal.Command(t.Context(), "sam", server, "3000", "template.yaml").Args[1:]
		sam(t, testenv.Root(t), append(args, "--help")...)
	}
}

// SAM writes the API's OpenAPI itself, and API Gateway may warn of what that lacks.
func TestAWarningAboutSAMsOpenAPIDoesNotFailTheDeployment(t *testing.T) {
	var api struct{ FailOnWarnings bool }
	require.NoError(t, readTemplate(t).Decode(&api, "Resources", "Api", "Properties"))
	if api.FailOnWarnings {
		t.Error("the API has FailOnWarnings")
	}
}

func TestSAMBuildsEveryFunctionAndNoneGoesStale(t *testing.T) {
	testenv.Require(t, "the SAM CLI")
	t.Parallel()
	// The test edits a source, so it works on a copy. -trimpath lets that share Go's cache.
	project := t.TempDir()
	for _, folder := range []string{"functions", "shared", "infra/tools/make"} {
		require.NoError(t, os.CopyFS(filepath.Join(project, folder), os.DirFS(inRepository(t, folder))))
	}
	for _, file := range []string{"template.yaml", "Makefile", "go.mod", "go.sum"} {
		text, err := os.ReadFile(inRepository(t, file))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(project, file), text, 0o600))
	}
	built := func(id string) []byte {
		binary, err := os.ReadFile(filepath.Join(project, ".aws-sam", "build", id, "bootstrap"))
		require.NoError(t, err)
		return binary
	}

	sam(t, project, "validate", "--lint")
	sam(t, project, "build", "--cached")
	for _, function := range readTemplate(t).Functions {
		binary := built(function.ID)
		header, err := elf.NewFile(bytes.NewReader(binary))
		require.NoError(t, err)
		if header.Machine != elf.EM_AARCH64 || header.Section(".interp") != nil {
			t.Errorf("%s is not a static arm64 binary", function.ID)
		}
		// Several functions import the word lists, and the linker drops them where nothing reads them.
		if hasWords := bytes.Contains(binary, []byte("trustno1")); hasWords != (function.Name == "password") {
			t.Errorf("whether %s has the list of common passwords: %v", function.ID, hasWords)
		}
		if !bytes.Contains(binary, []byte("/functions/"+function.Name+"/main.go")) {
			t.Errorf("%s was not built from functions/%s", function.ID, function.Name)
		}
	}
	if size := len(built("TokenVerifyFunction")); size > maxTokenVerifyBytes {
		t.Errorf("token-verify has %d bytes, over %d", size, maxTokenVerifyBytes)
	}

	const edit = "an edit under shared"
	source := fmt.Appendf(nil, "package tokens\n\nfunc init() { println(%q) }\n", edit)
	require.NoError(t, os.WriteFile(filepath.Join(project, "shared/api/tokens/edit.go"), source, 0o600))
	sam(t, project, "build", "--cached", "TokenVerifyFunction")
	if !bytes.Contains(built("TokenVerifyFunction"), []byte(edit)) {
		t.Error("sam build kept the binary from before the edit")
	}
}

func TestEachFunctionLinksOnlyWhatItUses(t *testing.T) {
	testenv.DependOnSources(t, "functions", "shared", "go.mod")
	reachTargets, sends := []string{"admin", "sync-worker"}, []string{"token-send"}
	// Each part of an import path, with the only functions that may link it.
	only := map[string][]string{
		"/lockstep/infra/":   nil,
		"/store/sqlstore":    nil,
		"modernc.org/":       nil,
		"prometheus":         nil,
		"net/rpc":            nil,
		"sdk-go-v2/config":   nil, // Its clients for STS and single sign-on slow each start.
		"/huma/":             {"admin"},
		"/api/console":       {"admin"},
		"pquerna/otp":        {"admin", "authenticator", "sync-sweeper"}, // The sweeper erases authenticators.
		"/service/sqs":       {"admin", "password", "password-sync", "sync-sweeper", "sync-worker"},
		"/service/lambda":    {"password"},
		"/service/ses":       sends,
		"/service/sns":       sends,
		"/go-mail":           sends,
		"/phonenumbers":      sends,
		"/password/upstream": {"admin"}, // It refuses the routes of a terminal.
		"/password/hash":     {"admin", "password", "password-sync", "sync-sweeper", "sync-worker"},
		"/target/pool":       reachTargets,
		"go-ldap/":           reachTargets,
		"jackc/pgx":          reachTargets,
		"go-sql-driver/":     reachTargets,
		"redis/go-redis":     reachTargets,
	}
	folders, err := filepath.Glob(inRepository(t, "functions/*/main.go"))
	require.NoError(t, err)
	functions := readTemplate(t).Functions
	if len(folders) != len(functions) {
		t.Errorf("functions/ has %d folders, and the template %d functions", len(folders), len(functions))
	}
	for _, function := range functions {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags", "lambda.norpc", "./functions/"+function.Name)
		list.Dir = testenv.Root(t)
		packages := run(t, list)
		for part, allowed := range only {
			switch links := strings.Contains(packages, part); {
			case links && !slices.Contains(allowed, function.Name):
				t.Errorf("%s links %s", function.Name, part)
			case !links && slices.Equal(allowed, []string{function.Name}):
				t.Errorf("%s does not link %s, so that rule guards nothing", function.Name, part)
			}
		}
	}
}
