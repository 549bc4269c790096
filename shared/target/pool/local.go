package pool

import (
	"context"
	"net/netip"
	"strings"
	"syscall"

	"github.com/lockstep/lockstep/shared/contract/problem"
	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
)

// awsServices is where AWS puts, in IPv6, what is link-local in IPv4.
var awsServices = netip.MustParsePrefix("fd00:ec2::/32")

// VetRemote is the target.Registry.Vet that goes with Options.RefuseLocal. It
// looks up no name: what a name resolves to is judged at each connection.
func VetRemote(_ context.Context, settings wire.TargetSettings) error {
	endpoint, err := target.ParseEndpoint(settings)
	if err != nil {
		return err
	}
	address, err := netip.ParseAddr(endpoint.Host)
	name := "." + strings.ToLower(strings.TrimSuffix(endpoint.Host, "."))
	if err == nil && isLocal(address) || strings.HasSuffix(name, ".localhost") {
		return problem.Invalid("url", "must not be a loopback or link-local address in this deployment")
	}
	return nil
}

// refuseLocal is a net.Dialer.Control, which sees the address after the lookup.
func refuseLocal(_, address string, _ syscall.RawConn) error {
	resolved, err := netip.ParseAddrPort(address)
	if err != nil || isLocal(resolved.Addr()) {
		return target.Rejected("%s is a loopback or link-local address, which this deployment does not connect to", address)
	}
	return nil
}

func isLocal(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return !address.IsGlobalUnicast() || awsServices.Contains(address)
}
