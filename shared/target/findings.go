package target

import (
	"errors"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/wire"
)

// The steps of a check, in order.
const (
	StepConnection = "connection"
	StepTLS        = "tls"
	StepRights     = "rights"
	StepFormat     = "format"
)

// Found is the finding of one step: detail if err is nil, and otherwise err and its fix.
func Found(step string, err error, detail, fix string) wire.Finding {
	if err != nil {
		return wire.Finding{Name: step, Detail: err.Error(), Fix: fix}
	}
	return wire.Finding{Name: step, OK: true, Detail: detail}
}

// Reached is the connection and tls findings, given how connecting and logging in
// went. A read-only server adds a failed rights finding.
func (e Endpoint) Reached(err error) []wire.Finding {
	connected := Found(StepConnection, nil, "connected to "+e.Address(), "")
	// Some drivers pass on only the text of a TLS error.
	says := func(word string) bool {
		return err != nil && e.TLS != nil && strings.Contains(strings.ToLower(err.Error()), word)
	}
	_, refused := errors.AsType[*Refusal](err)
	switch {
	case errors.Is(err, ErrReadOnly):
		return append(e.Reached(nil), Found(StepRights, err, "", "Put the primary in url, by a name that follows it after a failover."))
	case says("x509:"):
		return []wire.Finding{connected, Found(StepTLS, err, "", "Put the issuer's certificate in caCertificate, and use a host name that the server's certificate has.")}
	case refused:
		return []wire.Finding{Found(StepConnection, err, "", "Check the account that Lockstep connects as, and secret.")}
	case says("tls"):
		return []wire.Finding{connected, Found(StepTLS, err, "", "Turn TLS on in the server, and check the port.")}
	case err != nil:
		return []wire.Finding{Found(StepConnection, err, "", "Check url, and that this node may reach "+e.Address()+".")}
	case e.TLS != nil:
		return []wire.Finding{connected, Found(StepTLS, nil, "the server's certificate is trusted and names "+e.Host, "")}
	case e.Loopback():
		return []wire.Finding{connected, Found(StepTLS, nil, "not used, and not needed on loopback", "")}
	}
	return []wire.Finding{connected, Found(StepTLS, nil, "not used, since allowInsecure is set: verifiers cross the network in clear", "")}
}
