package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// caller is one connection. It costs far less than http.Client, which would take
// so much of the machine that every ratio moved towards 1.
type caller struct {
	id      int
	key     string
	conn    net.Conn
	answers *bufio.Reader
	request []byte
	body    bytes.Buffer
}

type statusError struct {
	status int
	body   string
}

func (e statusError) Error() string { return fmt.Sprintf("%d %s", e.status, e.body) }

// do returns the body of a success, which lasts until the next call. Each further header ends in CRLF.
func (c *caller) do(method, path, headers, body string) ([]byte, error) {
	c.request = fmt.Appendf(c.request[:0], "%s %s HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n%s", method, path, c.key, len(body), headers, body)
	if _, err := c.conn.Write(c.request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err := io.Copy(&c.body, response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode >= 300 {
		return nil, statusError{response.StatusCode, c.body.String()}
	}
	return c.body.Bytes(), nil
}

func (c *caller) post(path, body string) error {
	_, err := c.do(http.MethodPost, path, "", body)
	return err
}

func callJSON[Answer any](c *caller, method, path, headers, body string) (answer Answer, err error) {
	text, err := c.do(method, path, headers, body)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(text, &answer)
}

// trial is the result of one timed run.
type trial struct {
	// rate is the operations in a second.
	rate      float64
	latencies latencies
}

// latencies are sorted.
type latencies []time.Duration

// ms is a quantile in milliseconds.
func (l latencies) ms(quantile float64) float64 {
	return l[int(quantile*float64(len(l)-1))].Seconds() * 1000
}

// drive has each caller repeat an operation without a pause. Any error fails the benchmark.
func drive(b *testing.B, s endpoint, callers int, length time.Duration, operation func(*caller) error) trial {
	b.Helper()
	var group sync.WaitGroup
	times, began := make([]latencies, callers), time.Now()
	for id := range callers {
		c := s.dial(b, id)
		group.Go(func() {
			defer c.conn.Close()
			for at := time.Now(); len(times[id]) == 0 || at.Sub(began) < length; {
				if err := operation(c); err != nil {
					b.Error(err)
					return
				}
				now := time.Now()
				times[id], at = append(times[id], now.Sub(at)), now
			}
		})
	}
	if group.Wait(); b.Failed() {
		b.FailNow()
	}
	took, all := time.Since(began), slices.Concat(times...)
	slices.Sort(all)
	return trial{rate: float64(len(all)) / took.Seconds(), latencies: all}
}
