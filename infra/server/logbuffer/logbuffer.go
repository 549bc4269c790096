// Package logbuffer keeps a slow reader of the log from blocking its writers.
package logbuffer

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// capacity is about 15,000 audit lines.
	capacity = 4 << 20
	// chunkSize is the most that Linux writes to a pipe without mixing in another writer's bytes.
	chunkSize = 4096
	// stallTimeout is how long Close waits for a reader that takes nothing.
	stallTimeout = 2 * time.Second
)

// Writer passes lines on in the background. It drops and counts those that don't
// fit in its buffer, or that the output refuses.
type Writer struct {
	out    io.Writer
	onLoss func(lines uint64)
	lost   atomic.Uint64

	mu      sync.Mutex
	backlog bytes.Buffer

	wake, progress  chan struct{}
	closing, closed chan struct{}
}

// New returns a Writer to out. Once out has caught up after a loss, onLoss gets
// the number of lines; it may write to the Writer.
func New(out io.Writer, onLoss func(lines uint64)) *Writer {
	w := &Writer{
		out: out, onLoss: onLoss,
		wake: make(chan struct{}, 1), progress: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go w.run()
	return w
}

// Write takes whole lines. It never waits for the output, and never fails.
func (w *Writer) Write(lines []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.backlog.Len()+len(lines) > capacity {
		w.drop(lines)
	} else {
		w.backlog.Write(lines)
		notify(w.wake)
	}
	return len(lines), nil
}

// Lost counts the lines that were dropped.
func (w *Writer) Lost() uint64 { return w.lost.Load() }

// Close writes out the buffer. It reports false if it gave up, because the
// output stalled or ctx ended.
func (w *Writer) Close(ctx context.Context) bool {
	close(w.closing)
	for {
		select {
		case <-w.closed:
			return true
		case <-w.progress:
		case <-time.After(stallTimeout):
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (w *Writer) run() {
	defer close(w.closed)
	var reported uint64
	for open := true; open; {
		select {
		case <-w.wake:
			runtime.Gosched() // On a busy node, the requests that are ready to run then share this write.
		case <-w.closing:
			open = false
		}
		if works, lost := w.flush(), w.Lost(); works && lost > reported {
			w.onLoss(lost - reported)
			reported = lost
			w.flush()
		}
	}
}

// flush empties the backlog, and reports whether it ended with a write that worked.
func (w *Writer) flush() (works bool) {
	for chunk := w.next(); len(chunk) > 0; chunk = w.next() {
		n, err := w.out.Write(chunk)
		w.drop(chunk[n:])
		works = err == nil
		notify(w.progress)
	}
	return works
}

// next takes the lines that fit in a chunk, or one longer line.
func (w *Writer) next() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := w.backlog.Bytes()
	if end := bytes.LastIndexByte(waiting[:min(len(waiting), chunkSize)], '\n'); end >= 0 {
		return bytes.Clone(w.backlog.Next(end + 1))
	}
	line, _ := w.backlog.ReadBytes('\n')
	return line
}

func (w *Writer) drop(lines []byte) { w.lost.Add(uint64(bytes.Count(lines, []byte{'\n'}))) }

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
