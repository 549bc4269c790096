package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func tlsFiles(t *testing.T) TLS {
	return TLS{TLSCert: filepath.Join(t.TempDir(), "cert.pem"), TLSKey: filepath.Join(t.TempDir(), "key.pem")}
}

// issue writes a new self-signed certificate for loopback, as Windows would save it.
func issue(t *testing.T, files TLS) *x509.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	for file, block := range map[string]*pem.Block{files.TLSCert: {Type: "CERTIFICATE", Bytes: certificate}, files.TLSKey: {Type: "PRIVATE KEY", Bytes: private}} {
		require.NoError(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(string(pem.EncodeToMemory(block)), "\n", "\r\n")), 0o600))
	}
	parsed, err := x509.ParseCertificate(certificate)
	require.NoError(t, err)
	return parsed
}

func TestTheAPISpeaksOnlyModernTLS(t *testing.T) {
	config, roots := Defaults(t.TempDir()), x509.NewCertPool()
	config.TLS = tlsFiles(t)
	roots.AddCert(issue(t, config.TLS))
	node := start(t, config)
	healthy := func(url string, version uint16) bool {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: version, MaxVersion: version}}
		defer transport.CloseIdleConnections()
		response, err := (&http.Client{Transport: transport}).Get(url + "/healthz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	for version, want := range map[uint16]bool{tls.VersionTLS11: false, tls.VersionTLS12: true, tls.VersionTLS13: true} {
		if healthy(node.URL, version) != want {
			t.Errorf("%s at %s: want served = %v", tls.VersionName(version), node.URL, want)
		}
	}
	if healthy(strings.Replace(node.URL, "https:", "http:", 1), tls.VersionTLS13) {
		t.Error("plain HTTP was served")
	}
}

func TestARenewedCertificateIsUsedOnceItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, renewed := tlsFiles(t), tlsFiles(t)
		first, second := issue(t, files), issue(t, renewed)
		node := &Node{log: slog.New(slog.DiscardHandler)}
		config, err := node.secure(t.Context(), files)
		require.NoError(t, err)
		for _, job := range node.jobs {
			go func(ctx context.Context) { _ = job(ctx) }(t.Context())
		}
		wantServed := func(want *x509.Certificate) {
			t.Helper()
			time.Sleep(time.Minute)
			if got, err := config.GetCertificate(nil); err != nil || !got.Leaf.Equal(want) {
				t.Errorf("the other certificate is served (%v)", err)
			}
		}

		require.NoError(t, os.Rename(renewed.TLSCert, files.TLSCert))
		wantServed(first)
		require.NoError(t, os.Rename(renewed.TLSKey, files.TLSKey))
		wantServed(second)
	})
}
