package trial

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// NewSSHKey makes a key, as OpenSSH stores it, and its line for authorized_keys.
func NewSSHKey() (private []byte, public string, err error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, "", err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, "", err
	}
	publicKey, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return nil, "", err
	}
	return pem.EncodeToMemory(block), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(publicKey))), nil
}

// sshConfig sends every host into the trial. With -F, ssh reads neither the user's config nor the system's.
const sshConfig = `# Written by etcdgen. Whatever the host, ssh connects only to the trial's network.
User core
ProxyCommand %s try connect --dir %s '%%h' %%p
IdentityFile "%s"
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile "%s"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking accept-new
LogLevel ERROR
`

func (t *Trial) writeSSHConfig() error {
	dir, err := filepath.Abs(t.Dir)
	if err != nil {
		return err
	}
	dir = strings.ReplaceAll(dir, "%", "%%")
	in := func(name string) string { return filepath.Join(dir, spec.TrialMachines, name) }
	forShell := func(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }
	config := fmt.Appendf(nil, sshConfig, forShell(in(programFile)), forShell(dir), in(sshKeyFile), in(knownHostsFile))
	return atomicfile.Replace(filepath.Join(t.Dir, spec.TrialSSHConfig), config, 0o600)
}

// copyProgram keeps this program for ssh and the network, which need it after an upgrade or `go run` has removed it.
func (t *Trial) copyProgram() error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := os.Open(path)
	if err != nil {
		return err
	}
	defer self.Close()
	kept, err := os.OpenFile(t.path(programFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(kept, self)
	return errors.Join(err, kept.Close())
}

// forgetHostKeys is for a machine that may make a new key. ssh may know it by any name or address, and
// nobody else is on the network, so the others' keys go too.
func (t *Trial) forgetHostKeys() error { return os.WriteFile(t.path(knownHostsFile), nil, 0o600) }
