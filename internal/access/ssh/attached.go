package ssh

import "os/exec"

// Attached is a command for the user to watch, or with no argv a shell. A single word is a line
// for the machine's shell, and several stay the words that they are.
func (l Login) Attached(terminal bool, argv ...string) *exec.Cmd {
	if l.Host == "" {
		return l.command(argv)
	}
	tty := "-T"
	if terminal {
		tty = "-t"
	}
	if len(argv) > 1 {
		argv = []string{quote(argv)}
	}
	return l.ssh(tty, argv...)
}
