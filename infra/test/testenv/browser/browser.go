// Package browser drives real Chromium in tests. It is apart from testenv so
// that only the tests of pages compile chromedp.
package browser

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"

	"github.com/lockstep/lockstep/infra/test/testenv"
)

const (
	// timeout is generous, because tests share the machine with a build.
	timeout   = time.Minute
	pollPause = 25 * time.Millisecond
)

// Page is the one tab of a browser. Its methods fail the test on any error.
type Page struct {
	t   testing.TB
	ctx context.Context

	mu     sync.Mutex
	errors []string
}

// Open starts a browser with a new profile, which can reach loopback and nothing
// else. At the end of the test, any page error that TakeErrors has not returned fails it.
func Open(t testing.TB) *Page {
	t.Helper()
	testenv.Require(t, "Chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program(t)), chromedp.DisableGPU, chromedp.WindowSize(1100, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, closeAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	p := &Page{t: t}
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(p.recordError))
	p.ctx = ctx
	t.Cleanup(func() {
		for _, message := range p.TakeErrors() {
			t.Errorf("the browser reported: %s", message)
		}
		_ = chromedp.Cancel(ctx) // Waits for the browser's own children.
		closeTab()
		closeAllocator()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	return p
}

func program(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium-headless-shell", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return testenv.Program(t, "chromium")
}

func (p *Page) recordError(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		p.errors = append(p.errors, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		// A refusal from an API is no fault of the page.
		if e.Entry.Level == "error" && !strings.Contains(e.Entry.Text, "the server responded with a status of") {
			p.errors = append(p.errors, e.Entry.Text+" "+e.Entry.URL)
		}
	}
}

// TakeErrors returns the uncaught exceptions, the breaches of the content
// security policy and the failed connections since it was last called.
func (p *Page) TakeErrors() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.errors
	p.errors = nil
	return taken
}

// Run performs one of chromedp's actions and returns its result.
func Run[T any](p *Page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return Run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Visit loads an http:// or file:// address.
func (p *Page) Visit(url string) {
	p.t.Helper()
	Run(p, chromedp.Navigate(url))
}

// Back presses the browser's Back button. It does not wait for the page.
func (p *Page) Back() {
	p.t.Helper()
	Eval[bool](p, "(setTimeout(() => history.back()), true)")
}

// SpeedUpAnimations makes CSS animations run this many times as fast.
func (p *Page) SpeedUpAnimations(rate float64) {
	p.t.Helper()
	Run(p, chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		_, err := cdp.Call(ctx, tab, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: rate})
		return err
	}))
}

// Text returns the page's visible text.
func (p *Page) Text() string {
	p.t.Helper()
	return Eval[string](p, "document.body.innerText")
}

// Wait returns once a JavaScript expression is truthy.
func (p *Page) Wait(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(timeout); !Eval[bool](p, "Boolean("+expression+")"); time.Sleep(pollPause) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never true: %s\nThe page says:\n%s", expression, p.Text())
		}
	}
}

// WaitText returns once the page shows each of the texts.
func (p *Page) WaitText(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.Wait("document.body.innerText.includes(" + Quote(text) + ")")
	}
}

// Click waits for a visible button or link with this text, and clicks the first
// with the mouse. Busy ones don't count, and while a dialog is open, only its own do.
func (p *Page) Click(label string) {
	p.t.Helper()
	find := `[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button, summary")]
		.find((node) => node.checkVisibility() && !node.closest("[aria-busy]") && node.textContent.trim() === ` + Quote(label) + `)`
	p.Wait(find)
	at := Eval[[2]float64](p, `(() => {
		const node = `+find+`;
		node.scrollIntoView({ block: "center" });
		const box = node.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})()`)
	Run(p, chromedp.MouseClickXY(at[0], at[1]))
}

// Type presses keys: text, or the constants of chromedp's package kb.
func (p *Page) Type(keys string) {
	p.t.Helper()
	Run(p, chromedp.KeyEvent(keys))
}

// Resize sets the size of the window, in CSS pixels.
func (p *Page) Resize(width, height int64) {
	p.t.Helper()
	Run(p, chromedp.EmulateViewport(width, height))
}

// Overflows reports whether the page is wider than its window.
func (p *Page) Overflows() bool {
	p.t.Helper()
	return Eval[bool](p, "document.documentElement.scrollWidth > document.documentElement.clientWidth")
}

// Screenshot saves the whole page as name.png in $LOCKSTEP_SCREENSHOTS, if that is set.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	folder := os.Getenv("LOCKSTEP_SCREENSHOTS")
	if folder == "" {
		return
	}
	if err := os.WriteFile(filepath.Join(folder, name+".png"), Run(p, chromedp.FullScreenshot(100)), 0o644); err != nil {
		p.t.Fatal(err)
	}
}

// Quote returns text as a JavaScript string.
func Quote(text string) string {
	quoted, _ := json.Marshal(strings.ToValidUTF8(text, "\ufffd")) // Valid text cannot fail.
	return string(quoted)
}
