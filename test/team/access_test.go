//go:build linux

package team

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestWithoutSSHTheLockFileHasTheAddresses(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(1, staggered, "network: {hostsFile: true}"))
	bed.Operator.Hook("ssh", "echo 'Permission denied (publickey).' >&2; exit 255")
	must.Succeed(t, os.CopyFS(filepath.Join(bed.Dir, "clients"), os.DirFS(bed.Out("clients"))))
	for _, flags := range []string{admin, ""} {
		bed.Console().Expect(0, "status"+flags, "via direct", "test is healthy")
	}
}

func TestAChangedHostKeyIsNotAcceptedAtTheMembersAddress(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(1, staggered))
	m, operator := bed.Members()[0], bed.Operator
	bed.Render(strings.Replace(testbed.Config(1, staggered), "- name: etcd-1", "- {name: etcd-1, ip: "+m.IP.String()+"}", 1))
	earlier := operator.MustRun("sh", "-ec", "ssh-keygen -q -t ed25519 -N '' -f earlier; cat earlier.pub")
	operator.WriteFile("/root/.ssh/config", "StrictHostKeyChecking accept-new\nUserKnownHostsFile /root/.ssh/known_hosts\n", 0o600)
	operator.WriteFile("/root/.ssh/known_hosts", m.Host+" "+earlier+"\n", 0o600)
	bed.Console().Expect(1, "apply FILE --yes", "the host key of "+m.Host+" has changed")

	t.Log("nor while its name leads nowhere")
	bed.SetRecord(m.Host)
	bed.Console().Expect(1, "apply FILE --yes", "the host key of "+m.Host+" has changed")
	operator.WriteFile("/root/.ssh/known_hosts", "", 0o600)
	bed.Console().Expect(0, "history FILE")
}
