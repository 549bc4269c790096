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
	"sync"
	"time"

	"github.com/lockstep/lockstep/shared/access/apikey"
	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/panics"
	"github.com/lockstep/lockstep/shared/storage/idempotency"
)

// Server is what the routes of one process share.
type Server struct {
	Keys    *apikey.Checker
	Log     *slog.Logger
	Metrics metrics.Recorder
}

// Handler serves the bindings, and answers anything else with not_found or
// method_not_allowed. Handlers that are not JSON, such as static files, can be
// added to the result.
func (s Server) Handler(bindings ...Binding) *http.ServeMux {
	mux := http.NewServeMux()
	for _, b := range bindings {
		mux.HandleFunc(b.route.Pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(b, w, r) })
	}
	mux.HandleFunc(unmatched, func(w http.ResponseWriter, r *http.Request) {
		refusal := problem.New(problem.NotFound, "no route has this method and path; /openapi.json lists them")
		if allowed := allowedMethods(r, mux, everyRoute()); len(allowed) > 0 && !slices.Contains(allowed, r.Method) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			refusal = problem.New(problem.MethodNotAllowed, "this path takes only %s", w.Header().Get("Allow"))
		}
		refuse := func(Server, *call) (any, error) { return nil, refusal }
		s.serve(Binding{route: route.Spec{Pattern: unmatched, Auth: route.Public}, handle: refuse}, w, r)
	})
	return mux
}

// everyRoute matches the routes of all functions. API Gateway sends the admin function
// whatever it cannot route, including a wrong method on another function's path.
var everyRoute = sync.OnceValue(func() *http.ServeMux {
	mux := http.NewServeMux()
	for _, r := range route.All() {
		mux.Handle(r.Pattern, http.NotFoundHandler())
	}
	return mux
})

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

// call is a request in progress.
type call struct {
	request *http.Request
	body    []byte
	id      string
	began   time.Time
	caller  apikey.Caller
	// source is the name under which a signed request came, whether or not it is genuine.
	source string
	audit  audited
	// sign, if set, signs a success.
	sign func(header http.Header, body []byte) error
}

type requestIDKey struct{}

// WithRequestID makes a request use the ID that a gateway has already given it.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

func (s Server) serve(b Binding, w http.ResponseWriter, r *http.Request) {
	c := &call{request: r, id: rand.Text(), began: time.Now()}
	if id, ok := r.Context().Value(requestIDKey{}).(string); ok {
		c.id = id
	}
	w.Header().Set("X-Request-Id", c.id)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")

	answer, err := s.run(b, c)
	if c.caller.Idempotency.WasReplayed() {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	status := b.route.Status
	if err == nil {
		err = writeJSON(w, status, "application/json", answer, c.sign)
	}
	if err != nil {
		status = writeProblem(w, refusalFor(err, c.id))
	}
	s.report(b.route, c, status, err)
}

func (s Server) run(b Binding, c *call) (answer any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: panic: %s\n%s", errInternal, panics.Cause(cause), debug.Stack())
		}
	}()
	// The body is read before the key is looked up. Otherwise a slow store would
	// use up the read timeout, and the caller would get a 400 for it.
	var bodyErr error
	c.body, bodyErr = readBody(c.request)
	if b.route.Auth == route.APIKey {
		err = s.admit(b, c) // Even after a bad body, so that the log names the key.
	}
	if err = cmp.Or(bodyErr, err); err != nil {
		return nil, err
	}
	return b.handle(s, c)
}

// admit checks the API key, its scope and the query's names, and sets c.caller.
func (s Server) admit(b Binding, c *call) (err error) {
	r := c.request
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return problem.New(problem.Unauthorized, "send an API key as Authorization: Bearer KEY")
	}
	if c.caller.Key, err = s.Keys.Check(r.Context(), secret); err != nil {
		return err
	}
	if !c.caller.Allows(b.route.Scopes...) {
		return problem.New(problem.Forbidden, "the API key needs the scope %s", b.route.ScopeNames())
	}
	if err := checkQuery(r.URL.RawQuery, b.query); err != nil {
		return err
	}
	if values := r.Header.Values("Idempotency-Key"); len(values) > 0 && r.Method == http.MethodPost {
		value, err := parseIdempotencyKey(values)
		if err != nil {
			return err
		}
		c.caller.Idempotency = &idempotency.Key{Owner: c.caller.ID, Value: value, Route: r.URL.Path}
	}
	return nil
}
