package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/lockstep/lockstep/infra/lab/scenario"
)

const (
	requestTimeout = 20 * time.Second
	maxAnswerSize  = 1 << 20
)

// ParseURL checks the address of a service.
func ParseURL(text string) (*url.URL, error) {
	service, err := url.Parse(text)
	if err != nil || service.Scheme != "http" && service.Scheme != "https" || service.Hostname() == "" ||
		service.User != nil || service.RawQuery != "" || service.Fragment != "" {
		// The value is not quoted, since it may hold a password.
		return nil, errors.New("--url must be http://HOST[:PORT][/PATH] or https://..., with no user, query or fragment")
	}
	return service, nil
}

// client talks to one service and to nothing else, at a bounded rate.
type client struct {
	service *url.URL
	// transport is used bare: unlike an http.Client it never follows a redirect.
	// It has no proxy either.
	transport *http.Transport
	limiter   *rate.Limiter

	requests, unanswered atomic.Int64
	lastFailure          atomic.Pointer[answer]
}

func newClient(config Config) *client {
	return &client{
		service: config.URL,
		transport: &http.Transport{
			DialContext: config.dial, MaxResponseHeaderBytes: maxAnswerSize,
			MaxConnsPerHost: config.Workers, MaxIdleConnsPerHost: config.Workers,
			// Many servers close a quiet connection after 5 seconds. A request that
			// races with that gets no answer, and leaves its trial undecided.
			IdleConnTimeout: 4 * time.Second,
		},
		limiter: rate.NewLimiter(rate.Limit(config.Rate), config.Workers),
	}
}

// answer is what came back, or else why nothing did.
type answer struct {
	status int
	body   []byte
	err    error
	// took leaves out the wait for the rate limit.
	took time.Duration
}

func (a answer) ok() bool { return a.err == nil && a.status/100 == 2 }

// failed reports whether the outcome is unknown.
func (a answer) failed() bool {
	return a.err != nil || a.status >= http.StatusInternalServerError || a.status == http.StatusRequestTimeout
}

// String leaves the body out, since it may echo a secret.
func (a answer) String() string {
	switch {
	case a.err != nil:
		return "no answer (" + a.err.Error() + ")"
	case a.status/100 == 3:
		return fmt.Sprintf("status %d, a redirect, which is not followed", a.status)
	}
	return fmt.Sprintf("status %d %s", a.status, http.StatusText(a.status))
}

// admitted marks the context of a call whose first request has already passed the rate limit.
type admitted struct{}

// together starts calls at the same moment, and waits for them. It waits for the
// rate limit beforehand, which would otherwise spread them out.
func (c *client) together(ctx context.Context, n int, call func(ctx context.Context, i int)) {
	_ = c.limiter.WaitN(ctx, n) // If ctx has ended, so will each call.
	gate := make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			paid := context.WithValue(ctx, admitted{}, new(atomic.Bool))
			<-gate
			call(paid, i)
		})
	}
	close(gate)
	calls.Wait()
}

func (c *client) send(ctx context.Context, request *scenario.Request, values scenario.Values) answer {
	if used, paid := ctx.Value(admitted{}).(*atomic.Bool); !paid || used.Swap(true) {
		if err := c.limiter.Wait(ctx); err != nil {
			return answer{err: err}
		}
	}
	c.requests.Add(1)
	began := time.Now()
	got := c.exchange(ctx, request, values)
	got.took = time.Since(began)
	if got.failed() {
		c.unanswered.Add(1)
		c.lastFailure.Store(&got)
	}
	return got
}

func (c *client) exchange(ctx context.Context, request *scenario.Request, values scenario.Values) answer {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	built, err := request.Build(ctx, c.service, values)
	if err != nil {
		return answer{err: err}
	}
	response, err := c.transport.RoundTrip(built)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize+1))
	if len(body) > maxAnswerSize {
		return answer{err: fmt.Errorf("the body is over %d MiB", maxAnswerSize>>20)}
	}
	return answer{status: response.StatusCode, body: body, err: err}
}
