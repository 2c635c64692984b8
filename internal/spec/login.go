package spec

import "cmp"

// SSHHost is where ssh is to look for m first.
func (c *Cluster) SSHHost(m Member) string {
	// The names in the members' /etc/hosts need not be known here.
	if m.SSHHost == "" && c.Network.NeedsAddresses() && m.IP.IsValid() {
		return m.IP.String()
	}
	// Not a found address: only the name still leads to the member once its machine is replaced.
	return cmp.Or(m.SSHHost, m.Hostname, m.Name)
}

// Args are these settings as arguments of ssh.
func (s SSH) Args() (args []string) {
	if s.Config != "" {
		args = append(args, "-F", s.Config)
	}
	if s.User != "" {
		args = append(args, "-l", s.User)
	}
	if s.Jump != "" {
		args = append(args, "-J", s.Jump)
	}
	return args
}
