//go:build linux

package day2

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// file is the cluster file of the current checkout.
const file = "cluster.yaml"

// A checkout is a cluster file with its lock file, and what its owner knows.
type checkout struct {
	// dir is where it lies now.
	name, dir string
	grant
	knows knowledge
	// admin and roots are from its last render.
	admin tls.Certificate
	roots *x509.CertPool
}

func newCheckout(seed int) *checkout {
	s := settings{numbers: []int{1, 2, 3}, series: dice(seed, "version").IntN(len(versions))}
	s.isStaggered, s.isEmbedded = seed%3 == 2, seed%8 == 6
	s.clients, s.sshKeys = map[string]client{"app": {}}, []string{colleaguesKeys[0]}
	if seed%2 == 1 {
		s.clients = map[string]client{"app": {write: "a/"}, "web": {read: "a/", write: "b/", hasPassword: true}}
	}
	if seed%5 == 4 {
		s.numbers = append(s.numbers, 4, 5)
	}
	return &checkout{name: "alice", dir: ".", knows: knowledge{}, grant: grant{settings: s, issued: map[*credential]bool{}}}
}

func (c *checkout) file() string { return filepath.Join(c.dir, file) }

// config leaves the SSH keys to the testbed until the operator's own is known.
func (h *history) config() string {
	text := fmt.Sprintf("name: test\ndomain: %s\nnetwork: {cidr: %s, interface: eth1}\n", testbed.Domain, testbed.Private4)
	text += withRepair + "\n"
	if h.isStaggered {
		text += "updates: {strategy: staggered}\n"
	}
	if h.asksForLock {
		text += "updates: {strategy: lock}\n"
	}
	if h.isEmbedded {
		text += testbed.Embedded + "\n"
	}
	if h.bed != nil {
		text += "sshKeys: [" + strings.Join(append(h.bed.Cluster.SSHKeys[:1:1], h.sshKeys...), ", ") + "]\n"
	}
	var clients []string
	for _, name := range h.clientNames() {
		c, fields := h.settings.clients[name], "name: "+name
		if c.read != "" {
			fields += ", read: [" + c.read + "]"
		}
		if c.write != "" {
			fields += ", write: [" + c.write + "]"
		}
		if c.hasPassword {
			fields += ", auth: password"
		}
		clients = append(clients, "{"+fields+"}")
	}
	text += h.uploads + "clients: [" + strings.Join(clients, ", ") + "]\n"
	text += fmt.Sprintf("etcd: {version: %s, options: {quota-backend-bytes: %d}}\nmembers:\n", h.version(), h.quota())
	for _, n := range h.numbers {
		text += fmt.Sprintf("  - {name: %s, ip: %s}\n", memberName(n), testbed.PrivateIP(10+n, false))
	}
	return text
}

// members are the machines of the current file.
func (h *history) members() []*testbed.Machine { return h.bed.Members() }

// render writes an edit to the cluster file.
func (h *history) render() {
	h.bed.Render(h.config())
	h.noteRender()
	h.updateRoutes()
}

// keepCopy copies the checkout with its secrets, as someone has it who never pulls.
func (h *history) keepCopy() {
	c := h.copyAs(fmt.Sprint("copy-", len(h.copies)+1))
	h.bed.Operator.MustRun("sh", "-ec", `cp -a secrets "$0"; ! test -e s3.ini || cp s3.ini s3-ca.crt "$0"`, c.dir)
	h.copies = append(h.copies, c)
}

func (h *history) copyAs(name string) *checkout {
	h.bed.Operator.MustRun("sh", "-ec", `mkdir "$0"; cp -a cluster.yaml cluster.lock out "$0"`, name)
	h.logf("the checkout is copied to %s", name)
	c := *h.checkout
	c.name, c.dir = name, name
	c.settings, c.knows, c.issued = c.clone(), maps.Clone(c.knows), maps.Clone(c.issued)
	return &c
}

// checkoutOf finds the one that a command line names.
func (h *history) checkoutOf(argv []string) *checkout {
	if i := slices.IndexFunc(h.copies, func(c *checkout) bool { return slices.Contains(argv, c.file()) }); i >= 0 {
		return h.copies[i]
	}
	return h.checkout
}

func (h *history) secretsOf(c *checkout) string {
	return string(must.Get(os.ReadFile(filepath.Join(h.bed.Dir, c.dir, "secrets", "test.yaml"))))
}

// changeSecrets runs `certs renew` or `certs rotate`, and reports whether that succeeded.
func (h *history) changeSecrets(verb string) bool {
	h.keepCopy()
	return h.etcdgen("certs", verb, file)
}

// noteRender hands the clients their files, and tells the ledger what was issued.
func (h *history) noteRender() {
	var issued []string
	h.phase, issued = h.noteCredentials(h.checkout)
	h.ledger.rendered(issued, h.trusted)
	for _, m := range h.members() {
		if !slices.Contains(h.machines, m) {
			// By its first boot, the checkout in use may be one that does not list it.
			m.Provision()
			h.machines = append(h.machines, m)
		}
	}
	h.clients.configure(h.members(), h.admin, h.roots)
}

// noteCredentials reads what a checkout has rendered. It returns the rotation's phase and the serial numbers.
func (h *history) noteCredentials(c *checkout) (phase string, issued []string) {
	var listing, stored struct {
		Phase   string
		Revoked []struct {
			Client, Member, At string
			Count              int
		}
	}
	must.Succeed(h.t, json.Unmarshal([]byte(h.bed.Operator.MustRun("etcdgen", "certs", "list", c.file(), "--json")), &listing))
	c.revocations = map[string]string{}
	for _, r := range listing.Revoked {
		if r.Client != "" {
			c.revocations[r.Client] = fmt.Sprint(r.Count, " ", r.At)
		}
	}
	// A member has new keys at once, but is listed only when apply has revoked the earlier ones.
	must.Succeed(h.t, yaml.Unmarshal([]byte(h.secretsOf(c)), &stored))
	for _, r := range stored.Revoked {
		if r.Member != "" {
			c.revocations[r.Member] = fmt.Sprint(r.Count, " ", r.At)
		}
	}
	out := filepath.Join(h.bed.Dir, c.dir, "out", "test")
	authorities := h.readCertificates(out + "/clients/admin/ca.crt")
	c.trusted, c.roots = serials(h.readCertificates(out+"/ca.crt")), x509.NewCertPool()
	for _, authority := range authorities {
		c.roots.AddCert(authority)
	}
	add := func(holder string, found credential) {
		found.line = line{holder, c.revocations[holder]}
		c.issued[h.roll.add(found)] = true
	}
	addPair := func(holder string, kind kind, stem string) tls.Certificate {
		pair := must.Get(tls.LoadX509KeyPair(out+stem+".crt", out+stem+".key"))
		issuer := slices.IndexFunc(authorities, func(ca *x509.Certificate) bool { return pair.Leaf.CheckSignatureFrom(ca) == nil })
		add(holder, credential{kind: kind, id: serial(pair.Leaf), authority: serial(authorities[issuer]), pair: pair})
		issued = append(issued, serial(pair.Leaf))
		return pair
	}
	c.admin = addPair(spec.Admin, clientCertificate, "/clients/admin/client")
	for name, client := range c.clients {
		kind := clientCertificate
		if client.hasPassword {
			kind = namelessCertificate
			add(name, credential{kind: password, id: string(must.Get(os.ReadFile(out + "/clients/" + name + "/password")))})
		}
		addPair(name, kind, "/clients/"+name+"/client")
	}
	for _, name := range c.memberNames() {
		addPair(name, serverCertificate, "/certs/"+name+"/server")
		addPair(name, peerCertificate, "/certs/"+name+"/peer")
	}
	return listing.Phase, issued
}

// checkCertificates shows the ledger what is on each machine's disk.
func (h *history) checkCertificates() {
	h.t.Helper()
	for _, m := range h.machines {
		if !m.Exists(member.ServerCert) || !m.Exists(member.CACert) {
			continue
		}
		// A killed command's last request may still be running, so look before and after.
		unfinished := m.Exists(member.UndoDir)
		server, authorities := h.readCertificates(m.Path(member.ServerCert)), h.readCertificates(m.Path(member.CACert))
		unfinished = unfinished || m.Exists(member.UndoDir)
		h.require(neverOlderCerts, h.ledger.observe(m.Name, serial(server[0]), serials(authorities), !unfinished))
	}
}

func (h *history) readCertificates(path string) (certificates []*x509.Certificate) {
	text, err := os.ReadFile(path)
	must.Succeed(h.t, err)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		must.Succeed(h.t, err)
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		h.t.Fatalf("%s holds no certificate", path)
	}
	return certificates
}

func serial(certificate *x509.Certificate) string { return fmt.Sprintf("%X", certificate.SerialNumber) }

func serials(certificates []*x509.Certificate) (serials []string) {
	for _, certificate := range certificates {
		serials = append(serials, serial(certificate))
	}
	return serials
}
