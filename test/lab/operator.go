//go:build lab

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// command prepares the real etcdgen, on the operator's machine.
func (s *site) command(args ...string) *exec.Cmd {
	cmd := s.operator.Command(etcdgenPath, args...)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Join(s.dir, "bin")+":"+os.Getenv("PATH"))
	return cmd
}

// etcdgen runs a command that must succeed, and returns what it said.
func (s *site) etcdgen(t *testing.T, args ...string) string {
	t.Helper()
	out, err := s.command(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("etcdgen %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	if args[0] != "render" {
		t.Logf("etcdgen %s\n%s", args[0], out)
	}
	return string(out)
}

// apply runs etcdgen apply. A guest that is short of CPU can look dead to it, and
// it then rightly refuses to go on; for that reason alone it is run again.
func (c *cluster) apply(t *testing.T) {
	t.Helper()
	eventually(t, "etcdgen apply to go ahead", func() error {
		out, err := c.command("apply", c.file(), "--yes").CombinedOutput()
		t.Logf("etcdgen apply\n%s", out)
		if err != nil && !strings.Contains(string(out), "would cost the quorum") {
			t.Fatal(err)
		}
		return err
	})
}

// applyAndWait runs etcdgen apply --wait, once, and returns what it said.
func (c *cluster) applyAndWait(t *testing.T, flags ...string) string {
	t.Helper()
	out := c.etcdgen(t, append([]string{"apply", c.file(), "--yes", "--wait", waitTimeout.String()}, flags...)...)
	wantText(t, "apply's output", out, "lab is healthy")
	return out
}

// awaitHealthy waits for the verdict that an operator would wait for, and returns it.
func (c *cluster) awaitHealthy(t *testing.T, flags ...string) string {
	t.Helper()
	var out []byte
	eventually(t, "etcdgen status to succeed", func() (err error) {
		out, err = c.command(append([]string{"status", c.file(), "--timeout", "2m"}, flags...)...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
	return string(out)
}

// installSSH gives etcdgen the system's ssh with the site's config, since ssh
// would read the real user's whatever HOME says.
func (s *site) installSSH() {
	ssh, err := exec.LookPath("ssh")
	must.Succeed(s.t, err)
	config := filepath.Join(s.dir, "ssh_config")
	writeFile(s.t, config, fmt.Sprintf(`User core
IdentityFile %s
IdentityAgent none
UserKnownHostsFile %s
StrictHostKeyChecking accept-new
`, s.login.keyFile, s.knownHosts()))
	writeFile(s.t, s.knownHosts(), "")
	must.Succeed(s.t, os.Mkdir(filepath.Join(s.dir, "bin"), 0o755))
	must.Succeed(s.t, os.WriteFile(filepath.Join(s.dir, "bin", "ssh"),
		fmt.Appendf(nil, "#!/bin/sh\nexec %s -F %s \"$@\"\n", ssh, config), 0o755))
}

func (s *site) knownHosts() string { return filepath.Join(s.dir, "known_hosts") }

// forgetHostKey does what an operator must after a reinstall, wherever ssh may have met the guest.
func (g *guest) forgetHostKey() {
	for _, host := range []string{g.name + "." + domain, g.privateIP.String(), g.publicIP().String()} {
		g.site.hub.Run("ssh-keygen", "-R", host, "-f", g.site.knownHosts())
	}
}

// jumpHost is the value of ssh.jump once workFromOutside has run.
const jumpHost = "root@" + publicHub

// workFromOutside moves the operator to a laptop on the public network, and
// makes the hub a jump host that forwards connections and does nothing else.
func (s *site) workFromOutside() {
	s.operator = netlab.New(s.t)
	s.operator.Plug("eth0", s.public, "192.0.2.50/24")
	s.useDNS(s.operator)

	authorized, config := filepath.Join(s.dir, "authorized_keys"), filepath.Join(s.dir, "sshd_config")
	writeFile(s.t, authorized, "restrict,port-forwarding "+s.login.publicKey()+"\n")
	writeFile(s.t, config, fmt.Sprintf(`ListenAddress %s
HostKey %s
AuthorizedKeysFile %s
AuthenticationMethods publickey
StrictModes no
MaxSessions 0
MaxStartups 100
PidFile none
`, publicHub, s.login.keyFile, authorized))
	sshd, err := exec.LookPath("sshd")
	must.Succeed(s.t, err)
	s.hub.Run("mkdir", "/run/sshd")
	s.awaitLog(s.t, s.start(s.t, "jump-host", s.hub.Command(sshd, "-D", "-e", "-f", config)), "Server listening")
}
