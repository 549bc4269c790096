package pool

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
)

// silentServer accepts connections and never answers.
type silentServer struct {
	address        string
	accepted, open atomic.Int32
}

func newSilentServer(t *testing.T) *silentServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &silentServer{address: listener.Addr().String()}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.open.Add(1)
			s.accepted.Add(1)
			go func() {
				defer s.open.Add(-1)
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return s
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestDisconnectKeepsTheBreakerOfATargetThatHangs(t *testing.T) {
	t.Parallel()
	server, p := newSilentServer(t), New(Options{})
	defer p.Close()
	config := target.Config{Settings: wire.TargetSettings{
		Type: wire.TargetPostgres, URL: "postgres://lockstep@" + server.address + "?sslmode=disable", TimeoutSeconds: new(1),
	}}
	inspect := func() error {
		connection, err := p.Connect(config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(t.Context(), config.Timeout())
		defer cancel()
		_, err = connection.Inspect(ctx, "alice")
		return err
	}

	// The timeouts that trip the breaker are spread over two invocations.
	for _, calls := range []int{1, timeoutsToTrip - 1} {
		before := server.accepted.Load()
		var batch sync.WaitGroup
		for range calls {
			batch.Go(func() { _ = inspect() })
		}
		batch.Wait()
		p.Disconnect()
		await(t, "the calls have connected", func() bool { return server.accepted.Load() >= before+int32(calls) })
		await(t, "every connection is closed", func() bool { return server.open.Load() == 0 })
	}
	if err := inspect(); err == nil || !strings.Contains(err.Error(), errTripped.Error()) {
		t.Errorf("after %d timeouts the target was tried again: %v", timeoutsToTrip, err)
	}
}

func TestClosingSocketsLeavesNoneOpenOrOpening(t *testing.T) {
	t.Parallel()
	server, s := newSilentServer(t), newSockets()
	dial := s.track(new(net.Dialer).DialContext)
	forgotten, err := dial(t.Context(), "tcp", server.address)
	if err != nil {
		t.Fatal(err)
	}
	dialling := make(chan struct{})
	var aborted atomic.Bool
	go func() {
		_, _ = s.track(func(ctx context.Context, _, _ string) (net.Conn, error) {
			close(dialling)
			<-ctx.Done()
			aborted.Store(true)
			return nil, ctx.Err()
		})(t.Context(), "tcp", server.address)
	}()
	<-dialling

	s.close(time.Millisecond)
	if _, err := forgotten.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a socket that its driver kept is still open: %v", err)
	}
	if !aborted.Load() {
		t.Error("a dial is still under way")
	}
	if _, err := dial(t.Context(), "tcp", server.address); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a closed driver could dial again: %v", err)
	}
}
