package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	// requestDeadline is longer than any wait for a task, and ends before a proxy's usual 30
	// seconds, so that callers get a 503 from Lockstep.
	requestDeadline = 25 * time.Second

	headerTimeout = 10 * time.Second
	readTimeout   = 15 * time.Second
	writeTimeout  = requestDeadline + 5*time.Second
	// idleTimeout is longer than a load balancer's, which must hang up first.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
)

// listener is an open port. It speaks plain HTTP unless tls is set.
type listener struct {
	net.Listener
	tls *tls.Config
}

func (n *Node) listen(ctx context.Context, flag, address string) (listener, error) {
	port, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err // The rest repeats the address.
	}
	if err != nil {
		return listener{}, fmt.Errorf("cannot listen on %s (%w); choose another address with %s", address, err, flag)
	}
	n.opened = append(n.opened, port)
	return listener{Listener: port}, nil
}

func (l listener) address() net.TCPAddr { return *l.Addr().(*net.TCPAddr) }

// url is where a caller on this machine finds the port.
func (l listener) url() string {
	address := l.address()
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if l.tls != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// serve answers requests until ctx ends, and then finishes those that have begun.
func (l listener) serve(ctx context.Context, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           withDeadline(handler),
		TLSConfig:         l.tls,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if l.tls != nil {
			failed <- server.ServeTLS(l.Listener, "", "")
		} else {
			failed <- server.Serve(l.Listener)
		}
	}()
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("serve %s: %w", l.url(), err), server.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		log.Warn("closing connections that are still busy")
		return server.Close()
	}
	return nil
}

func withDeadline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestDeadline)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
