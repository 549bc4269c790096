package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lockstep/lockstep/shared/target"
)

const (
	mechanism = "SCRAM-SHA-256"
	// md5Fingerprint stands for any MD5 password, of which a login shows nothing.
	md5Fingerprint  = "md5"
	maxMessageBytes = 8 << 10
)

var (
	serverFirst = regexp.MustCompile(`^r=[^,]+,s=([^,]+),i=(\d+)`)
	errNoSCRAM  = target.Rejected("pg_hba.conf does not use scram-sha-256 for this role from this address, so Lockstep cannot see which password it holds")
	errPooled   = target.Rejected("a connection pooler answers logins in the server's place, so Lockstep cannot see which password a role holds unless it may read pg_authid; check the target for the grant")
)

// handshakeFingerprint begins a SCRAM login as the role and hangs up once the server has
// shown the salt. No proof is sent, so the server counts and logs no failure.
func (t *Target) handshakeFingerprint(ctx context.Context, open *pgx.Conn, s session, role string) (string, error) {
	// A pooler makes up the process ID that it gives a client. The salt that it shows
	// may be made up too, or come from an old copy, and nothing tells which.
	if s.pid != open.PgConn().PID() {
		return "", errPooled
	}
	// The host's name may have other addresses, of standbys.
	socket, err := t.dial(ctx, "tcp", open.PgConn().Conn().RemoteAddr().String())
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn, err := t.secure(ctx, socket)
	if err != nil {
		_ = socket.Close()
		return "", err
	}
	defer conn.Close()

	server := pgproto3.NewFrontend(conn, conn)
	server.SetMaxBodyLen(maxMessageBytes)
	reply, err := exchange(server, &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersion30,
		Parameters:      map[string]string{"user": role, "database": t.endpoint.Database, "application_name": "lockstep"},
	})
	if _, offered := reply.(*pgproto3.AuthenticationSASL); offered {
		reply, err = exchange(server, &pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte("n,,n=,r=" + rand.Text())})
	}
	switch reply := reply.(type) {
	case nil:
		return "", err
	case *pgproto3.ErrorResponse:
		return "", pgconn.ErrorResponseToPgError(reply)
	case *pgproto3.AuthenticationMD5Password:
		return md5Fingerprint, nil
	case *pgproto3.AuthenticationSASLContinue:
		if found := serverFirst.FindSubmatch(reply.Data); found != nil {
			return fmt.Sprintf("%s$%s:%s", mechanism, found[2], found[1]), nil
		}
	}
	return "", errNoSCRAM
}

func exchange(server *pgproto3.Frontend, message pgproto3.FrontendMessage) (pgproto3.BackendMessage, error) {
	server.Send(message)
	if err := server.Flush(); err != nil {
		return nil, err
	}
	return server.Receive()
}

func (t *Target) secure(ctx context.Context, socket net.Conn) (net.Conn, error) {
	if t.endpoint.TLS == nil {
		return socket, nil
	}
	client := pgproto3.NewFrontend(socket, socket)
	client.Send(&pgproto3.SSLRequest{})
	if err := client.Flush(); err != nil {
		return nil, err
	}
	var answer [1]byte
	if _, err := io.ReadFull(socket, answer[:]); err != nil {
		return nil, err
	}
	if answer[0] != 'S' {
		return nil, errors.New("the server refused TLS")
	}
	return t.endpoint.Secure(ctx, socket)
}
