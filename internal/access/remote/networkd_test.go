//go:build linux

package remote

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMain(m *testing.M) { netlab.Main(m) }

// withNetworkd is a machine whose network files a real systemd-networkd reads, in a namespace with the links eth1 and eth2.
func withNetworkd(t *testing.T, file string) (*machine, *netlab.Namespace) {
	const networkd = "/lib/systemd/systemd-networkd"
	netlab.Need(t, networkd, "networkctl", "dbus-daemon", "jq")
	if users, _ := os.ReadFile("/proc/self/uid_map"); !strings.Contains(string(users), "4294967295") {
		netlab.Unavailable(t, "needs root: systemd-networkd changes to a user of its own")
	}
	n, programs := netlab.New(t), map[string]string{}
	lan := netlab.New(t).Bridge("lan")
	n.Plug("eth1", lan)
	n.Plug("eth2", lan)
	for _, name := range []string{"ip", "networkctl"} {
		programs[name] = n.Command(must.Get(exec.LookPath(name))).String() + ` "$@"`
	}
	m, dir := newMachine(t), path.Dir(member.NetworkdConfig)
	m.write(member.NetworkdConfig, file)
	m.write("/bus.conf", `<busconfig><type>system</type><listen>unix:path=/run/dbus/system_bus_socket</listen>
<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>`)
	// Under a read-only /sys, networkd does not wait for udev.
	n.Run("sh", "-ec", `mount -t sysfs -o ro sysfs /sys; mount -t tmpfs tmpfs /etc/systemd; mkdir -p /run/dbus /run/systemd $2
chmod -R a+rX $1$2; mount --bind $1$2 $2; dbus-daemon --config-file=$1/bus.conf --fork`, "sh", m.root, dir)
	daemon := n.Command(networkd)
	must.Succeed(t, daemon.Start())
	t.Cleanup(func() { n.KillAll(); _ = daemon.Wait() })
	for name, body := range programs {
		m.fake(name, body)
	}
	return m, n
}

func TestNetworkdIsLeftWithNoMTUThatNoFileNames(t *testing.T) {
	const jumbo = "[Link]\nMTUBytes=9000\n"
	for name, test := range map[string]struct {
		before, after, link, want1, want2 string
		grace                             time.Duration
	}{
		"it is deleted":         {jumbo, "", "eth1", "mtu 1500 .11/", "mtu 1300", time.Minute},
		"it is rolled back":     {"", jumbo, "eth1", "mtu 1400 .10/", "mtu 1300", 2 * time.Second},
		"it stays":              {jumbo, jumbo, "eth1", "mtu 9000 .11/", "mtu 1300", time.Minute},
		"it is not ours":        {"", "", "eth1", "mtu 1400 .11/", "mtu 1300", time.Minute},
		"it moves":              {jumbo, jumbo, "eth2", "mtu 1500", "mtu 9000 .11/", time.Minute},
		"a move is rolled back": {jumbo, jumbo, "eth2", "mtu 9000 .10/", "mtu 1300", 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			const file = "[Match]\nName=%s\n[Network]\nAddress=10.20.0.%d/24\n%s"
			m, n := withNetworkd(t, fmt.Sprintf(file, "eth1", 10, test.before))
			shows := func(device, words string) {
				netlab.Eventually(t, 10*time.Second, words, func() error {
					link := n.Run("ip", "addr", "show", "dev", device)
					for word := range strings.FieldsSeq(words) {
						if !strings.Contains(link, word) {
							return fmt.Errorf("the link is %s", link)
						}
					}
					return nil
				})
			}
			n.IP("link set dev eth2 mtu 1300")
			if shows("eth1", ".10/"); test.before == "" {
				n.IP("link set dev eth1 mtu 1400")
			}
			s := m.login()
			must.Succeed(t, s.Lock(t.Context(), 0, "apply"))
			changed := m.changed(member.NetworkdConfig, member.Requirement{Address: member.ActivateNetworkd})
			must.Succeed(t, s.GuardNetwork(t.Context(), changed, test.grace, nil))
			must.Succeed(t, m.change(s, member.Change{
				Action: member.Put,
				Entry:  member.FileEntry(m.root+member.NetworkdConfig, 0o644, 0, fmt.Sprintf(file, test.link, 11, test.after)),
			}))
			must.Succeed(t, s.SwitchNetwork(t.Context(), changed, test.grace, nil))
			if shows(test.link, ".11/"); test.grace == time.Minute {
				s = m.login()
				netlab.Eventually(t, time.Minute, "the switch", func() error { return s.HasSwitched(t.Context()) })
			} else {
				m.waitFor(member.UndoDir+"/index", absent)
			}
			must.Succeed(t, m.login().Lock(t.Context(), time.Minute, "apply"))
			shows("eth1", test.want1)
			shows("eth2", test.want2)
		})
	}
}
