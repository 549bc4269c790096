package target

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// Driver is a Target that holds connections. Each type's package opens one.
type Driver interface {
	Target
	Close()
}

// maxRounds bounds how often one delivery reads the account again after ErrChanged.
const maxRounds = 4

// PasswordStore is a system whose passwords can be read and conditionally written.
type PasswordStore interface {
	// Inspect reads an account. One that is missing or off limits is a *Refusal.
	Inspect(ctx context.Context, userID string) (Stored, error)
	// Replace stores next, with version if the system keeps one, provided that
	// the account still holds expect. Otherwise it returns ErrChanged.
	Replace(ctx context.Context, userID string, expect Stored, next verifier.Verifier, version int64) error
}

// Refusals shared by all drivers.
var (
	ErrNoAccount  = &Refusal{Reason: wire.ReasonRejected, Detail: "the target has no account of this name, and Lockstep creates none", NoAccount: true}
	ErrOwnAccount = Rejected("this is the account that Lockstep connects as, which it never changes")
	ErrSuperuser  = Rejected("the account is a superuser, which Lockstep never changes")
)

// ErrReadOnly is the transient error of a database server that is not a primary.
// What such a server holds may be stale, and a write to it may be lost.
var ErrReadOnly = errors.New("the server is a standby or read-only")

// DeliverFenced implements Target.Deliver for a PasswordStore. It reads the account, asks
// the fence, and writes on the condition that the account has not changed since.
func DeliverFenced(ctx context.Context, passwords PasswordStore, delivery Delivery) error {
	if err := delivery.Verifier.Validate(); err != nil {
		return Rejected("%v", err)
	}
	userID := delivery.Delta.UserID
	for range maxRounds {
		stored, err := passwords.Inspect(ctx, userID)
		if err != nil {
			return err
		}
		version, err := delivery.Fence.Admit(ctx, stored)
		if err != nil {
			return err
		}
		// An unsalted value is the same in every version that has that password,
		// so its version is raised even when the value already matches.
		if stored.Fingerprint == delivery.Verifier.Fingerprint() && (stored.Version == version || stored.Version == 0 && delivery.Verifier.Salted()) {
			return nil
		}
		// ErrChanged may only mean that an earlier worker's write has arrived, so read again.
		if err := passwords.Replace(ctx, userID, stored, delivery.Verifier, version); !errors.Is(err, ErrChanged) {
			return err
		}
	}
	return fmt.Errorf("%w, %d times in a row", ErrChanged, maxRounds)
}

// The steps of a check, in order.
const (
	StepConnection = "connection"
	StepTLS        = "tls"
	StepRights     = "rights"
	StepFormat     = "format"
)

// NewFinding returns the result of one step: detail if err is nil, and otherwise err and its fix.
func NewFinding(step string, err error, detail, fix string) wire.Finding {
	if err != nil {
		return wire.Finding{Name: step, Detail: err.Error(), Fix: fix}
	}
	return wire.Finding{Name: step, OK: true, Detail: detail}
}

// ConnectionFindings returns the connection and tls findings, given the error from
// connecting and logging in. A read-only server adds a failed rights finding.
func (e Endpoint) ConnectionFindings(err error) []wire.Finding {
	connected := NewFinding(StepConnection, nil, "connected to "+e.Address(), "")
	// Some libraries pass on only the text of a TLS error.
	mentions := func(word string) bool {
		return err != nil && e.TLS != nil && strings.Contains(strings.ToLower(err.Error()), word)
	}
	_, refused := errors.AsType[*Refusal](err)
	switch {
	case errors.Is(err, ErrReadOnly):
		return append(e.ConnectionFindings(nil), NewFinding(StepRights, err, "", "Put the primary in url, by a name that follows it after a failover."))
	case mentions("x509:"):
		return []wire.Finding{connected, NewFinding(StepTLS, err, "", "Put the issuer's certificate in caCertificate, and use a host name that the server's certificate has.")}
	case refused:
		return []wire.Finding{NewFinding(StepConnection, err, "", "Check the account that Lockstep connects as, and secret.")}
	case mentions("tls"):
		return []wire.Finding{connected, NewFinding(StepTLS, err, "", "Turn TLS on in the server, and check the port.")}
	case err != nil:
		return []wire.Finding{NewFinding(StepConnection, err, "", "Check url, and that this node may reach "+e.Address()+".")}
	case e.TLS != nil:
		return []wire.Finding{connected, NewFinding(StepTLS, nil, "the server's certificate is trusted and names "+e.Host, "")}
	case e.Loopback():
		return []wire.Finding{connected, NewFinding(StepTLS, nil, "not used, and not needed on loopback", "")}
	}
	return []wire.Finding{connected, NewFinding(StepTLS, nil, "not used, since allowInsecure is set: verifiers cross the network in clear", "")}
}
