//go:build linux

package testbed

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

// requestLimit bounds one of the testbed's own requests, which it then repeats.
const requestLimit = 5 * time.Second

// TLS returns a rendered client's credentials.
func (b *Bed) TLS(client string) *tls.Config {
	b.t.Helper()
	dir := b.Out("clients", client)
	config, err := transport.TLSInfo{CertFile: dir + "/client.crt", KeyFile: dir + "/client.key",
		TrustedCAFile: dir + "/ca.crt"}.ClientConfig()
	must.Succeed(b.t, err)
	return config
}

// Client returns the admin's client, on the operator's host, for the given
// machines or else for every member. It is closed when the test ends.
func (b *Bed) Client(machines ...*Machine) *clientv3.Client {
	b.t.Helper()
	if len(machines) == 0 {
		machines = b.Members()
	}
	var endpoints []string
	for _, m := range machines {
		endpoints = append(endpoints, m.ClientURL())
	}
	return b.ClientWith(b.TLS(spec.Admin), endpoints...)
}

// ClientWith is [Bed.Client] with other credentials.
func (b *Bed) ClientWith(config *tls.Config, endpoints ...string) *clientv3.Client {
	b.t.Helper()
	client := b.connect(b.Operator, config, endpoints...)
	b.t.Cleanup(func() { _ = client.Close() })
	return client
}

// ClientURL is where cluster.yaml puts the machine's member, or once did.
func (m *Machine) ClientURL() string {
	cluster := m.bed.Cluster
	member, err := cluster.Member(m.member)
	if err != nil {
		member = spec.Member{Hostname: m.Host, IP: m.IP}
	}
	if cluster.FindsAddresses() {
		return spec.URL(m.IP.String(), cluster.Etcd.ClientPort)
	}
	return cluster.ClientURL(member)
}

func (b *Bed) connect(from *Machine, config *tls.Config, endpoints ...string) *clientv3.Client {
	b.t.Helper()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints,
		TLS:       config,
		Logger:    zap.NewNop(),
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				return from.DialContext(ctx, "tcp", address)
			}),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.5,
					MaxDelay: 500 * time.Millisecond},
				MinConnectTimeout: requestLimit,
			}),
		},
	})
	must.Succeed(b.t, err)
	return client
}

// Ask calls f with a short-lived client of this machine's etcd alone. It is on
// the machine itself, so no partition is in its way.
func (m *Machine) Ask(f func(context.Context, *clientv3.Client) error) error {
	m.t.Helper()
	client := m.bed.connect(m, m.bed.TLS(spec.Admin), m.ClientURL())
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	return f(ctx, client)
}

// WaitForVoters waits until these machines, and no others, are the cluster's
// members, all vote, and each has a quorum.
func (b *Bed) WaitForVoters(machines ...*Machine) {
	b.t.Helper()
	var want []string
	for _, m := range machines {
		want = append(want, m.member)
	}
	slices.Sort(want)
	for _, m := range machines {
		b.Eventually(fmt.Sprintf("%s to see the voters %v", m.Name, want), func() error {
			return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
				list, err := client.MemberList(ctx)
				if err != nil {
					return err
				}
				var got []string
				for _, member := range list.Members {
					if member.IsLearner {
						return fmt.Errorf("%s is a learner", member.PeerURLs)
					}
					got = append(got, member.Name)
				}
				if slices.Sort(got); !slices.Equal(got, want) {
					return fmt.Errorf("it sees %v", got)
				}
				return nil
			})
		})
	}
}

// StartWriter writes to the cluster in the background, from the first
// acknowledged write until the test ends.
func (b *Bed) StartWriter() *writecheck.Writer {
	b.t.Helper()
	writer := writecheck.Start(b.Client(), 25*time.Millisecond)
	b.t.Cleanup(writer.Stop)
	b.WaitForWrite(writer)
	return writer
}

// WaitForWrite waits until a write that began after the call is acknowledged.
func (b *Bed) WaitForWrite(writer *writecheck.Writer) {
	b.t.Helper()
	before := writer.Acknowledged()
	b.Eventually("a write", func() error {
		if writer.Acknowledged() < before+2 {
			return errors.New("none was acknowledged")
		}
		return nil
	})
}

// CheckWrites fails the test unless each of the machines has every write that
// has been acknowledged so far.
func (b *Bed) CheckWrites(writer *writecheck.Writer, machines ...*Machine) {
	b.t.Helper()
	if len(machines) == 0 {
		b.t.Fatal("no machine to check the writes on")
	}
	for _, m := range machines {
		b.Eventually("the writes to be read on "+m.Name, func() error {
			err := m.Ask(func(ctx context.Context, client *clientv3.Client) error { return writer.Verify(ctx, client) })
			if errors.Is(err, writecheck.ErrLost) {
				b.t.Fatalf("%s: %v", m.Name, err)
			}
			return err
		})
	}
}
