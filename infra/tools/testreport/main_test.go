package main

import (
	"strings"
	"testing"
)

func TestReportShowsFailuresAndNamesSkips(t *testing.T) {
	const events = `
{"Action":"build-output","Output":"b.go:1: undefined: x\n"}
{"Action":"start","Package":"m/a"}
{"Action":"output","Package":"m/a","Test":"TestGood","Output":"    a_test.go:1: chatter\n"}
{"Action":"pass","Package":"m/a","Test":"TestGood"}
{"Action":"output","Package":"m/a","Test":"TestFar","Output":"    a_test.go:2: needs PostgreSQL\n"}
{"Action":"skip","Package":"m/a","Test":"TestFar"}
{"Action":"output","Package":"m/a","Test":"TestBad","Output":"=== RUN   TestBad\n"}
{"Action":"output","Package":"m/a","Test":"TestBad","Output":"    a_test.go:3: got 1\n"}
{"Action":"fail","Package":"m/a","Test":"TestBad"}
{"Action":"output","Package":"m/a","Test":"TestHung","Output":"panic: test timed out\n"}
{"Action":"output","Package":"m/a","Output":"FAIL\tm/a\n"}
{"Action":"fail","Package":"m/a"}`
	const want = "b.go:1: undefined: x\n    a_test.go:3: got 1\nFAIL\tm/a\npanic: test timed out\n" +
		"\nSkipped: needs PostgreSQL\n  a.TestFar\n\n1 passed, 1 failed, 1 skipped\n"
	var out strings.Builder
	skipped, err := report(strings.NewReader(events), &out)
	if err != nil || skipped != 1 || out.String() != want {
		t.Errorf("got %d skipped, error %v and\n%s\nwant\n%s", skipped, err, &out, want)
	}
}
