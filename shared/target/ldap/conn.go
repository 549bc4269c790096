package ldap

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/go-ldap/ldap/v3"

	"github.com/lockstep/lockstep/shared/target"
)

// conn is a bound connection. The library takes no context, so a call is ended by
// closing the socket under it.
type conn struct {
	*ldap.Conn
	socket net.Conn
}

func (c conn) run(ctx context.Context, call func(*ldap.Conn) error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	err := call(c.Conn)
	if !stop() {
		_ = c.Close()
		if err != nil {
			return ctx.Err()
		}
	}
	return classify(err)
}

// withConn runs call on an idle connection, or a new one. After a timeout the idle ones
// are dropped, since they may all be dead.
func (t *Target) withConn(ctx context.Context, call func(*ldap.Conn) error) error {
	c, err := t.take(ctx)
	if err != nil {
		return err
	}
	defer t.put(c)
	err = c.run(ctx, call)
	if errors.Is(err, context.DeadlineExceeded) {
		t.closeIdle()
	}
	return err
}

func (t *Target) take(ctx context.Context) (conn, error) {
	t.mu.Lock()
	for len(t.idle) > 0 {
		c := t.idle[0]
		t.idle = t.idle[1:]
		if !c.IsClosing() {
			t.mu.Unlock()
			return c, nil
		}
	}
	t.mu.Unlock()
	return t.connect(ctx)
}

func (t *Target) put(c conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(t.idle) == target.DefaultMaxCalls {
		_ = c.Close()
		return
	}
	t.idle = append(t.idle, c)
}

// Close ends the idle connections, and each other one when its call ends.
func (t *Target) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.closeIdle()
}

func (t *Target) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.idle {
		_ = c.Close()
	}
	t.idle = nil
}

func (t *Target) connect(ctx context.Context) (conn, error) {
	socket, err := t.dial(ctx, "tcp", t.endpoint.Address())
	if err != nil {
		return conn{}, err
	}
	stream, direct := socket, t.endpoint.TLS != nil && !t.config.Settings.StartTLS
	if direct {
		if stream, err = t.endpoint.Secure(ctx, socket); err != nil {
			return conn{}, err
		}
	}
	c := conn{Conn: ldap.NewConn(stream, direct), socket: socket}
	c.Start()
	err = c.run(ctx, func(c *ldap.Conn) error {
		if t.config.Settings.StartTLS {
			if err := c.StartTLS(t.endpoint.TLS); err != nil {
				return fmt.Errorf("StartTLS: %v", err) //nolint:errorlint // Like any failed handshake, it is a transient error.
			}
		}
		return c.Bind(t.config.Settings.BindDN, t.config.Secret)
	})
	if err != nil {
		_ = c.Close()
		return conn{}, err
	}
	return c, nil
}

// refused reports whether err is a result that the server would give again.
func refused(err error) bool {
	result, ok := errors.AsType[*ldap.Error](err)
	return ok && (result.ResultCode < ldap.ErrorNetwork || result.ResultCode > ldap.ErrorEmptyPassword) &&
		!ldap.IsErrorAnyOf(err, ldap.LDAPResultBusy, ldap.LDAPResultUnavailable, ldap.LDAPResultTimeLimitExceeded, ldap.LDAPResultOther)
}

func classify(err error) error {
	if refused(err) {
		return target.Rejected("%v", err)
	}
	return err
}
