// Package api turns the rules into HTTP: it authenticates, decodes, logs and
// maps errors to statuses. Each subpackage holds the routes of one function.
package api

import (
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// Route is one operation of the API. Op or Call gives it a handler.
type Route struct {
	// Pattern is a method and a path, as http.ServeMux takes them.
	Pattern string
	Summary string
	// Scopes are the scopes that may call it; admin always may.
	Scopes []wire.Scope
	// Public routes take no API key.
	Public bool
	// Verifies marks a route whose success says that a credential is right.
	Verifies bool
	// Status is that of a success; zero means 200.
	Status int
	// Params documents its query and header parameters. A route that takes an API
	// key refuses any other query parameter.
	Params []Param

	// Request and Answer are the types of its bodies, for the OpenAPI document.
	Request, Answer reflect.Type

	// handle is nil for a route that another process serves.
	handle func(r *http.Request, body []byte) (any, error)
}

// ScopeNames spells out the scopes that may call the route, as "tokens or admin".
func (r Route) ScopeNames() string {
	var names strings.Builder
	for _, scope := range r.Scopes {
		names.WriteString(string(scope) + " or ")
	}
	return names.String() + string(wire.ScopeAdmin)
}

// Param is a documented parameter of a route.
type Param struct {
	Name, In, Type, Doc string
	Required            bool
	// Enum, Form (as in the tags of package wire) and, if Max is set, Min and Max
	// describe its values. The handler does the checking.
	Enum     []string
	Form     string
	Min, Max int
}

// Op completes a route whose whole input is its JSON body.
func Op[In, Out any](route Route, handle func(context.Context, apikey.Caller, In) (Out, error)) Route {
	return Call(route, func(r *http.Request, in In) (Out, error) { return handle(r.Context(), CallerOf(r), in) })
}

// Call is Op for a handler that also needs the path, query or headers.
func Call[In, Out any](route Route, handle func(*http.Request, In) (Out, error)) Route {
	return Raw[In](route, func(r *http.Request, body []byte) (Out, error) {
		var in In
		if err := decodeRequest(body, &in); err != nil {
			var none Out
			return none, err
		}
		Audit(r.Context(), in)
		return handle(r, in)
	})
}

// Raw is Call for a handler that needs the body's exact bytes, and decodes them
// into an In by itself.
func Raw[In, Out any](route Route, handle func(r *http.Request, body []byte) (Out, error)) Route {
	route.Request, route.Answer = reflect.TypeFor[In](), reflect.TypeFor[Out]()
	route.handle = func(r *http.Request, body []byte) (any, error) { return handle(r, body) }
	return route
}

// Verifying returns route with Verifies set.
func Verifying(route Route) Route {
	route.Verifies = true
	return route
}

// Elsewhere marks routes that another process serves. Server.Handler uses them
// only to tell a wrong method from an unknown path.
func Elsewhere(routes []Route) []Route {
	marked := make([]Route, len(routes))
	for i, route := range routes {
		marked[i].Pattern = route.Pattern
	}
	return marked
}
