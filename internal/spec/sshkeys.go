package spec

import (
	"crypto/rsa"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// checkSSHKeys only warns: a cloud or the user's Butane may give another way in.
func (r *reader) checkSSHKeys() {
	usable := len(r.SSHKeys)
	for i, line := range r.SSHKeys {
		if err := checkLogin(line, r.OS); err != nil && r.IsValid(item("sshKeys", i)) {
			r.Warn(item("sshKeys", i), err.Msg, err.Hint)
			usable--
		}
	}
	const consequence = ", so `etcdgen apply` cannot reach the members"
	switch {
	case len(r.SSHKeys) == 0:
		r.Warn("sshKeys", "no SSH key is listed"+consequence, "add your public key before the first boot")
	case usable == 0:
		r.Warn("sshKeys", "none of these keys can log in"+consequence,
			"add one that can before the first boot; `ssh-keygen -t ed25519` makes one")
	}
	r.SSHKeys = withoutRepeats(r.SSHKeys)
}

// keyOptions are those of sshd's authorized_keys. It ignores a line that has any other.
var keyOptions = strings.Fields(`agent-forwarding cert-authority command environment expiry-time from
	no-agent-forwarding no-port-forwarding no-pty no-touch-required no-user-rc no-verify-required no-x11-forwarding
	permitlisten permitopen port-forwarding principals pty restrict touch-required tunnel user-rc verify-required
	x11-forwarding`)

// checkLogin says why a line of authorized_keys gives no shell on the members.
func checkLogin(line string, system OS) *scalar.Error {
	const replace = "use an Ed25519 key; `ssh-keygen -t ed25519` makes one"
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return scalar.NewError("is not an SSH public key", replace)
	}
	if _, ok := key.(*ssh.Certificate); ok {
		return scalar.NewError("is an SSH certificate, which sshd ignores in authorized_keys",
			"list the key itself (the .pub file without -cert), or its CA's key after `cert-authority `")
	}
	if key.Type() == "ssh-dss" {
		return scalar.NewError("is a DSA key, which OpenSSH no longer accepts", replace)
	}
	// OpenSSH needs 1024 bits, and Fedora's crypto policy 2048.
	if bits, least := rsaBits(key), map[OS]int{FCOS: 2048, Flatcar: 1024}[system]; bits > 0 && bits < least {
		return scalar.NewError(fmt.Sprintf("is an RSA key of %d bits, and the members' sshd needs %d", bits, least), replace)
	}
	names := make([]string, len(options))
	for i, option := range options {
		name, value, hasValue := strings.Cut(option, "=")
		names[i] = strings.ToLower(name)
		if !slices.Contains(keyOptions, names[i]) || hasValue && !strings.HasPrefix(value, `"`) {
			return scalar.NewError("has text before the key that is no option of authorized_keys, so sshd ignores the line",
				"start the line with the key's type, as a .pub file does; an option's value needs double quotes")
		}
	}
	switch {
	case slices.Contains(names, "principals") && !slices.Contains(names, "cert-authority"):
		return scalar.NewError("has principals without cert-authority, so sshd refuses the key",
			"add cert-authority if it is a CA's key, or delete principals")
	case slices.Contains(names, "command"):
		return scalar.NewError("has a forced command, so etcdgen cannot run its own with this key",
			"list another key for etcdgen, or delete the option")
	}
	return nil
}

// rsaBits is 0 for any other kind of key.
func rsaBits(key ssh.PublicKey) int {
	if inner, ok := key.(ssh.CryptoPublicKey); ok {
		if public, ok := inner.CryptoPublicKey().(*rsa.PublicKey); ok {
			return public.N.BitLen()
		}
	}
	return 0
}
