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

const maxURLBytes = 2048

// MaxCalls is the most calls that one process has under way on one target.
const MaxCalls = 8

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

// Loopback reports whether the host is this machine by its very name.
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

type urlScheme struct {
	name string
	kind wire.TargetType
	port string
	tls  bool
}

var urlSchemes = []urlScheme{
	{"https", wire.TargetWebhook, "443", true},
	{"http", wire.TargetWebhook, "80", false},
	{"ldaps", wire.TargetLDAP, "636", true},
	{"ldap", wire.TargetLDAP, "389", false},
	{"postgres", wire.TargetPostgres, "5432", false},
	{"postgresql", wire.TargetPostgres, "5432", false},
	{"mysql", wire.TargetMySQL, "3306", false},
	{"mariadb", wire.TargetMySQL, "3306", false},
	{"rediss", wire.TargetRedis, "6379", true},
	{"redis", wire.TargetRedis, "6379", false},
}

var exampleURLs = map[wire.TargetType]string{
	wire.TargetWebhook:  "https://HOST/PATH",
	wire.TargetLDAP:     "ldaps://HOST[:PORT]",
	wire.TargetPostgres: "postgres://USER@HOST[:PORT][/DATABASE][?sslmode=verify-full|disable]",
	wire.TargetMySQL:    "mysql://USER@HOST[:PORT][/DATABASE][?tls=true|false]",
	wire.TargetRedis:    "rediss://USER@HOST[:PORT]",
}

// tlsQueries are the only queries that a database's URL may have, and whether
// they ask for TLS. A driver's other parameters can name local files.
var tlsQueries = map[wire.TargetType]map[string]bool{
	wire.TargetPostgres: {"sslmode=verify-full": true, "sslmode=require": true, "sslmode=disable": false},
	wire.TargetMySQL:    {"tls=true": true, "tls=false": false},
}

// ParseEndpoint reads a target's URL and TLS options. No error repeats the URL,
// which may hold a password by mistake.
func ParseEndpoint(s wire.TargetSettings) (Endpoint, error) {
	malformed := problem.Invalid("url", "must have the form %s", exampleURLs[s.Type])
	if len(s.URL) > maxURLBytes {
		return Endpoint{}, problem.Invalid("url", "must be at most %d bytes", maxURLBytes)
	}
	u, err := url.Parse(s.URL)
	if err != nil {
		return Endpoint{}, malformed
	}
	if _, set := u.User.Password(); set || s.Type != wire.TargetWebhook && u.Query().Has("password") {
		return Endpoint{}, problem.Invalid("url", "must not hold a password: put it in secret")
	}
	i := slices.IndexFunc(urlSchemes, func(scheme urlScheme) bool { return scheme.name == u.Scheme && scheme.kind == s.Type })
	if i < 0 || !wellFormed(s.Type, u) {
		return Endpoint{}, malformed
	}
	if strings.Contains(u.Host, ",") {
		return Endpoint{}, problem.Invalid("url", "must have one host; for a cluster, use a name that follows the primary")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), urlSchemes[i].port), 10, 16)
	if err != nil || port == 0 {
		return Endpoint{}, problem.Invalid("url", "must have a port from 1 to 65535")
	}
	e := Endpoint{Host: u.Hostname(), Port: uint16(port), User: u.User.Username(), Database: strings.TrimPrefix(u.Path, "/")}

	mustEncrypt := !e.Loopback() && !s.AllowInsecure
	encrypt := urlSchemes[i].tls || s.StartTLS
	if queries, isDatabase := tlsQueries[s.Type]; isDatabase {
		encrypt = queries[u.RawQuery] || u.RawQuery == "" && (mustEncrypt || s.CACertificate != "")
	}
	switch {
	case urlSchemes[i].tls && s.StartTLS:
		return Endpoint{}, problem.Invalid("startTls", "is for ldap:// URLs; ldaps:// has TLS already")
	case encrypt:
		e.TLS, err = tlsConfig(e.Host, s.CACertificate)
		return e, err
	case mustEncrypt:
		return Endpoint{}, problem.Invalid("url", "must use TLS off loopback, as in %s, unless allowInsecure is set", exampleURLs[s.Type])
	case s.CACertificate != "":
		return Endpoint{}, problem.Invalid("caCertificate", "has no effect, because url does not use TLS")
	}
	return e, nil
}

// wellFormed reports whether the URL has the parts that its type needs, and no
// part that would be ignored.
func wellFormed(kind wire.TargetType, u *url.URL) bool {
	if u.Hostname() == "" || u.Fragment != "" || strings.ContainsFunc(u.User.Username()+u.Path, unicode.IsControl) {
		return false
	}
	path := strings.TrimPrefix(u.Path, "/")
	switch kind {
	case wire.TargetWebhook:
		return u.User == nil
	case wire.TargetLDAP:
		return u.User == nil && path == "" && u.RawQuery == ""
	case wire.TargetRedis:
		return (path == "" || path == "0") && u.RawQuery == ""
	default:
		_, known := tlsQueries[kind][u.RawQuery]
		return u.User.Username() != "" && (known || u.RawQuery == "")
	}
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
