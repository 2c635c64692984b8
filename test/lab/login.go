//go:build lab

package lab

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/trial"
)

// A login is the SSH key that the site's configs authorise.
type login struct {
	signer  ssh.Signer
	keyFile string
}

func newLogin(t *testing.T, dir string) *login {
	t.Helper()
	key, _, err := trial.NewSSHKey()
	must.Succeed(t, err)
	l := &login{signer: must.Get(ssh.ParsePrivateKey(key)), keyFile: filepath.Join(dir, "id_ed25519")}
	writeFile(t, l.keyFile, string(key))
	return l
}

func (l *login) publicKey() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(l.signer.PublicKey())))
}

// fullPath is for the lab's own commands. A login's default has only what the real system ships.
const fullPath = "/usr/local/bin:/usr/bin:/usr/sbin:/opt/bin"

// run runs a shell command as core, and returns what it wrote to either stream.
func (g *guest) run(t *testing.T, command string) string {
	t.Helper()
	if g.session == nil {
		// Flatcar starts sshd from a socket, so a real image may never log this line.
		if realImage(g.system) == "" {
			g.await(t, "Server listening on")
		}
		eventually(t, "a login on "+g.name, func() error { return g.logIn(t) })
	}
	session, err := g.session.NewSession()
	must.Succeed(t, err)
	defer session.Close()
	client := g.session
	defer time.AfterFunc(waitTimeout, func() { _ = client.Close() }).Stop()
	out, err := session.CombinedOutput("export PATH=" + fullPath + "\n" + command)
	if err != nil {
		t.Fatalf("%s on %s: %v\n%s", command, g.name, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (g *guest) logIn(t *testing.T) error {
	t.Helper()
	g.mustRun(t)
	conn, err := g.site.hub.DialContext(t.Context(), "tcp", g.sshAddress())
	if err != nil {
		return err
	}
	defer time.AfterFunc(waitTimeout, func() { _ = conn.Close() }).Stop()
	client, channels, requests, err := ssh.NewClientConn(conn, g.sshAddress(), &ssh.ClientConfig{
		User: "core",
		Auth: []ssh.AuthMethod{ssh.PublicKeys(g.site.login.signer)},
		// The guest makes its own key, on a network that nobody else is on.
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			g.hostKey = ssh.FingerprintSHA256(key)
			return nil
		},
	})
	if err != nil {
		return err
	}
	g.session = ssh.NewClient(client, channels, requests)
	return nil
}

func (g *guest) logOut() {
	if g.session != nil {
		_ = g.session.Close()
		g.session = nil
	}
}

func (g *guest) sshAddress() string { return g.publicIP().String() + ":22" }

// openSSHSockets lets a person outside the site's namespaces log in to its
// guests. It returns the ssh config to do so with.
func (s *site) openSSHSockets() string {
	for _, g := range s.guests {
		socket := filepath.Join(s.dir, g.name+".ssh")
		s.start(s.t, g.name+".relay", s.hub.Command("socat", "UNIX-LISTEN:"+socket+",fork", "TCP:"+g.sshAddress()))
	}
	config := filepath.Join(s.evidence, "ssh_config")
	writeFile(s.t, config, fmt.Sprintf(`User core
IdentityFile %s
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel error
ProxyCommand socat - UNIX-CONNECT:%s/%%h.ssh
`, s.login.keyFile, s.dir))
	return config
}
