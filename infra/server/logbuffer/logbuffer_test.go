package logbuffer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

const lineSize = 256

func writeLines(w io.Writer, from, to int) {
	for i := from; i < to; i++ {
		fmt.Fprintf(w, "%0*d\n", lineSize-1, i)
	}
}

func newWriter(out writerFunc) (w *Writer) {
	w = New(out, func(lines uint64) { fmt.Fprintln(w, "lost", lines) })
	return w
}

func TestAReaderThatKeepsUpGetsEveryLineWholeAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got, want bytes.Buffer
		w := newWriter(func(p []byte) (int, error) {
			if lines := bytes.Count(p, []byte("\n")); p[len(p)-1] != '\n' || len(p) > chunkSize && lines > 1 {
				t.Errorf("a write of %d bytes and %d lines could be mixed with another's", len(p), lines)
			}
			time.Sleep(10 * time.Millisecond)
			return got.Write(p)
		})
		both, burst := io.MultiWriter(w, &want), capacity/lineSize*3/4
		for round := range 3 {
			time.Sleep(10 * time.Second)
			writeLines(both, round*burst, (round+1)*burst)
			fmt.Fprintln(both, strings.Repeat("long", chunkSize))
		}
		// The last burst takes several times stallTimeout to write.
		if !w.Close(t.Context()) || w.Lost() != 0 || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("got %d of %d bytes, and %d lines were lost", got.Len(), want.Len(), w.Lost())
		}
	})
}

func TestAStalledReaderCostsLinesAndNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got, want bytes.Buffer
		resume := make(chan struct{})
		w := newWriter(func(p []byte) (int, error) {
			<-resume
			return got.Write(p)
		})
		const kept = 1 + capacity/lineSize
		writeLines(w, 0, 1)
		synctest.Wait()
		writeLines(w, 1, kept)
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() { writeLines(w, kept, kept+250) })
		}
		writers.Wait()
		if w.Lost() != 1000 {
			t.Errorf("%d lines were lost", w.Lost())
		}

		close(resume)
		writeLines(&want, 0, kept)
		if want.WriteString("lost 1000\n"); !w.Close(t.Context()) || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("got %d of %d bytes", got.Len(), want.Len())
		}
	})
}

func TestLinesThatTheOutputRefusesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := 2*lineSize + 10
		w := newWriter(func(p []byte) (int, error) {
			n := min(room, len(p))
			if room -= n; n < len(p) {
				return n, syscall.ENOSPC
			}
			return n, nil
		})
		writeLines(w, 0, 100)
		if !w.Close(t.Context()) || w.Lost() != 98 {
			t.Errorf("%d lines were lost", w.Lost())
		}
	})
}

func TestCloseGivesUp(t *testing.T) {
	const limit = 30 * time.Second
	for perWrite, want := range map[time.Duration]time.Duration{time.Hour: stallTimeout, time.Second: limit} {
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(func(p []byte) (int, error) {
				time.Sleep(perWrite)
				return len(p), nil
			})
			writeLines(w, 0, 1000)
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			if began := time.Now(); w.Close(ctx) || time.Since(began) != want {
				t.Errorf("at %s a write, Close took %s", perWrite, time.Since(began))
			}
			<-w.closed
		})
	}
}
