package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// check fills in what follows from other fields and checks the fields against each other.
func (r *reader) check() {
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
	r.checkSystem()
	r.checkButane()
	r.checkOptions()
	r.checkSSHKeys()

	if r.SSH.Config != "" {
		r.sshConfig, r.SSH.Config = r.SSH.Config, r.Input(r.SSH.Config)
	}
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
	if value == "" || !r.isValid(field) {
		return
	}
	if first, ok := seen[value]; ok {
		where := fmt.Sprint("on line ", r.Problem(first, "", "").Pos.Line)
		if strings.HasSuffix(first, "Port") && !r.has(first) {
			where = "by default"
		}
		r.fail(field, fmt.Sprintf("duplicate: %s is also %s, %s", value, first, where), "use a unique value for each")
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
		case r.has(memberField(i, "hostname")):
			if !strings.Contains(m.Hostname, ".") {
				r.fail(memberField(i, "hostname"), quote(m.Hostname)+" is not a full DNS name", "add its domain")
			}
		case r.Domain != "" && r.isValid(memberField(i, "name")):
			if m.Hostname = m.Name + "." + r.Domain; len(m.Hostname) > maxDNSName {
				r.fail(memberField(i, "name"), "with the domain it is longer than a DNS name may be",
					"shorten one of them")
			}
		}
		r.unique(hostnames, memberField(i, "hostname"), m.Hostname)
	}

	switch n := len(r.Members); {
	case n == 0:
		r.fail("members", "no member is listed", "list one, three or five, each as `- name: etcd-1`")
	case n%2 == 0:
		r.warn("members", fmt.Sprintf("an even number (%d) tolerates no more failures than %d", n, n-1),
			"use an odd number")
	}
	if n := len(r.Members); n > 7 {
		r.warn("members", fmt.Sprintf("more than seven members (%d) slow down every write", n),
			"five is enough for most clusters")
	}
}

var imageTag = regexp.MustCompile(`:v?(3\.[0-9]+\.[0-9]+)[\w.-]*(@|$)`)

func (r *reader) checkEtcd() {
	e := &r.Etcd
	e.VersionNamed = r.has("etcd.version")
	if m := imageTag.FindStringSubmatch(e.Image); m != nil && r.isValid("etcd.version") {
		tagged, err := parseVersion(m[1])
		switch {
		case err != nil:
			r.fail("etcd.image", err.msg, err.hint)
		case !e.VersionNamed:
			e.Version, e.VersionNamed = tagged, true
		case tagged != e.Version:
			r.fail("etcd.image", fmt.Sprintf("its tag says %s, but etcd.version is %s", tagged, e.Version),
				"make the two agree")
		}
	} else if e.Image != "" && !e.VersionNamed {
		r.fail("etcd.version", "is required, since the image's tag has no version",
			"set it to the etcd version in the image")
	}
	e.Image = cmp.Or(e.Image, e.Version.Image())
}

func (r *reader) checkPorts() {
	e := &r.Etcd
	type port struct {
		field  string
		number int
	}
	var given, defaulted []port
	ports := []port{{"etcd.clientPort", e.ClientPort}, {"etcd.peerPort", e.PeerPort}, {"etcd.metricsPort", e.MetricsPort}}
	if r.Agent != nil {
		ports = append(ports, port{"agent.metricsPort", r.Agent.MetricsPort})
	}
	for _, p := range ports {
		if r.has(p.field) {
			given = append(given, p)
		} else if p.number != 0 {
			defaulted = append(defaulted, p)
		}
	}
	// Defaults go first, so that a clash is reported on a line that the file has.
	seen := firstUses{}
	for _, p := range append(defaulted, given...) {
		r.unique(seen, p.field, fmt.Sprint(p.number))
	}
}

func (r *reader) checkCerts() {
	c := &r.Certs
	c.ExtraNames, c.EncryptTo = withoutRepeats(c.ExtraNames), withoutRepeats(c.EncryptTo)
	if c.Validity < day {
		r.fail("certs.validity", "is less than a day", "use a duration such as 90d or 3y; m means minutes, mo months")
	}
}

func (r *reader) checkPXE() {
	if r.PXE == nil || !r.isValid("pxe") {
		return
	}
	if r.Platform != Metal && r.isValid("platform") {
		r.fail("pxe", "needs platform metal, not "+r.Platform,
			"delete pxe, and give the configs to "+r.Platform+" as user-data")
	}
	for i, m := range r.Members {
		if m.MAC == "" {
			r.fail(memberField(i, "mac"), "is required with pxe", "add the MAC address of the interface that boots")
		}
		switch {
		case !r.isValid("dataDisk", "pxe.installDisk"):
		case r.LiveBoot() && m.DataDisk == "":
			r.fail(memberField(i, "dataDisk"), "is required for a live boot, which has no other persistent storage",
				"set dataDisk, or install to a disk with pxe.installDisk")
		case m.DataDisk == r.PXE.InstallDisk:
			r.fail("pxe.installDisk", "is also the data disk of "+m.Name+", which installing would erase",
				"use two disks, or drop dataDisk")
		}
	}
}

// loadSnippets translates each of the user's Butane files once.
func (r *reader) loadSnippets() {
	loaded := map[string]*butane.Snippet{}
	load := func(field string, paths []string) (snippets []*butane.Snippet) {
		for i, path := range paths {
			if !r.isValid(item(field, i), "os") {
				continue
			}
			if _, ok := loaded[path]; !ok {
				loaded[path] = r.loadSnippet(item(field, i), r.Input(path))
			}
			snippets = append(snippets, loaded[path])
		}
		return snippets
	}
	common := load("butane", r.Butane)
	for i := range r.Members {
		m := &r.Members[i]
		for _, s := range slices.Concat(common, load(memberField(i, "butane"), m.Butane)) {
			if !slices.Contains(m.Snippets, s) {
				m.Snippets = append(m.Snippets, s)
			}
		}
	}
}

func (r *reader) loadSnippet(field, path string) *butane.Snippet {
	data, err := yamltext.ReadFile(path)
	if err != nil {
		r.fail(field, "cannot read "+path+": "+problem.Cause(err), "paths are relative to this file")
		return nil
	}
	if what := r.guard().Content(data); what != "" {
		r.fail(field, path+" would put "+what+" on the members and into their user-data", butane.LeakHint)
		return nil
	}
	snippet, err := butane.ParseSnippet(butane.Variant(r.OS), path, data, r.guard())
	if err != nil {
		if !r.problems.Absorb(err) {
			r.fail(field, err.Error(), "fix "+path)
		}
		return nil
	}
	r.Warnings = append(r.Warnings, snippet.Warnings...)
	return snippet
}
