package admin

import (
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/platform/metrics"
)

// readDocument decodes the served document into a struct, and returns its text.
func readDocument(t *testing.T, into any) string {
	t.Helper()
	served := call(Services{}, http.MethodGet, "/openapi.json")
	if err := json.Unmarshal(served.Body.Bytes(), into, json.MatchCaseInsensitiveNames(true)); err != nil {
		t.Fatal(err)
	}
	return served.Body.String()
}

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	var document struct {
		Paths map[string]map[string]struct {
			OperationID string
			Security    []jsontext.Value
		}
		Components struct {
			Schemas map[string]struct {
				Required             []string
				AdditionalProperties bool
			}
		}
	}
	text := readDocument(t, &document)

	ids := map[string]bool{"": true}
	for _, r := range slices.DeleteFunc(route.All(), func(r route.Spec) bool { return r.Pattern == route.OpenAPI.Pattern }) {
		op := document.Paths[r.Path()][strings.ToLower(r.Method())]
		if ids[op.OperationID] || (r.Auth == route.APIKey) != (op.Security != nil) {
			t.Errorf("%s is described as %+v", r.Pattern, op)
		}
		ids[op.OperationID] = true
	}
	schemas := document.Components.Schemas
	for _, ref := range regexp.MustCompile(`"#/components/schemas/(\w+)"`).FindAllStringSubmatch(text, -1) {
		if _, ok := schemas[ref[1]]; !ok {
			t.Errorf("%s is referred to and not described", ref[1])
		}
	}
	if reset := schemas["ResetRequest"]; !slices.Equal(reset.Required, []string{"userId", "newPassword"}) || reset.AdditionalProperties {
		t.Errorf("a request is described as %+v", reset)
	}
	if task := schemas["Task"]; slices.Contains(task.Required, "reason") || !task.AdditionalProperties {
		t.Errorf("an answer is described as %+v", task)
	}
}

// One generator sends a default whatever the request's kind, and another makes its option required.
func TestOpenAPIGivesNoOptionADefault(t *testing.T) {
	var document struct {
		Components struct {
			Schemas map[string]struct {
				Properties map[string]struct{ Default jsontext.Value }
			}
		}
	}
	readDocument(t, &document)
	if _, ok := document.Components.Schemas["RefreshRequest"].Properties["digits"]; !ok {
		t.Fatal("the document has no options")
	}
	for name, schema := range document.Components.Schemas {
		for option, property := range schema.Properties {
			if property.Default != nil {
				t.Errorf("%s.%s has the default %s", name, option, property.Default)
			}
		}
	}
}

func TestOpenAPIGivesEachErrorItsStatus(t *testing.T) {
	var document struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct {
				Ref string `json:"$ref"`
			}
		}
		Components struct {
			Responses map[string]struct{ Content jsontext.Value }
		}
	}
	readDocument(t, &document)
	const problem = `"application/problem+json":{"schema":{"$ref":"#/components/schemas/Problem"}}`
	verdict := regexp.MustCompile(`/(verify|change|recover|confirm|resync)$`)
	for path, methods := range document.Paths {
		want := "{" + problem + "}"
		if verdict.MatchString(path) { // The first media type has no schema, so a Python client returns None.
			want = `{"application/*+json":{},` + problem + "}"
		}
		for method, op := range methods {
			statuses := []string{"400", "401", "403", "404", "409", "413", "422", "429", "503"}
			if path == "/healthz" {
				statuses = []string{"503"}
			} else if method == "get" {
				statuses = []string{"400", "401", "403", "404", "503"}
			}
			if got := slices.Sorted(maps.Keys(op.Responses)); !slices.Equal(got[1:], statuses) {
				t.Errorf("%s %s has the responses %v", method, path, got)
			}
			for _, status := range statuses {
				name := strings.TrimPrefix(op.Responses[status].Ref, "#/components/responses/")
				if got := string(document.Components.Responses[name].Content); got != want {
					t.Errorf("%s %s answers %s with %s", method, path, status, got)
				}
			}
		}
	}
}

func TestOpenAPIListsTheCodesOfTheManual(t *testing.T) {
	var document struct {
		Components struct {
			Schemas map[string]struct {
				Properties map[string]struct{ Enum []string }
			}
		}
	}
	readDocument(t, &document)
	manual, err := os.ReadFile("../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, row := range regexp.MustCompile(`(?m)^\| [45]\d\d \|([^|]+)`).FindAllStringSubmatch(string(manual), -1) {
		want = append(want, regexp.MustCompile(`\w+`).FindAllString(row[1], -1)...)
	}
	slices.Sort(want)
	if got := document.Components.Schemas["Problem"].Properties["code"].Enum; len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("the document has the codes %v, and the manual %v", got, want)
	}
}

// call sends a request to the admin function alone, as API Gateway's default route does.
func call(s Services, method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	server := api.Server{Log: slog.New(slog.DiscardHandler), Metrics: metrics.Discard{}}
	server.Handler(Routes(s)...).ServeHTTP(answer, httptest.NewRequest(method, path, nil))
	return answer
}

func TestTheAdminFunctionKnowsTheMethodsOfTheOthers(t *testing.T) {
	for _, path := range []string{"/v1/tokens/verify", "/v1/authenticators/list", "/v1/passwords/reset", "/v1/deltas/hq"} {
		if got := call(Services{}, http.MethodGet, path); got.Code != http.StatusMethodNotAllowed || got.Header().Get("Allow") != "POST" {
			t.Errorf("GET %s: %d %v", path, got.Code, got.Header())
		}
		if got := call(Services{}, http.MethodPost, path); got.Code != http.StatusNotFound {
			t.Errorf("POST %s is not this function's, and got %d", path, got.Code)
		}
	}
}
