// Package openapi describes routes in an OpenAPI 3.1 document, from which
// clients can be generated.
package openapi

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// Describe returns the document for routes, as JSON.
func Describe(routes []api.Route) ([]byte, error) {
	schemas := huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer)
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Lockstep", Version: "1"},
		Components: &huma.Components{
			Schemas:         schemas,
			Responses:       map[string]*huma.Response{},
			SecuritySchemes: map[string]*huma.SecurityScheme{"apiKey": {Type: "http", Scheme: "bearer"}},
		},
	}
	for _, route := range routes {
		document.AddOperation(operation(route, document.Components))
	}
	for name, schema := range schemas.Map() {
		refine(schema, schemas.TypeFromRef(schemaPrefix+name))
	}
	return document.MarshalJSON()
}

const schemaPrefix = "#/components/schemas/"

func operation(route api.Route, components *huma.Components) *huma.Operation {
	content := func(body reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{"application/json": {Schema: components.Schemas.Schema(body, true, "")}}
	}
	method, path, _ := strings.Cut(route.Pattern, " ")
	op := &huma.Operation{
		Method: method, Path: path, Summary: route.Summary,
		OperationID: strings.ToLower(method) + strings.NewReplacer("/v1", "", "/", "-", "{", "by-", "}", "").Replace(path),
		Tags:        []string{strings.Split(strings.TrimPrefix(path, "/v1"), "/")[1]},
		Parameters:  parameters(route, method, path),
		Responses:   errorResponses(route, components),
	}
	status := cmp.Or(route.Status, http.StatusOK)
	op.Responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: content(route.Answer)}
	if route.Request != reflect.TypeFor[wire.Empty]() {
		op.RequestBody = &huma.RequestBody{Required: true, Content: content(route.Request)}
	}
	if !route.Public {
		op.Security = []map[string][]string{{"apiKey": {}}}
		op.Description = "Needs the scope " + route.ScopeNames() + "."
	}
	return op
}

// pathForms gives the form of each wildcard that a path may have.
var pathForms = map[string]string{"name": "name", "source": "name", "taskId": "taskId"}

func parameters(route api.Route, method, path string) []*huma.Param {
	params := slices.Clone(route.Params)
	for segment := range strings.SplitSeq(path, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			params = append(params, api.Param{Name: name, In: "path", Type: "string", Form: pathForms[name], Required: true})
		}
	}
	if method == http.MethodPost && !route.Public {
		params = append(params, api.Param{
			Name: "Idempotency-Key", In: "header", Type: "string", Form: "idempotencyKey",
			Doc: "Random for each intent. A repeat gets the first answer.",
		})
	}
	described := make([]*huma.Param, len(params))
	for i, p := range params {
		schema := &huma.Schema{Type: p.Type, Enum: enum(p.Enum...)}
		if p.Max > 0 {
			schema.Minimum, schema.Maximum = new(float64(p.Min)), new(float64(p.Max))
		}
		applyForm(schema, p.Form)
		described[i] = &huma.Param{Name: p.Name, In: p.In, Description: p.Doc, Required: p.Required, Schema: schema}
	}
	return described
}

func enum[T any](values ...T) (list []any) {
	for _, value := range values {
		list = append(list, value)
	}
	return list
}
