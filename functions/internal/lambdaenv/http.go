package lambdaenv

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/contract/problem"
)

// adapt serves the events of an HTTP API (payload format 2.0) with a handler.
// The adapters in libraries split header values at commas, which would turn one
// Idempotency-Key into two.
func adapt(handler http.Handler) Handler[events.APIGatewayV2HTTPRequest, events.APIGatewayV2HTTPResponse] {
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		w := &response{header: http.Header{}}
		if r, refusal := request(ctx, event); refusal != nil {
			api.Refuse(w, refusal)
		} else {
			handler.ServeHTTP(w, r)
		}
		return w.event(), nil
	}
}

func request(ctx context.Context, event events.APIGatewayV2HTTPRequest) (*http.Request, *problem.Error) {
	body := []byte(event.Body)
	if event.IsBase64Encoded {
		var err error
		if body, err = base64.StdEncoding.DecodeString(event.Body); err != nil {
			return nil, problem.New(problem.InvalidRequest, "the event's body is marked as base64, but is not")
		}
	}
	path := event.RawPath
	// A named stage comes first in the path; $default does not.
	if rest, ok := strings.CutPrefix(path, "/"+event.RequestContext.Stage+"/"); ok && event.RequestContext.Stage != "" {
		path = "/" + rest
	}
	address, err := url.ParseRequestURI(path)
	if err != nil {
		return nil, problem.New(problem.InvalidRequest, "the path is not that of a valid URL")
	}
	address.RawQuery = event.RawQueryString

	ctx = api.WithRequestID(ctx, event.RequestContext.RequestID)
	r, err := http.NewRequestWithContext(ctx, event.RequestContext.HTTP.Method, "", bytes.NewReader(body))
	if err != nil {
		return nil, problem.New(problem.InvalidRequest, "the method is not valid")
	}
	r.URL, r.Host, r.RemoteAddr = address, event.RequestContext.DomainName, event.RequestContext.HTTP.SourceIP
	for name, value := range event.Headers {
		r.Header.Add(name, value)
	}
	return r, nil
}

// response is an http.ResponseWriter that keeps what it is given.
type response struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *response) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(data)
}

func (w *response) event() events.APIGatewayV2HTTPResponse {
	event := events.APIGatewayV2HTTPResponse{StatusCode: cmp.Or(w.status, http.StatusOK), Headers: map[string]string{}, Body: w.body.String()}
	for name, values := range w.header {
		event.Headers[name] = strings.Join(values, ", ")
	}
	if !utf8.ValidString(event.Body) {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(w.body.Bytes()), true
	}
	return event
}
