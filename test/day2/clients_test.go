//go:build linux

package day2

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const (
	// The clients are few and slow, to leave the processors to the clusters.
	clientCount  = 3
	clientPause  = 400 * time.Millisecond
	requestLimit = 3 * time.Second
	// The clients move on to a new key after so many requests. Were one key
	// overwritten for ever, a lost write would seldom be missed.
	requestsPerKey = 6

	// The canary is written once, and only read when the cluster is called healthy.
	canary, canaryValue = "canary", "the-canary-is-alive"
)

// clients read and write on any member of the file, and record every operation.
// They use bare gRPC, since etcd's client may send a write twice.
type clients struct {
	from     *testbed.Machine
	now      func() time.Duration
	requests atomic.Int64
	stopped  atomic.Bool
	running  sync.WaitGroup

	mu          sync.Mutex
	members     []*testbed.Machine
	admin       tls.Certificate
	roots       *x509.CertPool
	connections map[*testbed.Machine]*grpc.ClientConn
	operations  []operation
	// clusters are in the order of their first answer.
	clusters []uint64
}

func newClients(t *testing.T, from *testbed.Machine, now func() time.Duration) *clients {
	c := &clients{from: from, now: now, connections: map[*testbed.Machine]*grpc.ClientConn{}}
	t.Cleanup(func() {
		c.stop()
		for _, connection := range c.connections {
			_ = connection.Close()
		}
	})
	return c
}

// configure takes effect with each next connection.
func (c *clients) configure(members []*testbed.Machine, admin tls.Certificate, roots *x509.CertPool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members, c.admin, c.roots = members, admin, roots
}

func (c *clients) start() {
	for range clientCount {
		c.running.Go(func() {
			for !c.stopped.Load() {
				c.request()
				time.Sleep(rand.N(2 * clientPause))
			}
		})
	}
}

func (c *clients) stop() {
	c.stopped.Store(true)
	c.running.Wait()
}

// request ignores errors: the record has all that matters of them.
func (c *clients) request() {
	c.mu.Lock()
	m := c.members[rand.N(len(c.members))]
	c.mu.Unlock()
	n := c.requests.Add(1)
	if rand.N(2) == 0 {
		_ = c.write(m, fmt.Sprint("key-", n/requestsPerKey), fmt.Sprint(n))
	} else {
		_ = c.read(m, fmt.Sprint("key-", max(n-rand.Int64N(requestsPerKey), 0)/requestsPerKey))
	}
}

// dial returns a connection that presents the given certificate. It connects at the first request.
func (c *clients) dial(m *testbed.Machine, certificate tls.Certificate, roots *x509.CertPool) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+net.JoinHostPort(m.IP.String(), "2379"),
		grpc.WithTransportCredentials(credentials.NewTLS(presenting(certificate, roots))), grpc.WithDisableRetry(),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return c.from.Net.DialContext(ctx, "tcp", address)
		}))
}

func presenting(certificate tls.Certificate, roots *x509.CertPool) *tls.Config {
	return &tls.Config{
		RootCAs:              roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
	}
}

// call makes one request. After an error the next gets a new connection, since a
// machine that lost power never closes the old one.
func (c *clients) call(m *testbed.Machine, request func(context.Context, *grpc.ClientConn) error) (err error) {
	c.mu.Lock()
	connection := c.connections[m]
	delete(c.connections, m)
	if connection == nil {
		connection, err = c.dial(m, c.admin, c.roots)
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	err = request(ctx, connection)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && c.connections[m] == nil {
		c.connections[m] = connection
		return nil
	}
	_ = connection.Close()
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	return nil
}

func (c *clients) record(o operation, header *pb.ResponseHeader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o.ended, o.cluster, o.revision = c.now(), header.GetClusterId(), header.GetRevision()
	c.operations = append(c.operations, o)
	if o.answered() && !slices.Contains(c.clusters, o.cluster) {
		c.clusters = append(c.clusters, o.cluster)
	}
}

// served lists the clusters that have answered, the newest last.
func (c *clients) served() []uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.clusters)
}

func (c *clients) write(m *testbed.Machine, key, value string) error {
	return c.call(m, func(ctx context.Context, connection *grpc.ClientConn) error {
		o := operation{write: true, key: key, value: value, member: m.Name, called: c.now()}
		reply, err := pb.NewKVClient(connection).Put(ctx, &pb.PutRequest{Key: []byte(key), Value: []byte(value)})
		c.record(o, reply.GetHeader())
		return err
	})
}

// writeNewKey makes a write that nothing overwrites.
func (c *clients) writeNewKey(m *testbed.Machine) error {
	name := fmt.Sprint("once-", c.requests.Add(1))
	return c.write(m, name, name)
}

func (c *clients) read(m *testbed.Machine, key string) error {
	_, err := c.readRange(m, &pb.RangeRequest{Key: []byte(key)}, []string{key})
	return err
}

// readAll reads every key that anyone has tried to write.
func (c *clients) readAll(m *testbed.Machine) (map[string]string, error) {
	var keys []string
	c.mu.Lock()
	for _, o := range c.operations {
		keys = append(keys, o.key)
	}
	c.mu.Unlock()
	slices.Sort(keys)
	return c.readRange(m, &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}}, slices.Compact(keys))
}

// readRange records one read for each of the keys, whether it exists or not.
func (c *clients) readRange(m *testbed.Machine, request *pb.RangeRequest, keys []string) (map[string]string, error) {
	values := map[string]string{}
	return values, c.call(m, func(ctx context.Context, connection *grpc.ClientConn) error {
		called := c.now()
		reply, err := pb.NewKVClient(connection).Range(ctx, request)
		if err != nil {
			return err
		}
		for _, pair := range reply.Kvs {
			values[string(pair.Key)] = string(pair.Value)
		}
		for _, key := range keys {
			c.record(operation{key: key, value: values[key], member: m.Name, called: called}, reply.Header)
		}
		return nil
	})
}

// A view is a cluster as a voter with a quorum sees it.
type view struct {
	cluster uint64
	// voters are sorted.
	voters []string
}

func (c *clients) view(m *testbed.Machine) (v view, err error) {
	err = c.call(m, func(ctx context.Context, connection *grpc.ClientConn) error {
		v, err = readView(ctx, connection)
		return err
	})
	return v, err
}

func readView(ctx context.Context, connection *grpc.ClientConn) (v view, err error) {
	list, err := pb.NewClusterClient(connection).MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	v.cluster = list.GetHeader().GetClusterId()
	for _, listed := range list.GetMembers() {
		if !listed.IsLearner {
			v.voters = append(v.voters, listed.Name)
		}
	}
	slices.Sort(v.voters)
	return v, err
}
