//go:build lab

package lab

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// requestTimeout is for one try of a request that is then tried again.
const requestTimeout = 15 * time.Second

// adminTLS reads the admin client's files as they are rendered now.
func (c *cluster) adminTLS(t *testing.T) *tls.Config {
	t.Helper()
	dir := c.output("clients", spec.Admin)
	pair, err := tls.LoadX509KeyPair(dir+"/client.crt", dir+"/client.key")
	must.Succeed(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(readFile(t, dir+"/ca.crt")))
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots}
}

// client connects to the given members from the private network.
func (c *cluster) client(t *testing.T, guests ...*guest) *clientv3.Client {
	t.Helper()
	var endpoints []string
	addresses := map[string]string{}
	for _, g := range guests {
		endpoint := fmt.Sprintf("%s.%s:%d", g.name, domain, c.spec.Etcd.ClientPort)
		addresses[endpoint] = fmt.Sprintf("%s:%d", g.privateIP, c.spec.Etcd.ClientPort)
		endpoints = append(endpoints, "https://"+endpoint)
	}
	retry := backoff.DefaultConfig
	retry.MaxDelay = 2 * time.Second
	client, err := clientv3.New(clientv3.Config{
		Endpoints:            endpoints,
		TLS:                  c.adminTLS(t),
		Logger:               zap.NewNop(),
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: requestTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: requestTimeout}),
			grpc.WithContextDialer(func(ctx context.Context, endpoint string) (net.Conn, error) {
				return c.hub.DialContext(ctx, "tcp", addresses[endpoint])
			}),
		},
	})
	must.Succeed(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// A membership maps the voters' names to their IDs.
type membership map[string]uint64

// awaitVoters waits until each of the guests, asked with a quorum behind it, lists
// exactly these guests as the voters of one cluster.
func (c *cluster) awaitVoters(t *testing.T, guests ...*guest) membership {
	t.Helper()
	var names []string
	for _, g := range guests {
		g.await(t, logVoter)
		names = append(names, g.name)
	}
	var agreed membership
	for _, g := range guests {
		c.ask(t, g, fmt.Sprint("the voters ", names), func(ctx context.Context, client *clientv3.Client) error {
			voters, err := votersOf(ctx, client)
			if err != nil {
				return err
			}
			if !slices.Equal(slices.Sorted(maps.Keys(voters)), names) || agreed != nil && !maps.Equal(voters, agreed) {
				return fmt.Errorf("it lists %v, and those before it %v", voters, agreed)
			}
			agreed = voters
			return nil
		})
	}
	return agreed
}

// wantVoters is awaitVoters for a cluster in which no ID may have changed.
func (c *cluster) wantVoters(t *testing.T, want membership, guests ...*guest) {
	t.Helper()
	if got := c.awaitVoters(t, guests...); !maps.Equal(got, want) {
		t.Fatalf("the voters were %v and are %v", want, got)
	}
}

func votersOf(ctx context.Context, client *clientv3.Client) (membership, error) {
	list, err := client.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	voters := membership{}
	for _, member := range list.Members {
		if member.IsLearner {
			return nil, fmt.Errorf("%v is a learner", member.PeerURLs)
		}
		voters[member.Name] = member.ID
	}
	return voters, nil
}

// awaitLearner returns the ID of the learner that a voter lists.
func (c *cluster) awaitLearner(t *testing.T, voter *guest) (id uint64) {
	t.Helper()
	c.ask(t, voter, "a learner", func(ctx context.Context, client *clientv3.Client) error {
		list, err := client.MemberList(ctx)
		if err != nil {
			return err
		}
		for _, member := range list.Members {
			if member.IsLearner {
				id = member.ID
				return nil
			}
		}
		return errors.New("there is none")
	})
	return id
}

// removeMember does as etcdctl would, behind etcdgen's back.
func (c *cluster) removeMember(t *testing.T, voter *guest, id uint64) {
	t.Helper()
	c.ask(t, voter, "the removal", func(ctx context.Context, client *clientv3.Client) error {
		// An earlier try may have worked and only its answer been lost.
		if _, err := client.MemberRemove(ctx, id); !errors.Is(err, rpctypes.ErrMemberNotFound) {
			return err
		}
		return nil
	})
}

// ask repeats a request to one member until it succeeds.
func (c *cluster) ask(t *testing.T, g *guest, what string, request func(context.Context, *clientv3.Client) error) {
	t.Helper()
	client := c.client(t, g)
	defer client.Close()
	eventually(t, what+" on "+g.name, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), requestTimeout)
		defer cancel()
		return request(ctx, client)
	})
}
