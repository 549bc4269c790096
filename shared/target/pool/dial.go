package pool

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
)

// sockets tracks what the drivers dial. Some drivers finish dialling or closing in
// the background, so closing a driver does not prove that its sockets are gone.
type sockets struct {
	// ended aborts every dial and closes every socket.
	ended context.Context
	end   context.CancelFunc

	mu      sync.Mutex
	closing bool
	open    sync.WaitGroup
}

func newSockets() *sockets {
	s := &sockets{}
	s.ended, s.end = context.WithCancel(context.Background())
	return s
}

// track wraps a function that dials TCP.
func (s *sockets) track(dial target.Dial) target.Dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if !s.add() {
			return nil, net.ErrClosed
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ended, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			s.open.Done()
			return nil, err
		}
		closeOnce := sync.OnceValue(func() error {
			defer s.open.Done()
			return conn.Close()
		})
		stop := context.AfterFunc(s.ended, func() { _ = closeOnce() })
		return &socket{TCPConn: conn.(*net.TCPConn), close: closeOnce, stop: stop}, nil
	}
}

func (s *sockets) add() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.open.Add(1)
	}
	return !s.closing
}

// close returns once no socket is open. It closes those that are left after grace.
func (s *sockets) close(grace time.Duration) {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	defer time.AfterFunc(grace, s.end).Stop()
	s.open.Wait()
}

// socket embeds the concrete type because drivers probe idle connections through SyscallConn.
type socket struct {
	*net.TCPConn
	close func() error
	stop  func() bool
}

func (s *socket) Close() error {
	s.stop()
	return s.close()
}

// awsServices is where AWS puts, in IPv6, what is link-local in IPv4.
var awsServices = netip.MustParsePrefix("fd00:ec2::/32")

// VetRemote is the target.Registry.Vet that goes with Options.RefuseLocal. It
// looks up no name: what a name resolves to is checked at each connection.
func VetRemote(_ context.Context, settings wire.TargetSettings) error {
	endpoint, err := target.ParseEndpoint(settings)
	if err != nil {
		return err
	}
	address, err := netip.ParseAddr(endpoint.Host)
	name := "." + strings.ToLower(strings.TrimSuffix(endpoint.Host, "."))
	if err == nil && isLocal(address) || strings.HasSuffix(name, ".localhost") {
		return problem.Invalid("url", "must not be a loopback or link-local address in this deployment")
	}
	return nil
}

// refuseLocal is a net.Dialer.Control, which sees the address after the lookup.
func refuseLocal(_, address string, _ syscall.RawConn) error {
	resolved, err := netip.ParseAddrPort(address)
	if err != nil || isLocal(resolved.Addr()) {
		return target.Rejected("%s is a loopback or link-local address, which this deployment does not connect to", address)
	}
	return nil
}

func isLocal(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return !address.IsGlobalUnicast() || awsServices.Contains(address)
}
