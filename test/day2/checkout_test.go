//go:build linux

package day2

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// file is the cluster file of the current checkout.
const file = "cluster.yaml"

var versions = []string{"3.5.36", "3.6.17", "3.7.4"}

// A checkout is the operator's cluster file, and what has collected around it.
type checkout struct {
	// numbers are those in the members' names.
	numbers              []int
	series, edits        int
	hasAgents, hasLimits bool
	// uploads is the section backups, or empty.
	uploads string
	// phase is the rotation's, as `certs list` gives it.
	phase string
	// copies are the cluster files of older checkouts, and backups the snapshots.
	copies, backups []string
	// revoked are the certificates of the client app that were revoked.
	revoked []tls.Certificate
	// credentials holds an admin's certificate for each CA that has issued one.
	credentials map[string]tls.Certificate
}

func newCheckout(seed int) checkout {
	c := checkout{numbers: []int{1, 2, 3}, credentials: map[string]tls.Certificate{}}
	c.series = dice(seed, "version").IntN(len(versions))
	c.hasAgents = seed%3 == 1
	c.hasLimits = seed%4 == 3
	if seed%5 == 4 {
		c.numbers = append(c.numbers, 4, 5)
	}
	return c
}

func (c *checkout) version() string { return versions[c.series] }

func (c *checkout) config() string {
	text := fmt.Sprintf("name: test\ndomain: %s\nnetwork: {cidr: %s, interface: eth1}\n", testbed.Domain, testbed.Private4)
	if c.hasAgents {
		text += "updates: {strategy: lock}\n"
	}
	text += c.uploads
	if c.hasLimits {
		text += "clients: [{name: app, write: [app/]}]\n"
	} else {
		text += "clients: [{name: app}]\n"
	}
	text += fmt.Sprintf("etcd: {version: %s, options: {quota-backend-bytes: %d}}\nmembers:\n", c.version(), 1<<30+c.edits)
	for _, n := range c.numbers {
		text += fmt.Sprintf("  - {name: etcd-%d, ip: %s}\n", n, testbed.PrivateIP(10+n, false))
	}
	return text
}

// members are the machines of the current file.
func (h *history) members() []*testbed.Machine { return h.bed.Members() }

// render writes an edit to the cluster file.
func (h *history) render() {
	h.bed.Render(h.config())
	h.noteRender()
}

// keepCopy copies the checkout, as a colleague has it who does not pull.
func (h *history) keepCopy() {
	dir := fmt.Sprint("copy-", len(h.copies)+1)
	h.bed.Operator.MustRun("sh", "-ec", `mkdir "$0"; cp -a cluster.yaml cluster.lock secrets "$0"
		! test -e s3.ini || cp s3.ini s3-ca.crt "$0"`, dir)
	h.copies = append(h.copies, dir+"/"+file)
	h.logf("the checkout is copied to %s", dir)
}

// changeSecrets runs `certs renew` or `certs rotate`, and reports whether that succeeded.
func (h *history) changeSecrets(verb string) bool {
	h.keepCopy()
	return h.etcdgen("certs", verb, file)
}

// noteRender hands the clients their files, and tells the ledger what was issued.
func (h *history) noteRender() {
	var listing struct {
		Phase        string
		Certificates []struct{ Serial string }
	}
	must.Succeed(h.t, json.Unmarshal([]byte(h.bed.Operator.MustRun("etcdgen", "certs", "list", file, "--json")), &listing))
	var issued []string
	for _, certificate := range listing.Certificates {
		issued = append(issued, strings.TrimLeft(certificate.Serial, "0"))
	}
	h.phase = listing.Phase
	h.ledger.rendered(issued, serials(h.readCertificates(h.bed.Out("ca.crt"))))

	dir := h.bed.Out("clients", spec.Admin)
	admin, err := tls.LoadX509KeyPair(dir+"/client.crt", dir+"/client.key")
	must.Succeed(h.t, err)
	roots := x509.NewCertPool()
	for _, authority := range h.readCertificates(dir + "/ca.crt") {
		roots.AddCert(authority)
		if admin.Leaf.CheckSignatureFrom(authority) == nil {
			h.credentials[serial(authority)] = admin
		}
	}
	for _, m := range h.members() {
		if !slices.Contains(h.machines, m) {
			h.machines = append(h.machines, m)
		}
	}
	h.clients.configure(h.members(), admin, roots)
}

// checkCertificates shows the ledger what is on each machine's disk.
func (h *history) checkCertificates() {
	h.t.Helper()
	for _, m := range h.machines {
		if !m.Exists(member.ServerCert) {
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
