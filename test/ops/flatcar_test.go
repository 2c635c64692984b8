//go:build linux

package ops

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestApplySettlesOnTheKeysThatFlatcarRewrites(t *testing.T) {
	t.Parallel()
	const (
		ann = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
		bob = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g"
		dir = "/home/core/.ssh/authorized_keys.d"
	)
	bed := testbed.New(t, testbed.Config(1, "os: flatcar"))
	c, m := cluster{bed.Console()}, bed.Members()[0]
	give := func(key string) {
		butane := fmt.Sprintf(`variant: flatcar
version: 1.1.0
passwd: {users: [{name: core, ssh_authorized_keys: ["%[1]s in the Butane"]}]}
storage:
  directories: [{path: %[2]s, mode: 0700, user: {name: core}}]
  files:
    - {path: %[2]s/whole, mode: 0600, user: {name: core}, contents: {inline: "# On call\n\nno-pty %[1]s whole file"}}
    - {path: %[2]s/appended, append: [{inline: "%[1]s\n%[1]s appended text\n"}]}
`, key, dir)
		must.Succeed(t, os.WriteFile(c.Dir+"/site.bu", []byte(butane), 0o644))
		c.Render(withoutAgents(1, "os: flatcar", withButane))
	}
	wantOnly := func(key, gone string) {
		t.Helper()
		c.Expect(0, apply, nothingToDo)
		keys := m.ReadFile("/home/core/.ssh/authorized_keys")
		must.Succeed(t, testbed.Lacks(keys, key+" in\n", "no-pty "+key+" whole\n", key+" appended\n"))
		if strings.Count(keys, key) != 4 || strings.Contains(keys, gone) {
			t.Errorf("sshd has the keys:\n%s", keys)
		}
	}
	give(ann)
	c.Boot()
	wantOnly(ann, bob)
	give(bob)
	c.Expect(0, apply, "remove the key")
	wantOnly(bob, ann)
}

func TestFlatcarOnGCPKeepsItsHostsFile(t *testing.T) {
	t.Parallel()
	config := strings.Replace(withoutAgents(1, "os: flatcar", "network: {hostsFile: true}"), "vultr", "gcp", 1)
	c := start(t, config)
	m := c.Members()[0]
	testbed.PowerOff(m)
	testbed.PowerOn(m)
	m.MustRun("systemctl", "start", "setup-oem")
	must.Succeed(t, testbed.Lacks(m.MustRun("cat", "/etc/hosts"), m.IP.String()+" "+m.Host, "metadata.google.internal"))
	c.awaitStatus("voter")
	c.Expect(0, apply, nothingToDo)
}
