package metadata_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// forgetAddress has the next run choose as the first of a boot does.
func (m *machine) forgetAddress() { must.Succeed(m.t, os.RemoveAll(m.Path(environmentFile))) }

// hadAddress gives the machine a data directory with that record, and a fresh /run/metadata.
func (m *machine) hadAddress(record string) {
	dir := m.t.TempDir()
	must.Succeed(m.t, os.MkdirAll(filepath.Join(dir, "etcd/etcdgen"), 0o755),
		os.WriteFile(filepath.Join(dir, "etcd/etcdgen/address"), []byte(record), 0o644))
	m.forgetAddress()
	m.Bind(dir, "/var/lib")
}

func TestAMemberKeepsTheAddressThatItHad(t *testing.T) {
	t.Parallel()
	stored := string(must.Get(os.ReadFile("../testdata/format-6/address")))
	const anywhere = "PRIVATE_CIDR=10.0.0.0/8"
	other := second.with("10.30.0.5/24")
	for _, platform := range []string{"metal", "aws"} {
		m := newMachine(t, platform, other, first)
		if platform != "metal" {
			m.tell(other, first)
		}
		m.lease(other, first)
		m.hadAddress(stored)
		m.try(anywhere).finds(first.ip())
		m.try(anywhere, "DECLARED_IP="+other.ip()).finds(other.ip())
		m.try(anywhere).finds(first.ip())
		m.try("PRIVATE_CIDR=10.30.0.0/24").finds(other.ip())

		for _, record := range []string{"", "10.20.0.99\n", "10.0.0.0/8\n", "not an address\n"} {
			m.hadAddress(record)
			m.try(anywhere).fails("several")
		}
	}
}

func TestAMemberWithoutARecordKeepsTheAddressOfThisBoot(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal", first)
	m.lease(first)
	m.try("PRIVATE_INTERFACE=eth1").finds(first.ip())
	m.lease(first.with("10.20.0.5/32"))
	m.try("PRIVATE_INTERFACE=eth1").finds(first.ip())
}

func TestTheEarlierAddressGetsTimeToAppear(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal", first)
	m.hadAddress("fd20::b\n")
	m.lease(first.with("fd20::5054:ff:fe00:10/64"))
	m.start("PRIVATE_CIDR=fd20::/64", "ATTEMPT_SECONDS=4").finds("fd20::5054:ff:fe00:10")

	attempt := m.start("PRIVATE_CIDR=fd20::/64").waitsFor("may yet appear")
	m.lease(first.with("fd20::b/64"))
	attempt.finds("fd20::b")
}
