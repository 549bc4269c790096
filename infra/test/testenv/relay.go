package testenv

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Relay is a TCP proxy that plays the network between a client and a server.
type Relay struct {
	// Address is the host:port that clients connect to.
	Address string

	upstream atomic.Pointer[string]
	// Only the connections that began in the current generation carry data.
	generation atomic.Int64
	frozen     sync.RWMutex
	accepted   atomic.Int64
	sent       atomic.Int64
}

// StartRelay relays to a host:port until the test ends.
func StartRelay(t testing.TB, upstream string) *Relay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
	})
	r := &Relay{Address: listener.Addr().String()}
	r.Switch(upstream)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.accepted.Add(1)
			go r.serve(ctx, client)
		}
	}()
	return r
}

// Switch sends new connections to another server, as a change in DNS does.
func (r *Relay) Switch(upstream string) { r.upstream.Store(&upstream) }

// Silence makes the open connections lose everything from now on, a hang-up
// included, as a firewall that has forgotten them does. New ones work.
func (r *Relay) Silence() { r.generation.Add(1) }

// Freeze holds back the data of old and new connections until thaw is called.
func (r *Relay) Freeze() (thaw func()) {
	r.frozen.Lock()
	return sync.OnceFunc(r.frozen.Unlock)
}

// Connections is how many connections clients have opened.
func (r *Relay) Connections() int { return int(r.accepted.Load()) }

// Sends is how many times clients have sent data. For small requests, each is a round trip.
func (r *Relay) Sends() int { return int(r.sent.Load()) }

func (r *Relay) serve(ctx context.Context, client net.Conn) {
	generation := r.generation.Load()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", *r.upstream.Load())
	if err != nil {
		_ = client.Close()
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	context.AfterFunc(ctx, hangUp)
	forward := func(to, from net.Conn) {
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			r.frozen.RLock()
			silent := r.generation.Load() != generation
			r.frozen.RUnlock()
			switch {
			case silent:
				return
			case err != nil:
				hangUp()
				return
			case from == client:
				r.sent.Add(1)
			}
			_, _ = to.Write(buffer[:n])
		}
	}
	go forward(server, client)
	forward(client, server)
}
