package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
)

// Server is what the routes of one process share.
type Server struct {
	Keys    *apikey.Checker
	Log     *slog.Logger
	Metrics metrics.Recorder
}

// Handler serves the routes, and answers anything else with not_found or
// method_not_allowed. Handlers that are not JSON, such as static files, can be
// added to the result.
func (s Server) Handler(routes ...Route) *http.ServeMux {
	mux, elsewhere := http.NewServeMux(), http.NewServeMux()
	for _, route := range routes {
		if route.handle == nil {
			elsewhere.Handle(route.Pattern, http.NotFoundHandler())
			continue
		}
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(route, w, r) })
	}
	mux.HandleFunc(unmatched, func(w http.ResponseWriter, r *http.Request) {
		refusal := problem.New(problem.NotFound, "no route has this method and path; /openapi.json lists them")
		if allowed := allowedMethods(r, mux, elsewhere); len(allowed) > 0 && !slices.Contains(allowed, r.Method) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			refusal = problem.New(problem.MethodNotAllowed, "this path takes only %s", w.Header().Get("Allow"))
		}
		s.serve(Route{Pattern: unmatched, Public: true, handle: func(*http.Request, []byte) (any, error) { return nil, refusal }}, w, r)
	})
	return mux
}

// unmatched is the pattern of every request that no route takes.
const unmatched = "/"

// allowedMethods lists the methods that have a route at the request's path. A
// ServeMux works this out only when it has no catch-all, and answers in plain text.
func allowedMethods(r *http.Request, muxes ...*http.ServeMux) (allowed []string) {
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if slices.ContainsFunc(muxes, func(mux *http.ServeMux) bool {
			_, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL})
			return pattern != "" && pattern != unmatched
		}) {
			allowed = append(allowed, method)
		}
	}
	return allowed
}

func (s Server) serve(route Route, w http.ResponseWriter, r *http.Request) {
	call := &call{id: rand.Text(), began: time.Now()}
	if id, ok := r.Context().Value(requestIDKey{}).(string); ok {
		call.id = id
	}
	w.Header().Set("X-Request-Id", call.id)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")

	answer, err := s.run(route, call, r)
	if call.replayed() {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	status := cmp.Or(route.Status, http.StatusOK)
	if err == nil {
		err = writeJSON(w, status, "application/json", answer)
	}
	if err != nil {
		status = writeProblem(w, refusalFor(err, call.id))
	}
	s.report(r, route, call, status, err)
}

func (s Server) run(route Route, call *call, r *http.Request) (answer any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: panic: %v\n%s", errInternal, cause, debug.Stack())
		}
	}()
	// The body is read before the key is looked up. Otherwise a slow store would
	// use up the read timeout, and the caller would get the blame.
	body, bodyErr := readBody(r)
	ctx := context.WithValue(r.Context(), callKey{}, call)
	if !route.Public {
		err = s.admit(ctx, route, call, r) // Even after a bad body, so that the log names the key.
	}
	if err = cmp.Or(bodyErr, err); err != nil {
		return nil, err
	}
	return route.handle(r.WithContext(ctx), body)
}

// admit checks the API key, its scope and the query. It notes the caller in call.
func (s Server) admit(ctx context.Context, route Route, call *call, r *http.Request) (err error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return problem.New(problem.Unauthorized, "send an API key as Authorization: Bearer KEY")
	}
	if call.caller.Key, err = s.Keys.Check(ctx, secret); err != nil {
		return err
	}
	if !call.caller.Allows(route.Scopes...) {
		return problem.New(problem.Forbidden, "the API key needs the scope %s", route.ScopeNames())
	}
	if err := checkQuery(r.URL.RawQuery, route.Params); err != nil {
		return err
	}
	if values := r.Header.Values("Idempotency-Key"); len(values) > 0 && r.Method == http.MethodPost {
		value, err := parseIdempotencyKey(values)
		if err != nil {
			return err
		}
		call.caller.Idempotency = &idempotency.Key{Owner: call.caller.ID, Value: value, Route: r.URL.Path}
	}
	return nil
}
