package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// dials reports whether a route makes the server connect somewhere, or stores an
// address to connect to. Without these, a new node has nowhere to deliver to.
func dials(r route.Spec) bool {
	_, takesURL := r.Request.FieldByName("URL")
	return takesURL || strings.HasSuffix(r.Pattern, "/check") || strings.HasSuffix(r.Pattern, "/audit")
}

func TestSchemathesisFindsThatTheServerKeepsToItsDocument(t *testing.T) {
	testenv.Require(t, "Schemathesis")
	t.Parallel()
	node := harness.Start(t, "--log-level=debug") // So that every call is logged.
	key := harness.OK[wire.APIKey](t, node.Post("/v1/keys", wire.CreateKeyRequest{Name: "schemathesis", Scopes: []wire.Scope{wire.ScopeAdmin}}))
	args := []string{
		"run", node.URL + "/openapi.json", "--header", "Authorization: Bearer " + key.Key,
		"--seed=1", "--max-examples=10", "--phases=coverage,fuzzing", "--generation-database=none", "--no-shrink", "--no-color",
		"--suppress-health-check=all", "--max-redirects=0",
		"--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance," +
			"response_schema_conformance,unsupported_method,allowed_request_is_accepted",
	}
	for _, r := range route.All() {
		if dials(r) {
			args = append(args, "--exclude-name", r.Pattern)
		}
	}
	testenv.DependOnSources(t, "infra/test/e2e/testdata")
	hooks := filepath.Join(testenv.Root(t), "infra", "test", "e2e", "testdata", "schemathesis_hooks.py")
	testenv.Run(t, testenv.Command{
		Path: testenv.Program(t, "schemathesis"), Args: args,
		Env: []string{"SCHEMATHESIS_HOOKS=" + hooks, "PYTHONDONTWRITEBYTECODE=1"},
	})

	// Its key still works, so what it saw was not just 401s.
	if list := harness.OK[wire.TargetList](t, node.As(key.Key).Get("/v1/targets")); len(list.Targets) > 0 {
		t.Errorf("the run made targets: %+v", list)
	}
	log := node.Log()
	for _, r := range route.All() {
		if calls := strings.Count(log, `"route":"`+r.Pattern+`"`); (calls == 0) != dials(r) {
			t.Errorf("%s was called %d times", r.Pattern, calls)
		}
	}
}
