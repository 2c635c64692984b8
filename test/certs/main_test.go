//go:build linux

// Package certs_test takes real clusters through renewal, rotation and expiry.
package certs_test

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const staggered = "updates: {strategy: staggered}"

// cluster adds the steps of this suite to a console.
type cluster struct{ testbed.Console }

func start(t testing.TB, config string) cluster { return cluster{testbed.Start(t, config).Console()} }

func (c cluster) etcdgen(command ...string) string {
	c.T.Helper()
	if command[0] == "apply" {
		command = append(command, "--yes")
	}
	return c.Expect(0, strings.Join(command, " ")+" FILE")
}

func (c cluster) store() secrets.Store { return secrets.Store{Cluster: c.Cluster} }

// rotate takes a step. It waits, since a busy member may miss one check.
func (c cluster) rotate(want string) {
	c.T.Helper()
	var result testbed.Result
	c.Eventually(want, func() error {
		if result = c.Run("certs rotate FILE --yes"); result.Status != 0 {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
	if !strings.HasPrefix(result.Stdout, want) {
		c.T.Fatalf("rotate printed %q, want %q", result.Stdout, want)
	}
}

// wantRefusal checks that rotate takes no step, and says why.
func (c cluster) wantRefusal(reasons ...string) {
	c.T.Helper()
	before, err := c.store().Open()
	must.Succeed(c.T, err)
	c.Eventually("the reasons for a refusal", func() error {
		result := c.Run("certs rotate FILE --yes")
		after, err := c.store().Open()
		must.Succeed(c.T, err)
		if result.Status != 1 || !after.Equal(before) {
			c.T.Fatalf("rotate went from %s to %s: %+v", before.Phase, after.Phase, result)
		}
		for _, reason := range reasons {
			if !strings.Contains(result.Stderr, reason) {
				return fmt.Errorf("%q is not in %q", reason, result.Stderr)
			}
		}
		return nil
	})
}

// credentials is a directory like those of clients/.
type credentials string

// handOut copies the admin's files, as they are rendered now.
func (c cluster) handOut() credentials {
	c.T.Helper()
	dir := c.T.TempDir()
	must.Succeed(c.T, os.CopyFS(dir, os.DirFS(c.Out("clients", "admin"))))
	return credentials(dir)
}

func (d credentials) path(name string) string { return filepath.Join(string(d), name) }

// get asks a port of m with curl, which tells a refusal in TLS from any other fault.
func (c cluster) get(from, m *testbed.Machine, port int, ca, cert, key string) testbed.Result {
	return from.Run("curl", "-sS", "--http1.1", "--tls-max", "1.2", "-m", "20", "--cacert", ca, "--cert", cert, "--key",
		key, fmt.Sprintf("https://%s:%d/version", m.Host, port))
}

func (c cluster) wantAccepted(what string, d credentials) {
	c.T.Helper()
	for _, m := range c.Members() {
		c.Eventually(m.Name+" to accept "+what, func() error {
			if result := c.get(c.Operator, m, 2379, d.path("ca.crt"), d.path("client.crt"),
				d.path("client.key")); !strings.Contains(result.Stdout, "etcdserver") {
				return fmt.Errorf("%+v", result)
			}
			return nil
		})
	}
}

// wantShutOut presents a certificate while trusting the members, so that only they can object.
func (c cluster) wantShutOut(what, cert, key string) {
	c.T.Helper()
	for _, m := range c.Members() {
		for _, port := range []int{2379, 2380} {
			if result := c.get(c.Operator, m, port, c.Out("ca.crt"), cert, key); !strings.Contains(result.Stderr,
				"alert unknown ca") {
				c.T.Errorf("%s:%d did not refuse %s for its CA: %+v", m.Name, port, what, result)
			}
		}
	}
}

// serials are those of the certificates that the members serve to a new connection.
func (c cluster) serials() (serials []string) {
	c.T.Helper()
	for _, m := range c.Members() {
		config := c.TLS("admin")
		config.ServerName = m.Host
		conn, err := c.Operator.DialContext(c.T.Context(), "tcp", m.Host+":2379")
		must.Succeed(c.T, err)
		client := tls.Client(conn, config)
		must.Succeed(c.T, client.Handshake(), conn.Close())
		serials = append(serials, fmt.Sprintf("%X", client.ConnectionState().PeerCertificates[0].SerialNumber))
	}
	return serials
}

// processes changes when any member's etcd restarts.
func (c cluster) processes() (pids string) {
	for _, m := range c.Members() {
		pids += m.ReadFile("/run/containers/etcd-member/pid") + " "
	}
	return pids
}
