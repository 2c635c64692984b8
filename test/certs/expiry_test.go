//go:build linux

package certs_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func (c cluster) keep() {
	c.T.Helper()
	c.Eventually("a write", func() error {
		return c.Members()[0].Ask(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Put(ctx, "kept", "yes")
			return err
		})
	})
}

// wantKept checks that every member has a quorum, and what [cluster.keep] wrote.
func (c cluster) wantKept() {
	c.T.Helper()
	for _, m := range c.Members() {
		c.Eventually("a read on "+m.Name, func() error {
			return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
				reply, err := client.Get(ctx, "kept")
				if err == nil && len(reply.Kvs) != 1 {
					return fmt.Errorf("it holds %v", reply.Kvs)
				}
				return err
			})
		})
	}
}

// age leaves the secrets and the members' files as if change's certificates had
// been theirs all along. Nothing restarts.
func (c cluster) age(change func(*secrets.Secrets) error) {
	c.T.Helper()
	s, err := c.store().Update(change)
	must.Succeed(c.T, err)
	for i, m := range c.Members() {
		machine, err := render.New(c.Cluster, s).Machine(c.Cluster.Members[i])
		must.Succeed(c.T, err)
		for _, file := range machine.TLS {
			must.Succeed(c.T, os.WriteFile(m.Path(file.Path), []byte(file.Content), file.Mode))
		}
	}
	c.Eventually("status to show the expiry", func() error {
		if result := c.Operator.Run("etcdgen", "status", "cluster.yaml"); strings.Count(result.Stdout,
			"certificate that expired") != len(c.Members()) {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
}

// reboot ends the connections that keep a cluster going past its expiry.
func (c cluster) reboot() {
	testbed.PowerOff(c.Members()...)
	testbed.PowerOn(c.Members()...)
	for _, m := range c.Members() {
		c.Eventually("sshd on "+m.Name, func() error { return c.Operator.Command("ssh", m.Host, "true").Run() })
	}
}

func (c cluster) wantFailure(hint string, command ...string) {
	c.T.Helper()
	if result := c.Operator.Run("etcdgen", append(command, "cluster.yaml")...); result.Status != 1 ||
		!strings.Contains(result.Stderr, hint) {
		c.T.Fatalf("%v gave %+v, want a hint of %q", command, result, hint)
	}
}

func TestRenewAndApplyBringBackAClusterWhoseCertificatesHaveExpired(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(3, staggered))
	c.keep()
	expire := func(s *secrets.Secrets) error { s.NotAfter = time.Now().Add(-time.Hour).UTC(); return nil }

	t.Log("while the members still hold their connections")
	c.age(expire)
	before := c.processes()
	c.wantFailure("certs renew", "apply")
	c.etcdgen("certs", "renew")
	c.etcdgen("apply")
	c.wantKept()
	if after := c.processes(); after != before {
		t.Errorf("etcd's processes were %s and are %s", before, after)
	}

	t.Log("after a power cut")
	c.age(expire)
	c.reboot()
	c.etcdgen("certs", "renew")
	c.etcdgen("apply")
	c.wantKept()
}

func TestRotateAndApplyBringBackAClusterWhoseCAHasExpired(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(3, staggered))
	c.keep()
	// Without a hash in it, the lock file would not follow a change of CA that is no rotation.
	must.Succeed(t, c.store().RecordSecrets(must.Get(c.store().Open())))
	c.age(func(s *secrets.Secrets) error {
		old, err := secrets.New(c.Cluster, time.Now().AddDate(-11, 0, 0))
		if err == nil {
			*s = *old
		}
		return err
	})
	c.reboot()
	c.wantFailure("certs rotate", "render")
	c.wantFailure("certs rotate", "certs", "renew")

	c.rotate("Steps 1 and 2 of 3")
	c.etcdgen("apply")
	c.wantKept()
	c.rotate("Step 3 of 3")
	c.etcdgen("apply")
	c.wantKept()
}
