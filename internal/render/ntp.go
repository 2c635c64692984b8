package render

import (
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

// timeFile points the image's own time daemon at the cluster's servers.
func (r *Renderer) timeFile() butane.File {
	var f iniFile
	f.line(member.TimeSignature)
	servers := func(options string) {
		for _, server := range r.cluster.NTP {
			f.line("server %s %s", server, options)
		}
	}
	path := r.cluster.TimeConfig()
	switch path {
	case member.TimesyncdConfig:
		f.line("[Time]\nNTP=%s", strings.Join(r.cluster.NTP, " "))
	case member.ChronyDropIn:
		// The image's own file stays, and names the host's clock.
		servers("iburst prefer")
	case member.NtpdConfig:
		servers("iburst")
		f.line("driftfile /var/lib/ntp/ntp.drift")
		f.line("# Answer nothing but the time, except on this machine.")
		f.line("restrict default kod limited nomodify nopeer noquery notrap\nrestrict 127.0.0.1\nrestrict ::1")
	case member.ChronyConfig:
		// Fedora CoreOS adds a cloud's time source only while this file is unchanged.
		servers("iburst")
		f.line("driftfile /var/lib/chrony/drift\nrtcsync")
		f.line("# Step the clock only just after the start: certificates are refused while it is far off.")
		f.line("makestep 1 3")
	}
	return plainFile(path, f.String())
}
