package health

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// checkDNS reports a name that does not lead to its member alone.
func checkDNS(c *spec.Cluster, m spec.Member, a Answer) (fault Fault, found bool) {
	if !a.LookedUp {
		return Fault{}, false
	}
	want := "the member's private address"
	if m.IP.IsValid() {
		want = m.IP.String()
	}
	if len(a.Addresses) == 0 {
		return advise(fixAccess, m.Name, a.Lookup+" does not resolve", "add a DNS record that gives "+want), true
	}
	for _, address := range a.Addresses {
		if m.IP.IsValid() && address != m.IP || c.Network.CIDR.IsValid() && !c.Network.CIDR.Contains(address) {
			return advise(fixAccess, m.Name, fmt.Sprintf("%s resolves to %s, which is not %s", a.Lookup, address, want),
				"correct the DNS record: the other members refuse a peer whose name leads elsewhere"), true
		}
	}
	return Fault{}, false
}

// diagnose tells why a member gave no status.
func diagnose(a Answer) Fault {
	if a.Err == nil {
		return Fault{}
	}
	if errors.Is(a.Err, ErrNoAddress) {
		return advise(investigate, a.Member, ErrNoAddress.Error(),
			"boot its machine, make sure that ssh reaches it by its name or sshHost, and run `etcdgen apply`")
	}
	where := a.Address()
	if a.Host == a.Lookup && len(a.Addresses) > 0 {
		where += " (" + a.Addresses[0].String() + ")"
	}
	fault := func(cause, remedy string) Fault {
		return advise(investigate, a.Member, where+" "+cause, remedy)
	}
	outdated := func(cause string) Fault { return act(applyFile, a.Member, where+" "+cause, runApply, "") }
	const journal = "see `journalctl -b -u etcd-member` on it"
	silent := fault("does not answer", "check that the machine is on, and that this is its address")

	if a.DialErr != nil {
		if sshErr, ok := errors.AsType[*observed.SSHError](a.DialErr); ok {
			return Fault{Member: a.Member, Cause: sshErr.Error(), Remedy: sshErr.Remedy()}
		}
		if _, ok := errors.AsType[observed.ProxyError](a.DialErr); ok {
			return fault("cannot be reached through Kubernetes: "+a.DialErr.Error(),
				"check the pods of kubernetes/proxy.yaml and their nodes, or choose another route with --via")
		}
		// By its text, since through a tunnel the error is another machine's.
		switch text := strings.ToLower(a.DialErr.Error()); {
		case strings.Contains(text, "refused"):
			return fault("refuses the connection", "etcd is not listening there: "+journal)
		case errors.Is(a.DialErr, context.DeadlineExceeded), strings.Contains(text, "no route"),
			strings.Contains(text, "timed out"), strings.Contains(text, "timeout"):
			return silent
		}
		return fault("cannot be reached: "+a.DialErr.Error(),
			"check DNS and the network, or choose another route with --via")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](a.CertErr); ok && invalid.Reason == x509.Expired {
		if strings.Contains(invalid.Detail, " is before ") {
			return fault("serves a certificate that is not valid yet", "set this machine's clock")
		}
		return outdated("serves a certificate that expired on " + invalid.Cert.NotAfter.Format(time.DateOnly))
	}
	message := a.Err.Error()
	switch {
	case a.CertErr != nil:
		return fault(fmt.Sprintf("serves a foreign certificate, issued by %q", a.Certificate.Issuer.CommonName),
			"check that the address is this member's, and that the secrets file is this cluster's")
	case !a.Connected:
		return silent
	case strings.Contains(message, "deadline exceeded"):
		return fault("accepts a connection but does not serve",
			"etcd has had no quorum since it started, or is overloaded: "+journal)
	case strings.Contains(message, "expired certificate"):
		return fault("refuses the admin certificate as expired", "check its clock")
	case strings.Contains(message, "remote error: tls") && a.Certificate != nil:
		return outdated("refuses the admin certificate")
	}
	return fault("fails: "+message, journal)
}

// failsTLS reports whether the member is up, and one side does not accept the other's certificate.
func (a Answer) failsTLS() bool {
	return a.Err != nil && (a.CertErr != nil ||
		a.Certificate != nil && strings.Contains(a.Err.Error(), "remote error: tls"))
}
