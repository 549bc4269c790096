package stack

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	lambdaevents "github.com/aws/aws-lambda-go/events"

	"github.com/lockstep/lockstep/infra/awslocal"
)

// gateway is an HTTP API for a bareStack. A function can be replaced behind it, and as on
// Lambda, the calls that are under way end on the old code.
type gateway struct {
	mu     sync.Mutex
	routes *http.ServeMux
	pools  map[string]*awslocal.Pool
}

func newGateway() *gateway {
	return &gateway{routes: http.NewServeMux(), pools: map[string]*awslocal.Pool{}}
}

// route takes a template's routes in place of those that it had.
func (g *gateway) route(template *awslocal.Template) {
	routes := http.NewServeMux()
	for _, function := range template.Functions {
		for _, key := range function.Routes {
			routes.HandleFunc(strings.Replace(key, "$default", "/", 1), func(w http.ResponseWriter, r *http.Request) {
				if err := g.invoke(function.Name, key, w, r); err != nil {
					http.Error(w, err.Error(), http.StatusInternalServerError)
				}
			})
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.routes = routes
}

func (g *gateway) replace(function string, pool *awslocal.Pool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pools[function] = pool
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	routes := g.routes
	g.mu.Unlock()
	routes.ServeHTTP(w, r)
}

func (g *gateway) invoke(function, routeKey string, w http.ResponseWriter, r *http.Request) error {
	g.mu.Lock()
	pool := g.pools[function]
	g.mu.Unlock()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	event := lambdaevents.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: routeKey, RawPath: r.URL.EscapedPath(), RawQueryString: r.URL.RawQuery, Headers: map[string]string{}, Body: string(body),
	}
	event.RequestContext.HTTP.Method = r.Method
	for name, values := range r.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	payload, err := json.Marshal(event)
	if err == nil {
		payload, err = pool.Invoke(r.Context(), payload)
	}
	var answer lambdaevents.APIGatewayV2HTTPResponse
	if err == nil {
		err = json.Unmarshal(payload, &answer)
	}
	if err != nil {
		return err
	}
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(answer.StatusCode)
	_, _ = io.WriteString(w, answer.Body) // A caller who has gone away needs no answer.
	return nil
}
