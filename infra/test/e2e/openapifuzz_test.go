package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/e2e/harness"
	"github.com/lockstep/lockstep/infra/test/testenv"
	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/api/admin"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// dials reports whether a route makes the server connect somewhere, or stores an
// address to connect to. Without these, a new node has nowhere to deliver to.
func dials(route api.Route) bool {
	_, takesURL := route.Request.FieldByName("URL")
	return takesURL || strings.HasSuffix(route.Pattern, "/check") || strings.HasSuffix(route.Pattern, "/audit")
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
	for _, route := range admin.Catalogue() {
		if dials(route) {
			args = append(args, "--exclude-name", route.Pattern)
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
	for _, route := range admin.Catalogue() {
		if calls := strings.Count(log, `"route":"`+route.Pattern+`"`); (calls == 0) != dials(route) {
			t.Errorf("%s was called %d times", route.Pattern, calls)
		}
	}
}
