package observed

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// An SSHError is a failure of ssh itself, as opposed to the command that it ran.
type SSHError struct {
	Host, Output string
	// changedHost is the name, in the file knownHosts, of a host whose key has changed. It may be a jump host.
	changedHost, knownHosts string
}

var (
	changedHostLine = regexp.MustCompile(`[Hh]ost key for (\S+) has changed`)
	knownHostsLine  = regexp.MustCompile(`Offending \S+ key in (.+):\d+`)
)

// NewSSHError reads what ssh has printed, of which summary is the last few lines.
func NewSSHError(host, summary, stderr string) *SSHError {
	e := &SSHError{Host: host, Output: summary}
	changed, file := changedHostLine.FindStringSubmatch(stderr), knownHostsLine.FindStringSubmatch(stderr)
	if changed != nil && file != nil {
		e.changedHost, e.knownHosts = changed[1], file[1]
		e.Output = "the host key of " + e.changedHost + " has changed"
	}
	return e
}

// ForgetHostKey is the command that removes a host key that has changed, or nil if none has.
func (e *SSHError) ForgetHostKey() []string {
	if e.changedHost == "" {
		return nil
	}
	return []string{"ssh-keygen", "-R", e.changedHost, "-f", e.knownHosts}
}

func (e *SSHError) Error() string { return fmt.Sprintf("ssh to %s: %s", e.Host, e.Output) }

// RefusedHostKey reports whether a host answered with a key that ssh does not accept for it.
func (e *SSHError) RefusedHostKey() bool {
	return e.changedHost != "" || strings.Contains(e.Output, "Host key verification failed")
}

// Denied reports whether a host answered, but one side did not accept the other's key.
func (e *SSHError) Denied() bool {
	return e.RefusedHostKey() || strings.Contains(e.Output, "Permission denied") ||
		strings.Contains(e.Output, "authentication failures")
}

// Remedy is what to check.
func (e *SSHError) Remedy() string {
	if command := e.ForgetHostKey(); command != nil {
		return "if that machine was reinstalled, run " + problem.Command(command) +
			", and log in once to accept its new key"
	}
	if e.Denied() {
		return "log in once with ssh to accept the host key, " +
			"and check ssh.user (sshKeys are for core), sshKeys and your ssh agent"
	}
	if strings.Contains(e.Output, "Could not resolve hostname") {
		return "give the member an sshHost, or that name a DNS record or an entry in your ssh config; " +
			"from outside the private network, ssh.jump can resolve it"
	}
	return "check that the machine is on; from outside the private network set ssh.jump, or the member's sshHost"
}

// IsAbsent reports whether a login failed because nothing answered, as when the machine is off.
func IsAbsent(err error) bool {
	sshErr, ok := errors.AsType[*SSHError](err)
	return ok && !sshErr.Denied()
}
