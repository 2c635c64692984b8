//go:build linux

package boot

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// A liveMachine is one boot of a live system: all but its data disk is new.
type liveMachine struct {
	directory
	*netlab.Namespace
}

// bootLive starts with the data disk not mounted. failedUnits is what systemctl says to is-failed.
func bootLive(t *testing.T, script, failedUnits string) liveMachine {
	t.Helper()
	netlab.Need(t, "ssh-keygen", "mountpoint")
	m := liveMachine{newDirectory(t), netlab.New(t)}
	m.write("etcd-hostkeys", script)
	m.write("bin/systemctl", "#!/bin/sh\necho \"$*\" >>"+m.path("calls")+"\n[ \"$2\" != is-failed ] || "+failedUnits+"\n")
	must.Succeed(t, os.Mkdir(m.path("ssh"), 0o755))
	must.Succeed(t, os.MkdirAll(m.path("lib/etcd"), 0o755))
	m.Bind(m.path("ssh"), "/etc/ssh")
	m.Bind(m.path("lib"), "/var/lib")
	return m
}

func (m liveMachine) script(mode string, env ...string) *exec.Cmd {
	cmd := m.Command(m.path("etcd-hostkeys"), mode)
	cmd.Env = append(env, "PATH="+m.path("bin")+":"+os.Getenv("PATH"))
	return cmd
}

func TestALiveMemberKeepsItsHostKeys(t *testing.T) {
	t.Parallel()
	machine := unpack(t, rendered(t, common+live).matchbox().booted(macOfA))
	script := machine["/usr/local/bin/etcd-hostkeys"]
	if link := machine["/etc/etcd/tls"]; link != "-> /var/lib/etcd/etcdgen/tls" {
		t.Errorf("/etc/etcd/tls is %q, and would not outlast a boot", link)
	}
	disk := newDirectory(t)
	boot := func() map[string]string {
		t.Helper()
		m := bootLive(t, script, "false")
		m.Bind(disk.dir, "/var/lib/etcd")
		keep := start(t, m.script("keep"))
		finish(m.script("wait", "WAIT_SECONDS=240")).ok(t)
		// This is when sshd may start.
		keys := m.files("ssh")
		must.Succeed(t, keep.Wait())
		for name := range keys {
			if info, _ := os.Stat(m.path("ssh/" + name)); !strings.HasSuffix(name, ".pub") &&
				info.Mode().Perm() != 0o600 {
				t.Errorf("sshd refuses %s with mode %v", name, info.Mode())
			}
			keys[name] = strings.TrimSpace(keys[name])
		}
		if len(keys) != 6 {
			t.Fatalf("%d files are in /etc/ssh, want three pairs", len(keys))
		}
		return keys
	}

	first := boot()
	if _, err := os.Stat(disk.path("etcdgen/tls")); err != nil {
		t.Errorf("the link to the certificates leads nowhere: %v", err)
	}
	if !maps.Equal(first, boot()) {
		t.Error("the host keys changed with a reboot")
	}

	const damaged, intact = "ssh_host_ecdsa_key", "ssh_host_ed25519_key"
	disk.write("etcdgen/ssh/"+damaged, first[damaged][:100])
	repaired := boot()
	if len(repaired[damaged]) <= 100 || repaired[intact] != first[intact] || !maps.Equal(repaired, boot()) {
		t.Error("want the damaged key alone replaced, once")
	}

	t.Run("a missing disk keeps nobody out, and counts when it comes", func(t *testing.T) {
		m := bootLive(t, script, "false")
		keep := start(t, m.script("keep"))
		wantText(t, "the journal", finish(m.script("wait", "WAIT_SECONDS=1")).ok(t), "the data disk is not ready")
		if unexpected := m.files("lib"); len(unexpected) > 0 {
			t.Errorf("%d files were stored in memory", len(unexpected))
		}
		m.write("ssh/"+intact, "for now")
		m.Bind(disk.dir, "/var/lib/etcd")
		must.Succeed(t, keep.Wait())
		if strings.TrimSpace(m.read("ssh/"+intact)) != first[intact] {
			t.Error("the stored key is not back")
		}
		wantText(t, "systemctl's calls", m.read("calls"), "try-reload-or-restart sshd.service")
	})
	t.Run("a refused disk is not waited for", func(t *testing.T) {
		start(t, bootLive(t, script, "true").script("wait", "WAIT_SECONDS=9999")).waitFor("the data disk is not ready")
	})
	t.Run("a disk that cannot be written still gives its keys", func(t *testing.T) {
		m := bootLive(t, script, "false")
		m.Run("mount", "--bind", "-o", "ro", disk.dir, "/var/lib/etcd")
		finish(m.script("keep"))
		if out := finish(m.script("wait", "WAIT_SECONDS=0")).ok(t); out != "" ||
			strings.TrimSpace(m.read("ssh/"+intact)) != first[intact] {
			t.Errorf("the stored key is not back: %s", out)
		}
	})
}
