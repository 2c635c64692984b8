package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

const (
	// Unlike ssh -W, this tells a connection that was made from one that is still
	// being tried, and says why one failed: socat starts the command only after it
	// has connected. Flatcar's bash cannot open a connection by itself.
	connectScript = `exec socat -b 65536 "TCP:$1" 'STDIN!!SYSTEM:echo ` + ssh.Ready + `; exec cat'`
	resolveScript = `found=$(getent ahosts "$1"); echo ` + ssh.Ready + `; echo "$found"`
)

var plainHost = regexp.MustCompile(`^[\w.:-]+$`)

// tunnels runs an ssh for each connection, and opens no port on this machine.
type tunnels struct {
	cluster  *spec.Cluster
	gateways []health.Endpoint
}

func (t *tunnels) Dial(ctx context.Context, target observed.Target) (net.Conn, error) {
	// A host from etcd's member list could otherwise carry options for socat.
	if !plainHost.MatchString(target.Host) {
		return nil, fmt.Errorf("%q is not a host name or an address", target.Host)
	}
	stream, err := t.run(ctx, target, connectScript, target.Address())
	if err != nil {
		return nil, err
	}
	// A pipe has the deadlines that TLS needs, on every system.
	ours, theirs := net.Pipe()
	go func() {
		defer stream.Close()
		_, _ = io.Copy(stream, theirs) // either end has gone
	}()
	go func() {
		defer theirs.Close()
		_, _ = io.Copy(theirs, stream)
	}()
	return ours, nil
}

func (t *tunnels) Resolve(ctx context.Context, target observed.Target, name string) ([]netip.Addr, error) {
	stream, err := t.run(ctx, target, resolveScript, name)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	defer stream.CloseWith(ctx)()
	text, err := io.ReadAll(stream)
	return Addresses(string(text)), err
}

// Addresses picks the distinct addresses out of what getent printed.
func Addresses(text string) []netip.Addr {
	var addresses []netip.Addr
	for word := range strings.FieldsSeq(text) {
		if address, err := netip.ParseAddr(word); err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (*tunnels) Close() error { return nil }

// run starts a script on the target's own machine or, failing that, on another member.
func (t *tunnels) run(ctx context.Context, target observed.Target, script string, args ...string) (*ssh.Stream, error) {
	login := ssh.Login{SSH: t.cluster.SSH, Timeout: 15 * time.Second}
	if deadline, ok := ctx.Deadline(); ok {
		login.Timeout = min(login.Timeout, time.Until(deadline)/2)
	}
	var tried []string
	var first error
	for _, gateway := range slices.Concat([]health.Endpoint{{Target: target}}, t.gateways) {
		if login.Host, login.KnownAs = gateway.SSHHost, gateway.KnownAs; login.Host == "" ||
			slices.Contains(tried, login.Host) {
			continue
		}
		tried = append(tried, login.Host)
		stream, err := login.Start(ctx, "", append([]string{"bash", "-c", script, "etcdgen"}, args...)...)
		if err == nil {
			return stream, nil
		}
		if ctx.Err() != nil {
			return nil, cmp.Or(first, ctx.Err())
		}
		sshErr, ok := errors.AsType[*observed.SSHError](err)
		if !ok {
			return nil, err
		}
		first = cmp.Or(first, error(sshErr))
	}
	return nil, cmp.Or(first, errors.New("no member can be reached by ssh"))
}
