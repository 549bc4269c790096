package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/shared/platform/textfile"
)

// TLS is the flags that make the API speak HTTPS.
type TLS struct {
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"PEM certificate chain for HTTPS; a renewed one is picked up."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"PEM private key of --tls-cert."`
}

// certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	files   TLS
	current atomic.Pointer[tls.Certificate]
}

// secure returns nil if the API is to speak plain HTTP.
func (n *Node) secure(ctx context.Context, files TLS) (*tls.Config, error) {
	if files == (TLS{}) {
		return nil, nil
	}
	if files.TLSCert == "" || files.TLSKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	c := &certificate{files: files}
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	n.repeat(c.renewal())
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
	}, nil
}

func (c *certificate) renewal() periodic {
	return periodic{name: "reading of the TLS certificate", every: 10 * time.Second, do: c.load}
}

// load keeps the last good pair if the files are damaged, or half replaced.
func (c *certificate) load(context.Context) error {
	chain, err := textfile.Read(c.files.TLSCert)
	if err != nil {
		return fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := textfile.Read(c.files.TLSKey)
	if err != nil {
		return fmt.Errorf("--tls-key: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("%s and %s are not a PEM certificate and its key: %w", c.files.TLSCert, c.files.TLSKey, err)
	}
	c.current.Store(&pair)
	return nil
}
