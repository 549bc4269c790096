package browser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/testenv/browser"
)

// Other tests rely on page errors being reported.
func TestPageErrorsAreReported(t *testing.T) {
	page := browser.Open(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "style-src 'none'")
		_, _ = io.WriteString(w, `<!doctype html><p style="color: red">Ready</p>
			<button onclick="this.textContent = 'Pressed'; throw new Error('planted')">Press</button>`)
	}))
	defer server.Close()

	page.Visit(server.URL)
	page.Click("Press")
	page.WaitText("Pressed")

	reported := strings.Join(page.TakeErrors(), "\n")
	for _, want := range []string{"Content Security Policy", "planted"} {
		if !strings.Contains(reported, want) {
			t.Errorf("no error mentions %q in:\n%s", want, reported)
		}
	}
}
