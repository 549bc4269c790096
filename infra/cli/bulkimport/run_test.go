package bulkimport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep/lockstep/shared/client"
)

// endless is a file of users named after their lines, which counts those it has given.
func endless(t *testing.T, lines int) (*File[Password], *atomic.Int64) {
	t.Helper()
	r, w := io.Pipe()
	t.Cleanup(func() { r.Close() })
	written := new(atomic.Int64)
	go func() {
		defer w.Close()
		for line := 1; line <= lines; line++ {
			if _, err := fmt.Fprintf(w, "%d:%s\n", line, ssha); err != nil {
				return
			}
			written.Add(1)
		}
	}()
	file, err := ReadPasswords(r, Options{Format: Auto})
	if err != nil {
		t.Fatal(err)
	}
	return file, written
}

func TestRowsRunInParallelAndAreReportedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, _ := endless(t, 400)
		var running, peak atomic.Int64
		var bad []BadRow
		tally, err := Job[Password]{
			File: file, Parallel: 8,
			Sender: OneByOne(func(_ context.Context, row Password) error {
				for now, old := running.Add(1), peak.Load(); now > old && !peak.CompareAndSwap(old, now); {
					old = peak.Load()
				}
				defer running.Add(-1)
				line, _ := strconv.ParseUint(row.UserID, 10, 64)
				time.Sleep(time.Duration(1 + rand.New(rand.NewPCG(line, 0)).IntN(1000)))
				switch {
				case line >= 398:
					return &client.Error{Code: client.InvalidRequest, Detail: "no"}
				case line%4 == 0:
					return &client.Error{Code: client.Exists}
				}
				return nil
			}),
			Report: func(row BadRow) { bad = append(bad, row) }, Progress: func(int) {},
		}.Run(t.Context())
		if err != nil || tally != (Tally{Imported: 298, Existing: 99, Bad: 3}) || peak.Load() != 8 {
			t.Errorf("got %+v, %v, with %d at once", tally, err, peak.Load())
		}
		if diff := cmp.Diff([]BadRow{{398, "no"}, {399, "no"}, {400, "no"}}, bad); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAnErrorThatWouldAffectEveryRowStopsTheReading(t *testing.T) {
	for _, cause := range []error{&client.Error{Code: client.Unauthorized}, errors.New("connection refused")} {
		synctest.Test(t, func(t *testing.T) {
			file, written := endless(t, 1_000_000)
			tally, err := Job[Password]{File: file, Parallel: 4, Progress: func(int) {}, Sender: OneByOne(func(_ context.Context, row Password) error {
				if row.UserID == "1000" {
					return cause
				}
				return nil
			})}.Run(t.Context())
			synctest.Wait()
			if !errors.Is(err, cause) || tally != (Tally{Imported: 999}) || written.Load() > 1100 {
				t.Errorf("got %+v, %v, after reading %d lines", tally, err, written.Load())
			}
		})
	}
}
