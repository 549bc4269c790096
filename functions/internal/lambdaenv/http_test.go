package lambdaenv

import (
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/platform/metrics"
)

type event = events.APIGatewayV2HTTPRequest

func post(stage, path string) event {
	e := event{RawPath: path}
	e.RequestContext.Stage, e.RequestContext.HTTP.Method = stage, http.MethodPost
	return e
}

func answer(t testing.TB, e event, handle http.HandlerFunc) events.APIGatewayV2HTTPResponse {
	t.Helper()
	response, err := adapt(handle)(t.Context(), e)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %q %q %q", r.Method, r.URL.Path, r.URL.Query()["q"], r.Header.Values("Idempotency-Key"), body)
}

func TestAnEventBecomesTheRequestThatWasSent(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*event)
		want   string
	}{
		"default stage":          {func(*event) {}, `POST /v1/keys [] [] ""`},
		"named stage":            {func(e *event) { *e = post("prod", "/prod/v1/keys") }, `POST /v1/keys [] [] ""`},
		"stage named like /v1":   {func(e *event) { *e = post("v1", "/v1/v1/keys") }, `POST /v1/keys [] [] ""`},
		"stage that is a prefix": {func(e *event) { *e = post("v", "/v1/keys") }, `POST /v1/keys [] [] ""`},
		"escaped path":           {func(e *event) { e.RawPath = "/v1/keys/a%20b" }, `POST /v1/keys/a b [] [] ""`},
		"repeated query":         {func(e *event) { e.RawQueryString = "q=a%2Cb&q=c" }, `POST /v1/keys ["a,b" "c"] [] ""`},
		"comma in a header":      {func(e *event) { e.Headers = map[string]string{"idempotency-key": "a,b"} }, `POST /v1/keys [] ["a,b"] ""`},
		"header as sam local":    {func(e *event) { e.Headers = map[string]string{"IDEMPOTENCY-key": "a"} }, `POST /v1/keys [] ["a"] ""`},
		"text body":              {func(e *event) { e.Body = "Zm9v ë" }, `POST /v1/keys [] [] "Zm9v ë"`},
		"base64 body":            {func(e *event) { e.Body, e.IsBase64Encoded = "Zm9v/w==", true }, `POST /v1/keys [] [] "foo\xff"`},
	} {
		e := post("$default", "/v1/keys")
		test.change(&e)
		if got := answer(t, e, echo); got.StatusCode != http.StatusOK || got.Body != test.want {
			t.Errorf("%s: got %d %s, want %s", name, got.StatusCode, got.Body, test.want)
		}
	}
}

func TestABrokenEventIsRefusedAsAProblem(t *testing.T) {
	body, method := post("", "/"), post("", "/")
	body.Body, body.IsBase64Encoded = "not base64", true
	method.RequestContext.HTTP.Method = "NO METHOD"
	for cause, e := range map[string]event{"base64": body, "method": method, "path": post("", "/100%")} {
		got := answer(t, e, echo)
		if got.StatusCode != http.StatusBadRequest || got.Headers["Content-Type"] != "application/problem+json" || !strings.Contains(got.Body, cause) {
			t.Errorf("%s: got %+v", cause, got)
		}
	}
}

func TestAResponseKeepsItsFirstStatusItsHeadersAndItsBytes(t *testing.T) {
	got := answer(t, post("", "/"), func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Allow"] = []string{"GET", "PUT"}
		w.WriteHeader(http.StatusAccepted)
		w.WriteHeader(http.StatusOK)
		_, _ = w.Write([]byte{0xff})
	})
	if got.StatusCode != http.StatusAccepted || got.Headers["Allow"] != "GET, PUT" || !got.IsBase64Encoded || got.Body != base64.StdEncoding.EncodeToString([]byte{0xff}) {
		t.Errorf("got %+v", got)
	}
}

func TestTheLogHasTheAddressThatTheGatewaySaw(t *testing.T) {
	for _, address := range []string{"192.0.2.7", "2001:db8::7"} {
		var log strings.Builder
		server := api.Server{Log: slog.New(slog.NewJSONHandler(&log, nil)), Metrics: metrics.Discard{}}
		e := post("$default", "/v1/keys")
		e.RequestContext.HTTP.SourceIP, e.Headers = address, map[string]string{"x-forwarded-for": "198.51.100.1, " + address}
		answer(t, e, server.Handler().ServeHTTP)
		if !strings.Contains(log.String(), `"address":"`+address+`"`) {
			t.Errorf("a call from %s logged %s", address, &log)
		}
	}
}

func FuzzAnyEventIsServedOrRefused(f *testing.F) {
	f.Add("prod", "/prod/v1/keys/%41", "q=1", "e30=", true)
	f.Add("", "//host/*", "%", "", false)
	f.Fuzz(func(t *testing.T, stage, path, query, body string, encoded bool) {
		e := post(stage, path)
		e.RawQueryString, e.Body, e.IsBase64Encoded = query, body, encoded
		if status := answer(t, e, echo).StatusCode; status != http.StatusOK && status != http.StatusBadRequest {
			t.Errorf("got %d", status)
		}
	})
}
