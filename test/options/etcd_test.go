//go:build linux

package options

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMain(m *testing.M) { netlab.Main(m) }

// A series is the release of one series that tools/ builds.
type series struct {
	version etcdconfig.Version
	program string
}

func eachSeries(t *testing.T, test func(*testing.T, series)) {
	netlab.Isolated(t)
	for _, name := range []string{"3.5", "3.6", "3.7"} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(netlab.Tool(t, "etcd-"+name), "etcd")
			banner := string(must.Get(exec.Command(program, "--version").Output()))
			version, ok := etcdconfig.ParseVersion(strings.Fields(banner)[2])
			if !ok {
				t.Fatalf("%s names no release", program)
			}
			test(t, series{version, program})
		})
	}
}

// parse reads a cluster of one with the options. Its name is short, for max-request-bytes.
func (s series) parse(options etcdconfig.Options, more string) (*spec.Cluster, error) {
	text := fmt.Sprintf("name: demo\ndomain: test\nplatform: vultr\nmembers: [{name: a, ip: 10.0.0.11}]\n%s\n"+
		"etcd:\n  version: %s\n  options:\n", more, s.version)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		text += fmt.Sprintf("    %s: %q\n", name, options[name])
	}
	return spec.Parse("cluster.yaml", []byte(text))
}

// lastPort counts up. Nothing else listens in the tests' own network namespace.
var lastPort atomic.Int32

func nextURL() string { return fmt.Sprintf("https://127.0.0.1:%d", 20000+lastPort.Add(1)) }

// environment writes the member's TLS files into dir, and returns its rendered
// variables, moved to that directory and to loopback.
func environment(t *testing.T, c *spec.Cluster, keys *secrets.Secrets, dir string) member.Env {
	machine := must.Get(render.New(c, keys).Machine(c.Members[0]))
	for _, file := range machine.TLS {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, filepath.Base(file.Path)), []byte(file.Content), 0o600))
	}
	// etcd refuses everyone without its revocation list, which etcd-member would write.
	must.Succeed(t, os.WriteFile(filepath.Join(dir, filepath.Base(member.RevocationList)), must.Get(keys.RevocationList(nil)), 0o600))
	var env member.Env
	for _, file := range machine.Files {
		if file.Path == member.EtcdEnv {
			moved := strings.NewReplacer(member.TLSDir, dir, member.DataDir, dir+"/data").Replace(file.Content)
			env = member.ParseEnv(moved)
		}
	}
	env[member.ListenClientURLsVar], env[member.ListenPeerURLsVar] = nextURL(), nextURL()
	env[member.PeerURLVar] = env[member.ListenPeerURLsVar]
	env["ETCD_INITIAL_CLUSTER"] = env[member.NameVar] + "=" + env[member.PeerURLVar]
	return env
}

// serve starts etcd as c renders it, and returns nil if a client can use it within the time.
func (s series) serve(t *testing.T, c *spec.Cluster, limit time.Duration) error {
	keys := must.Get(secrets.New(c, time.Now()))
	dir := t.TempDir()
	defer os.RemoveAll(dir) //nolint:errcheck // only frees the WAL's 128 MB early
	env := environment(t, c, keys, dir)

	var log bytes.Buffer
	etcd := exec.Command(s.program)
	etcd.Stdout, etcd.Stderr = &log, &log
	for name, value := range env {
		etcd.Env = append(etcd.Env, name+"="+value)
	}
	must.Succeed(t, etcd.Start())
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	exited := make(chan struct{})
	go func() {
		_ = etcd.Wait()
		cancel()
		close(exited)
	}()
	err := use(ctx, env[member.ListenClientURLsVar], clientTLS(keys))
	_ = etcd.Process.Kill()
	<-exited
	if err != nil {
		return fmt.Errorf("%w; etcd's log ends:\n%s", err, log.Bytes()[max(log.Len()-1500, 0):])
	}
	return nil
}

func clientTLS(keys *secrets.Secrets) *tls.Config {
	pair, roots := must.Get(keys.IssueClient(spec.Client{Name: spec.Admin})), x509.NewCertPool()
	roots.AppendCertsFromPEM(keys.Bundle())
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{must.Get(tls.X509KeyPair(pair.Cert, pair.Key))}}
}

// use writes, watches, reads and compacts over gRPC, and lists the members through
// the JSON gateway, as a joining member does.
func use(ctx context.Context, url string, config *tls.Config) error {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", strings.TrimPrefix(url, "https://")); err == nil {
			_ = conn.Close()
			break
		}
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, TLS: config.Clone(), Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	put, err := client.Put(ctx, "key", "value")
	if err != nil {
		return fmt.Errorf("put: %w", err)
	}
	if got, err := client.Get(ctx, "key"); err != nil || len(got.Kvs) != 1 {
		return errors.Join(errors.New("the key cannot be read back"), err)
	}
	watching, stop := context.WithCancel(ctx)
	event := <-client.Watch(watching, "key", clientv3.WithRev(put.Header.Revision))
	stop()
	if len(event.Events) != 1 {
		return errors.Join(errors.New("the watch gave no event"), event.Err())
	}
	if _, err := client.Compact(ctx, put.Header.Revision); err != nil && !strings.Contains(err.Error(), "compacted") {
		return fmt.Errorf("compact: %w", err)
	}

	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	reply, err := transport.RoundTrip(must.Get(http.NewRequestWithContext(ctx, http.MethodPost,
		url+"/v3/cluster/member/list", strings.NewReader("{}"))))
	if err != nil {
		return fmt.Errorf("gateway: %w", err)
	}
	defer reply.Body.Close()
	if body, _ := io.ReadAll(reply.Body); !bytes.Contains(body, []byte(`"members"`)) {
		return fmt.Errorf("gateway: %s", body)
	}
	return nil
}
