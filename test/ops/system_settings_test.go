//go:build linux

package ops

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestApplyChangesSystemSettingsAndKeepsTheUsersPart(t *testing.T) {
	t.Parallel()
	const usersHosts = "10.9.9.9\tregistry\n"
	config := fmt.Sprintf("name: test\ndomain: %s\nplatform: vultr\nos: flatcar\nnetwork: {hostsFile: true}\n"+
		"members: [{name: etcd-1, ip: %s}]\n", testbed.Domain, testbed.PrivateIP(1, false))
	bed := testbed.New(t, config)
	c, m := cluster{bed.Console()}, bed.Machine("etcd-1")
	must.Succeed(t, os.WriteFile(filepath.Join(bed.Dir, "mine.bu"), fmt.Appendf(nil, `storage:
  files:
    - {path: /etc/hostname, contents: {inline: rack-1}}
    - {path: /etc/hosts, append: [{inline: %q}]}
    - {path: /etc/flatcar/update.conf, append: [{inline: GROUP=lts}]}
`, usersHosts), 0o644))
	config += "butane: [mine.bu]\n" + testbed.Embedded + "\n"
	c.Render(config + "ntp: [10.9.9.1]\n")
	testbed.PowerOn(m)
	c.WaitForVoters(m)
	restarted := c.restarts(m)

	// Ignition wrote the file, so no list of etcdgen's has it.
	c.Render(config)
	c.Expect(0, apply)
	if m.Exists(member.TimesyncdConfig) {
		t.Error("the time servers outlive ntp")
	}
	c.Expect(0, apply, nothingToDo)

	c.Render(config + "ntp: [10.9.9.2]\nupdates: {flatcar: {server: disabled}}\nkernelArguments: [quiet]\n")
	c.Expect(0, apply, "needs a reinstall: kernelArguments has changed")
	restarted()
	for path, ending := range map[string]string{
		member.Hostname: "rack-1\n", member.Hosts: "etcd-1." + testbed.Domain + "\n" + usersHosts,
		member.LocksmithConfig: "=1h\nSERVER=disabled\nGROUP=lts\n", member.TimesyncdConfig: "NTP=10.9.9.2\n",
	} {
		if got := m.ReadFile(path); !strings.HasSuffix(got, ending) {
			t.Errorf("%s is\n%s", path, got)
		}
	}
}
