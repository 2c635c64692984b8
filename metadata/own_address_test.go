package metadata_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// isCalledAt gives the member a peer URL, whose name has these addresses.
func (m *machine) isCalledAt(addresses ...string) {
	m.write("/run/etcd.env", "ETCD_NAME=a\nETCD_INITIAL_ADVERTISE_PEER_URLS=https://a.etcd.test:2380\n")
	script := string(must.Get(os.ReadFile(m.Path("/run/etcd-metadata"))))
	m.write("/run/etcd-metadata", strings.ReplaceAll(script, "/etc/etcd/etcd.env", "/run/etcd.env"))
	getent := "#!/bin/bash\n[[ $2 = a.etcd.test ]] || exit 2\n"
	for _, address := range addresses {
		getent += "echo " + address + " STREAM\necho " + address + " DGRAM\n"
	}
	must.Succeed(m.t, os.WriteFile(filepath.Join(m.bin, "getent"), []byte(getent), 0o755))
}

// The record changes only when etcd starts, and the name may follow a move later than that.
func TestOfSeveralAddressesTheOneThatPeersCallComesBeforeTheRecord(t *testing.T) {
	t.Parallel()
	const own, advertised, gone = "fd20::b", "fd20::b:10", "fd20::a"
	for name, test := range map[string]struct {
		record string
		inDNS  []string
	}{
		"it has moved":                  {gone, []string{own}},
		"the other came first at first": {advertised, []string{own}},
		"DNS is down":                   {own, nil},
		"the name leads elsewhere":      {own, []string{gone}},
		"the name has both":             {own, []string{advertised, own}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, "metal", first)
			m.lease(first.with(own+"/64"), first.with(advertised+"/64"))
			m.hadAddress(test.record + "\n")
			m.isCalledAt(test.inDNS...)
			m.try("PRIVATE_CIDR=fd20::/64").finds(own)
		})
	}
}

// After a power cut the switch may be slower than the machine, and its advertisement then beats DHCP.
func TestTheEarlierAddressGetsItsTimeAlsoOnALinkThatComesLate(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal", first)
	m.hadAddress("fd20::b\n")
	attempt := m.start("PRIVATE_CIDR=fd20::/64").waitsFor("need one in")
	attempt.log = ""
	m.lease(first.with("fd20::b:10/64"))
	attempt.waitsFor("may yet appear")
	m.lease(first.with("fd20::b/64"))
	attempt.finds("fd20::b")
}
