package browser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/infra/test/testenv/browser"
)

// Other tests rely on complaints to notice faults, so they must be heard.
func TestComplaintsAreHeard(t *testing.T) {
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

	heard := strings.Join(page.TakeComplaints(), "\n")
	for _, want := range []string{"Content Security Policy", "planted"} {
		if !strings.Contains(heard, want) {
			t.Errorf("no complaint mentions %q in:\n%s", want, heard)
		}
	}
}
