package stack

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/test/testenv"
)

func TestEachFunctionLinksOnlyWhatItUses(t *testing.T) {
	testenv.DependOnSources(t, "functions", "shared", "go.mod")
	reachTargets := []string{"admin", "sync-worker"}
	// Each part of an import path, with the only functions that may link it.
	only := map[string][]string{
		"/lockstep/infra/": nil,
		"/store/sqlstore":  nil,
		"modernc.org/":     nil,
		"prometheus":       nil,
		"net/rpc":          nil,
		"/huma/":           {"admin"},
		"/api/console":     {"admin"},
		"pquerna/otp":      {"admin", "authenticator"},
		"/service/sqs":     {"admin", "password", "password-sync", "sync-sweeper", "sync-worker"},
		"/password/hash":   {"admin", "password", "password-sync", "sync-sweeper", "sync-worker"},
		"/target/pool":     reachTargets,
		"go-ldap/":         reachTargets,
		"jackc/pgx":        reachTargets,
		"go-sql-driver/":   reachTargets,
		"redis/go-redis":   reachTargets,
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
			if strings.Contains(packages, part) && !slices.Contains(allowed, function.Name) {
				t.Errorf("%s links %s", function.Name, part)
			}
		}
	}
}
