package report

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/infra/lab"
	"github.com/lockstep/lockstep/infra/lab/guard"
	"github.com/lockstep/lockstep/infra/test/testenv/browser"
	"github.com/lockstep/lockstep/shared/storage/store/memstore"
)

// experiment runs all modes on simulated time, and returns the progress that it showed too.
func experiment(t *testing.T, terminal bool) (result lab.Result, progress string) {
	synctest.Test(t, func(t *testing.T) {
		e, err := lab.New(lab.Config{
			Workers: 8, Ratio: 0.5, Duration: 20 * time.Second, Repeats: 1, Pause: 400 * time.Millisecond, Codes: 2,
			Transit: 100 * time.Millisecond, Options: guard.Options{Delay: 50 * time.Millisecond, Grace: 30 * time.Second},
		}, lab.Store{Backend: guard.Records{Store: new(memstore.Store)}, Name: "memory"})
		require.NoError(t, err)
		var shown strings.Builder
		e.Progress = NewProgress(&shown, terminal).Show
		result, err = e.Run(t.Context())
		require.NoError(t, err)
		progress = shown.String()
	})
	return result, progress
}

func TestTextGivesAVerdictForEachModeAndNamesTheDelay(t *testing.T) {
	result, progress := experiment(t, false)
	var text bytes.Buffer
	require.NoError(t, Text(&text, result))
	for _, want := range []string{
		`injected delay 50 ms`, `(?m)^naive +BROKEN +Breaks the contract: \d+ lost updates`, `(?m)^atomic +REFUSES .*no grace`,
		`(?m)^lockstep +CLEAN`, `(?m)^lockstep +4 +100%( +0){7} +yes +passed$`, `(?m)^atomic +3 +\d+ +50 +50 .* - +- +0$`,
	} {
		if !regexp.MustCompile(want).Match(text.Bytes()) {
			t.Errorf("nothing matches %s in\n%s", want, &text)
		}
	}
	if strings.Count(progress, "\n") != 4*3 || strings.Contains(progress, "\x1b") {
		t.Errorf("want a line as each round starts, after 15 s and as it ends, got\n%s", progress)
	}
}

func TestATerminalKeepsOneLineForEachRound(t *testing.T) {
	if _, progress := experiment(t, true); strings.Count(progress, "\n") != 4 || !strings.Contains(progress, "naive on memory: 7s") {
		t.Errorf("%q", progress)
	}
}

func TestARareRefusalIsNotRoundedAway(t *testing.T) {
	for want, got := range map[string]string{
		">99.9%": percent(999_999, 1_000_000), "<0.1%": percent(1, 1_000_000),
		"100%": percent(5, 5), "0%": percent(0, 5), "33.3%": percent(1, 3), "-": percent(0, 0),
	} {
		if got != want {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}

func TestAnExperimentWithoutARoundStillMakesAPage(t *testing.T) {
	var page bytes.Buffer
	require.NoError(t, HTML(&page, lab.Result{}))
	if !strings.Contains(page.String(), "cut short") {
		t.Error(page.String())
	}
}

func TestThePageInABrowser(t *testing.T) {
	page := browser.Open(t)
	result, _ := experiment(t, false)
	const storeError = `<img src="x.png"> & "more"`
	result.Modes[1].Reason += " " + storeError
	var text bytes.Buffer
	require.NoError(t, HTML(&text, result))
	file := filepath.Join(t.TempDir(), "lab.html")
	require.NoError(t, os.WriteFile(file, text.Bytes(), 0o600))

	page.Visit("file://" + file)
	page.WaitText("BROKEN", "CLEAN", "naive, round 1: lost update", "injected delay 50 ms", storeError)
	if n := browser.Eval[int](page, `document.querySelectorAll("script, [src], [href]").length`); n != 0 {
		t.Errorf("%d elements refer to something outside the page", n)
	}
	for _, width := range []int64{1200, 375} {
		page.Resize(width, 800)
		if page.Overflows() {
			t.Errorf("the page is wider than %d pixels", width)
		}
		drawn := browser.Eval[[]float64](page, `[...document.querySelectorAll("rect.clean")].map(
			bar => bar.getBoundingClientRect().width / bar.ownerSVGElement.getBoundingClientRect().width)`)
		for i, mode := range result.Modes {
			if off := drawn[i] - mode.SuccessRate; off < -0.01 || off > 0.01 {
				t.Errorf("%s accepted %.3f, and its bar shows %.3f", mode.Mode, mode.SuccessRate, drawn[i])
			}
		}
	}
	page.Screenshot("lab")
}
