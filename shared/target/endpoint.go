package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/textfile"
)

// Dial opens a TCP connection. Every connection to a target goes through one.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Endpoint is where a target is, and how the connection to it is protected.
type Endpoint struct {
	Host string
	Port uint16
	// User is the account to connect as, and Database the URL's path without its slash.
	User, Database string
	// TLS is nil for a plain connection. It always verifies the server's name.
	TLS *tls.Config
}

// Address is host:port.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Loopback reports whether the host is localhost or a loopback address. It looks up no name.
func (e Endpoint) Loopback() bool {
	address, err := netip.ParseAddr(e.Host)
	return strings.EqualFold(e.Host, "localhost") || err == nil && address.IsLoopback()
}

// Secure makes the TLS handshake on conn, and closes conn if that fails.
func (e Endpoint) Secure(ctx context.Context, conn net.Conn) (net.Conn, error) {
	secured := tls.Client(conn, e.TLS)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return secured, nil
}

// ParseEndpoint reads a target's URL and TLS options. No error repeats the URL,
// which may hold a password by mistake.
func ParseEndpoint(s wire.TargetSettings) (Endpoint, error) {
	t, known := typeNamed(s.Type)
	if !known {
		return Endpoint{}, errUnknownType()
	}
	malformed := problem.Invalid("url", "must have the form %s", t.URL.Example)
	u, err := url.Parse(s.URL)
	if err != nil {
		return Endpoint{}, malformed
	}
	if _, set := u.User.Password(); set || !t.URL.AnyQuery && u.Query().Has("password") {
		return Endpoint{}, problem.Invalid("url", "must not hold a password: put it in secret")
	}
	scheme, known := t.Scheme(u.Scheme)
	if !known || !t.URL.allows(u) {
		return Endpoint{}, malformed
	}
	if strings.Contains(u.Host, ",") {
		return Endpoint{}, problem.Invalid("url", "must have one host; for a cluster, use a name that follows the primary")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), strconv.Itoa(scheme.Port)), 10, 16)
	if err != nil || port == 0 {
		return Endpoint{}, problem.Invalid("url", "must have a port from 1 to 65535")
	}
	e := Endpoint{Host: u.Hostname(), Port: uint16(port), User: u.User.Username(), Database: strings.TrimPrefix(u.Path, "/")}

	mustEncrypt := !e.Loopback() && !s.AllowInsecure
	encrypt := scheme.TLS || s.StartTLS
	if t.URL.TLSQueries != nil {
		encrypt = encrypt || t.URL.TLSQueries[u.RawQuery] || u.RawQuery == "" && (mustEncrypt || s.CACertificate != "")
	}
	switch {
	case scheme.TLS && s.StartTLS:
		return Endpoint{}, problem.Invalid("startTls", "is for a URL without TLS; %s:// has it already", scheme.Name)
	case encrypt:
		e.TLS, err = tlsConfig(e.Host, s.CACertificate)
		return e, err
	case mustEncrypt:
		return Endpoint{}, problem.Invalid("url", "must use TLS off loopback, as in %s, unless allowInsecure is set", t.URL.Example)
	case s.CACertificate != "":
		return Endpoint{}, problem.Invalid("caCertificate", "has no effect, because url does not use TLS")
	}
	return e, nil
}

// allows reports whether the URL has the parts that the form needs, and no part that
// would be ignored.
func (f URLForm) allows(u *url.URL) bool {
	path := strings.TrimPrefix(u.Path, "/")
	_, isTLSQuery := f.TLSQueries[u.RawQuery]
	switch {
	case u.Hostname() == "", u.Fragment != "", strings.ContainsFunc(u.User.Username()+u.Path, unicode.IsControl):
		return false
	case f.User == NoUser && u.User != nil, f.User == RequiredUser && u.User.Username() == "":
		return false
	}
	return (path == "" || f.AnyPath || slices.Contains(f.Paths, path)) && (u.RawQuery == "" || f.AnyQuery || isTLSQuery)
}

func tlsConfig(host, caCertificate string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if caCertificate == "" {
		return config, nil
	}
	if strings.Contains(caCertificate, "PRIVATE KEY") {
		return nil, problem.Invalid("caCertificate", "must not hold a private key")
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(textfile.TrimMark(caCertificate))) {
		return nil, problem.Invalid("caCertificate", "must be the text of PEM certificates, from -----BEGIN CERTIFICATE-----")
	}
	return config, nil
}
