package spec

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// check fills in what follows from other fields and checks the fields against each other.
func (r *reader) check() {
	r.checkTrial()
	r.checkMembers()
	r.checkNetwork()
	r.checkSpecialDomains()
	r.warnOfMissingImage()
	r.checkDelivery()
	r.checkEtcd()
	// Before the Butane, which must not hold the registry login that this reads.
	r.checkPull()
	r.loadSnippets()
	r.chooseStrategy()
	r.checkAgent()
	r.checkPorts()
	r.warnOfRelease()
	r.checkJoin()
	r.checkClients()
	r.checkCerts()
	r.checkPXE()
	r.checkInstallDisks()
	r.checkSystem()
	r.checkButane()
	r.checkOptions()
	r.checkSSHKeys()

	r.sshConfig, r.SSH.Config = r.SSH.Config, r.Input(r.SSH.Config)
	if r.Backups != nil {
		r.checkBackups()
	}
}

func withoutRepeats(list []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(s string) bool {
		repeated := seen[s]
		seen[s] = true
		return repeated
	})
}

// firstUses maps each value to the field that had it first.
type firstUses map[string]string

func (r *reader) unique(seen firstUses, field, value string) {
	if value == "" || !r.IsValid(field) {
		return
	}
	if first, ok := seen[value]; ok {
		where := fmt.Sprint("on line ", r.Problem(first, "", "").Pos.Line)
		if strings.HasSuffix(first, "Port") && !r.Has(first) {
			where = "by default"
		}
		r.Fail(field, fmt.Sprintf("duplicate: %s is also %s, %s", value, first, where), "use a unique value for each")
		return
	}
	seen[value] = field
}

func memberField(i int, name string) string { return child(item("members", i), name) }

func (r *reader) checkMembers() {
	names, hostnames, macs := firstUses{}, firstUses{}, firstUses{}
	for i := range r.Members {
		m := &r.Members[i]
		m.Interface = cmp.Or(m.Interface, r.Network.Interface)
		m.DataDisk = cmp.Or(m.DataDisk, r.DataDisk)
		r.unique(names, memberField(i, "name"), m.Name)
		r.unique(macs, memberField(i, "mac"), m.MAC)
		switch {
		case r.Has(memberField(i, "hostname")):
			if !strings.Contains(m.Hostname, ".") {
				r.Fail(memberField(i, "hostname"), scalar.Quote(m.Hostname)+" is not a full DNS name", "add its domain")
			}
		case r.Domain != "" && r.IsValid(memberField(i, "name")):
			if m.Hostname = m.Name + "." + r.Domain; len(m.Hostname) > maxDNSName {
				r.Fail(memberField(i, "name"), "with the domain it is longer than a DNS name may be",
					"shorten one of them")
			}
		}
		r.unique(hostnames, memberField(i, "hostname"), m.Hostname)
	}

	switch n := len(r.Members); {
	case n == 0:
		r.Fail("members", "no member is listed", "list one, three or five, each as `- name: etcd-1`")
	case n%2 == 0:
		r.Warn("members", fmt.Sprintf("an even number (%d) tolerates no more failures than %d", n, n-1),
			"use an odd number")
	}
	if n := len(r.Members); n > 7 {
		r.Warn("members", fmt.Sprintf("more than seven members (%d) slow down every write", n),
			"five is enough for most clusters")
	}
}

func (r *reader) checkPorts() {
	ports := map[string]int{"etcd.clientPort": r.Etcd.ClientPort, "etcd.peerPort": r.Etcd.PeerPort, "etcd.metricsPort": r.Etcd.MetricsPort}
	if r.Agent != nil {
		ports["agent.metricsPort"] = r.Agent.MetricsPort
	}
	// Defaults go first, so that a clash is reported on a line that the file has.
	seen := firstUses{}
	for _, given := range []bool{false, true} {
		for _, field := range []string{"etcd.clientPort", "etcd.peerPort", "etcd.metricsPort", "agent.metricsPort"} {
			if r.Has(field) == given && ports[field] != 0 {
				r.unique(seen, field, fmt.Sprint(ports[field]))
			}
		}
	}
}

func (r *reader) checkCerts() {
	c := &r.Certs
	c.ExtraNames, c.EncryptTo = withoutRepeats(c.ExtraNames), withoutRepeats(c.EncryptTo)
	if c.Validity < day {
		r.Fail("certs.validity", "is less than a day", "use a duration such as 90d or 3y; m means minutes, mo months")
	}
}

func (r *reader) checkPXE() {
	if r.PXE == nil || !r.IsValid("pxe") {
		return
	}
	if r.Platform != Metal && r.IsValid("platform") {
		r.Fail("pxe", "needs platform metal, not "+r.Platform,
			"delete pxe, and give the configs to "+r.Platform+" as user-data")
	}
	for i, m := range r.Members {
		if m.MAC == "" {
			r.Fail(memberField(i, "mac"), "is required with pxe",
				"add the MAC address of the interface that boots; `etcdgen serve --discover` finds it")
		}
	}
	r.warnOfBootServerAddress()
	r.warnOfSystemRelease()
}

// releaseForms tell the systems' release numbers apart.
var releaseForms = map[OS]string{FCOS: `^\d+\.\d{8}\.\d+\.\d+$`, Flatcar: `^\d{3,4}\.\d+\.\d+$`}

// warnOfSystemRelease refuses nothing, since the files can be given any name by hand.
func (r *reader) warnOfSystemRelease() {
	if !r.IsValid("pxe.version") {
		return
	}
	const hint = "write one such as 44.20260802.3.1 for Fedora CoreOS, or 4593.2.5 for Flatcar"
	version := r.PXE.Version
	for system, form := range releaseForms {
		if system != r.OS && r.IsValid("os") && regexp.MustCompile(form).MatchString(version) {
			r.Warn("pxe.version", fmt.Sprintf("%s is a release of %s, and os is %s", version, system, r.OS),
				"correct os, or "+hint)
		}
	}
	if strings.Trim(version, "0123456789.") != "" {
		r.Warn("pxe.version", scalar.Quote(version)+" is not the number of a release, so `serve --download` cannot fetch it", hint)
	}
}

// warnOfBootServerAddress catches a listen address, or a member's, in the place of the boot server's.
func (r *reader) warnOfBootServerAddress() {
	u, err := url.Parse(r.PXE.URL)
	if err != nil || !r.IsValid("pxe.url") {
		return
	}
	const hint = "use the address that the boot server has on the network from which the members boot"
	host := u.Hostname()
	address, _ := netip.ParseAddr(host) // a name gives the zero address
	if address.IsLoopback() || address.IsUnspecified() || strings.EqualFold(host, "localhost") {
		r.Warn("pxe.url", "a member cannot reach another machine at "+host, hint)
	}
	for _, m := range r.Members {
		if address.IsValid() && address == m.IP {
			r.Warn("pxe.url", host+" is the address of "+m.Name+", which cannot boot from itself", hint)
		}
	}
}
