package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/infra/server/alert"
	"github.com/lockstep/lockstep/shared/contract/signing"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/platform/metrics"
	"github.com/lockstep/lockstep/shared/platform/textfile"
	"github.com/lockstep/lockstep/shared/target"
)

// Monitoring is the flags for watching a node.
type Monitoring struct {
	MetricsListen   string `placeholder:"ADDRESS" help:"Serve Prometheus metrics at /metrics on this address, without a key."`
	AlertURL        string `placeholder:"URL" help:"Webhook that is told of syncs that fail."`
	AlertSecretFile string `placeholder:"FILE" help:"File with the whsec_ secret that signs the alerts."`
	// LostLogLines, if set, is reported with the metrics.
	LostLogLines func() uint64 `kong:"-"`
}

// monitor returns the recorder that feeds whatever the operator watches.
func (n *Node) monitor(ctx context.Context, m Monitoring) (metrics.Recorder, error) {
	var recorder metrics.Recorder = metrics.Discard{}
	if m.MetricsListen != "" {
		port, err := n.listen(ctx, "--metrics-listen", m.MetricsListen)
		if err != nil {
			return nil, err
		}
		prom := newExporter()
		if m.LostLogLines != nil {
			prom.watchLog(m.LostLogLines)
		}
		n.serve(port, prom.handler())
		n.MetricsURL, recorder = port.url()+"/metrics", prom
	}
	if m.AlertURL == "" && m.AlertSecretFile == "" {
		return recorder, nil
	}
	send, err := m.webhook()
	if err != nil {
		return nil, err
	}
	notifier := alert.Start(recorder, send, n.log)
	n.opened = append(n.opened, notifier)
	return notifier, nil
}

func (m Monitoring) webhook() (alert.Send, error) {
	if m.AlertURL == "" || m.AlertSecretFile == "" {
		return nil, errors.New("--alert-url and --alert-secret-file go together")
	}
	if _, err := target.ParseEndpoint(wire.TargetSettings{Type: wire.TargetWebhook, URL: m.AlertURL}); err != nil {
		return nil, errors.New("--alert-url must be https://HOST/PATH, or http:// on loopback, without a user or password")
	}
	secret, err := textfile.ReadSecret(m.AlertSecretFile)
	if err != nil {
		return nil, fmt.Errorf("--alert-secret-file: %w", err)
	}
	if err := signing.CheckSecret(secret); err != nil {
		return nil, fmt.Errorf("the secret in %s %w", m.AlertSecretFile, err)
	}
	return alert.Webhook(m.AlertURL, secret), nil
}
