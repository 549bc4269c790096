package conformance

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/pool"
)

// proxy is a target.Connector whose traffic a test can read and hold up. Each
// write from the worker is one step.
type proxy struct {
	t        *testing.T
	listener net.Listener
	pool     *pool.Pool
	relays   sync.WaitGroup

	// pauseAt is the step, from 1, that closes paused and waits for resume.
	pauseAt        int
	paused, resume chan struct{}
	// lockSeconds, if set, is how long the server lets this worker keep a lock.
	// The worker's own deadline stays, as the clock of a paused process would.
	lockSeconds *int

	mu         sync.Mutex
	upstream   string
	steps      [][]byte
	deliveries []func(context.Context) error
	verifier   string
	// fault replaces the result of each delivery, as a lost answer would.
	fault error
}

func newProxy(t *testing.T, pauseAt int) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{t: t, listener: listener, pool: pool.New(pool.Options{}), pauseAt: pauseAt, paused: make(chan struct{}), resume: make(chan struct{})}
	t.Cleanup(p.drain)
	p.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.relays.Go(func() { p.relay(client) })
		}
	})
	return p
}

// drain returns once the server has dealt with all that the worker sent.
func (p *proxy) drain() {
	p.pool.Close()
	_ = p.listener.Close()
	p.relays.Wait()
}

func (p *proxy) relay(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	upstream := p.upstream
	p.mu.Unlock()
	server, err := net.Dial("tcp", upstream)
	if err != nil {
		p.t.Error(err)
		return
	}
	defer server.Close()
	p.relays.Go(func() {
		buffer := make([]byte, 64<<10)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			p.step(buffer[:n])
			_, _ = server.Write(buffer[:n])
		}
		_ = server.(*net.TCPConn).CloseWrite()
	})
	_, _ = io.Copy(client, server)
	_, _ = io.Copy(io.Discard, server)
}

func (p *proxy) step(data []byte) {
	p.mu.Lock()
	p.steps = append(p.steps, bytes.Clone(data))
	pause := len(p.steps) == p.pauseAt
	p.mu.Unlock()
	if pause {
		close(p.paused)
		select {
		case <-p.resume:
		case <-p.t.Context().Done():
		}
	}
}

// count returns the number of steps that hold text.
func (p *proxy) count(text string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return countContaining(p.steps, text)
}

// countPassed is count for the steps before the one that is paused.
func (p *proxy) countPassed(text string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return countContaining(p.steps[:p.pauseAt-1], text)
}

// firstStep returns the number of the first step that holds text.
func (p *proxy) firstStep(text string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return 1 + slices.IndexFunc(p.steps, func(step []byte) bool { return bytes.Contains(step, []byte(text)) })
}

func countContaining(steps [][]byte, text string) (n int) {
	for _, step := range steps {
		if bytes.Contains(step, []byte(text)) {
			n++
		}
	}
	return n
}

func (p *proxy) Connect(config target.Config) (target.Target, error) {
	address, err := url.Parse(config.Settings.URL)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.upstream, address.Host = address.Host, p.listener.Addr().String()
	config.Settings.URL = address.String()
	if p.lockSeconds != nil {
		config.Settings.TimeoutSeconds = p.lockSeconds
	}
	connection, err := p.pool.Connect(config)
	return recorded{Target: connection, proxy: p}, err
}

// recorded keeps each delivery, so that a test can replay it.
type recorded struct {
	target.Target
	proxy *proxy
}

func (r recorded) Deliver(ctx context.Context, delivery target.Delivery) error {
	deliver := func(ctx context.Context) error { return r.Target.Deliver(ctx, delivery) }
	r.proxy.deliveries, r.proxy.verifier = append(r.proxy.deliveries, deliver), delivery.Verifier.Value
	if err := deliver(ctx); err != nil {
		return err
	}
	return r.proxy.fault
}
