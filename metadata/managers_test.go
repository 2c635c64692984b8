package metadata_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// These tests run the real network managers of the two systems, each on a system
// bus of its own, with DHCP on by default as on a fresh machine.

const busConfig = `<busconfig>
  <type>system</type>
  <listen>unix:path=/run/dbus/system_bus_socket</listen>
  <policy context="default">
    <allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
  </policy>
</busconfig>`

func newManagedMachine(t *testing.T, programs ...string) *machine {
	t.Helper()
	netlab.Need(t, append(programs, "dbus-daemon")...)
	m := newMachine(t, "vultr", first)
	m.tell(first)
	// Under a read-only /sys, both managers know not to wait for udev.
	m.Run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
	m.write("/run/dbus/bus.conf", busConfig)
	m.Run("dbus-daemon", "--config-file=/run/dbus/bus.conf", "--fork")
	return m
}

// hide puts empty directories over the host's, so that a manager neither reads nor changes them.
func (m *machine) hide(directories ...string) {
	for _, directory := range directories {
		m.Run("mount", "-t", "tmpfs", "tmpfs", directory)
	}
}

func (m *machine) daemon(program string, args ...string) {
	m.t.Helper()
	cmd := m.Command(program, args...)
	cmd.Stdout, cmd.Stderr = m.t.Output(), m.t.Output()
	must.Succeed(m.t, cmd.Start())
	m.t.Cleanup(func() { m.KillAll(); _ = cmd.Wait() })
}

// shows waits until a command's output holds the wanted text.
func (m *machine) shows(want, program string, args ...string) {
	m.t.Helper()
	netlab.Eventually(m.t, 2*time.Minute, want, func() error {
		if out, _ := m.Command(program, args...).CombinedOutput(); !strings.Contains(string(out), want) {
			return fmt.Errorf("%s says: %s", program, out)
		}
		return nil
	})
}

// keepsItsAddress takes the address away, has the manager set the interface up
// afresh, and checks that all is as the script left it.
func (m *machine) keepsItsAddress(afresh func()) {
	m.t.Helper()
	m.IP("addr flush dev eth1", "link set dev eth1 mtu 1500")
	afresh()
	m.shows("10.20.0.11/20", "ip", "addr", "show", "dev", "eth1")
	m.shows("mtu 1450", "ip", "link", "show", "dev", "eth1")
	equal(m.t, "default route", strings.TrimSpace(m.Run("ip", "route", "show", "default")),
		"default via 192.0.2.1 dev eth0")
}

func TestNetworkManagerAdoptsTheAddress(t *testing.T) {
	t.Parallel()
	m := newManagedMachine(t, "NetworkManager", "nmcli")
	m.install("nmcli")
	m.hide("/etc/NetworkManager", "/var/lib")
	m.write("/etc/NetworkManager/NetworkManager.conf",
		"[main]\nplugins=keyfile\ndns=none\nrc-manager=unmanaged\nhostname-mode=none\nauth-polkit=false\n"+
			"[device]\nmatch-device=interface-name:eth1\nmanaged=true\n[logging]\nlevel=WARN\n")
	m.daemon("NetworkManager", "--debug")
	m.shows("eth1", "nmcli", "device")
	// NetworkManager makes this profile by itself only for hardware.
	m.Run("nmcli", "connection", "add", "save", "no", "type", "ethernet", "con-name", "default",
		"ifname", "eth1", "connection.autoconnect-priority", "-999")
	m.shows("getting IP configuration", "nmcli", "-g", "GENERAL.STATE", "device", "show", "eth1")

	m.start().finds(first.ip())
	m.keepsItsAddress(func() {
		m.Run("nmcli", "device", "disconnect", "eth1")
		m.Run("nmcli", "device", "set", "eth1", "autoconnect", "yes")
		m.Run("nmcli", "device", "connect", "eth1")
	})
}

func TestNetworkdAdoptsTheAddress(t *testing.T) {
	t.Parallel()
	const networkd = "/lib/systemd/systemd-networkd"
	m := newManagedMachine(t, networkd, "networkctl")
	if users, _ := os.ReadFile("/proc/self/uid_map"); !strings.Contains(string(users), "4294967295") {
		netlab.Unavailable(t, "needs root: systemd-networkd changes to a user of its own")
	}
	m.install("networkctl")
	m.hide("/etc/systemd")
	m.Run("mkdir", "/run/systemd")
	m.write("/etc/systemd/network/zz-default.network", "[Match]\nName=eth1\n[Network]\nDHCP=yes\n")
	m.daemon("env", "SYSTEMD_LOG_TARGET=console", networkd)
	m.shows("zz-default.network", "grep", "-r", "NETWORK_FILE", "/run/systemd/netif/links")

	m.start().finds(first.ip())
	m.shows("ADMIN_STATE=configured", "grep", "-r", "ADMIN_STATE", "/run/systemd/netif/links")
	m.keepsItsAddress(func() { m.Run("networkctl", "reconfigure", "eth1") })
}
