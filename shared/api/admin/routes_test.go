package admin

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/lockstep/lockstep/shared/api"
	"github.com/lockstep/lockstep/shared/platform/metrics"
)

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
