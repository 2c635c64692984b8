//go:build linux

package testbed_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestSSHReachesAMemberOnlyThroughTheJumpHost(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "ssh", "sshd")
	bed := testbed.Start(t, testbed.Config(1))
	m, laptop := bed.Members()[0], bed.Outsider()

	if result := laptop.Run("ssh", "-o", "ConnectTimeout=1", m.IP.String(), "true"); result.Status == 0 {
		t.Error("the outsider reached the private network")
	}
	out := laptop.MustRun("ssh", "-J", testbed.JumpHost, m.Host,
		"sudo -n systemctl restart etcd-member && systemctl is-active etcd-member && sudo id -u && uname -n")
	if out != "active\n0\netcd-1\n" {
		t.Errorf("got %q", out)
	}
	bed.WaitForVoters(m)
	if out := m.MustRun("podman", "exec", "etcd-member", "etcdutl", "version"); !strings.Contains(out, "3.6.") {
		t.Errorf("got %q", out)
	}
}

func TestALostWriteIsNoticed(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(1, testbed.Embedded))
	m, writer := bed.Members()[0], bed.StartWriter()
	bed.CheckWrites(writer, m)

	testbed.Wipe(m)
	testbed.PowerOn(m)
	bed.WaitForVoters(m)
	err := m.Ask(func(ctx context.Context, client *clientv3.Client) error { return writer.Verify(ctx, client) })
	if !errors.Is(err, writecheck.ErrLost) {
		t.Errorf("after the only disk was wiped: %v", err)
	}
}
