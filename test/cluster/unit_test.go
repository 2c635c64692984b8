//go:build linux

package cluster

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestNoEtcdWithoutAPrivateAddress(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, embedded(1))
	m := bed.Members()[0]
	m.SetMetadata(testbed.MetadataNoPrivateNetwork)
	m.Provision()
	m.WriteFile("/etc/etcd/metadata.env", m.ReadFile("/etc/etcd/metadata.env")+"\nATTEMPT_SECONDS=0\n", 0o644)
	testbed.PowerOn(m)

	bed.Eventually("several failed starts", func() error {
		if strings.Count(m.Journal(), "etcd-member.service: Failed") < 3 {
			return errors.New("too few")
		}
		return nil
	})
	if status := m.Run("systemctl", "status", "etcd-metadata").Stdout; !strings.Contains(status,
		"no private address: found none") {
		t.Errorf("the status does not name the cause:\n%s", status)
	}
	if m.Exists("/run/metadata/etcd") || m.Exists("/var/lib/etcd/member") {
		t.Error("etcd got as far as starting")
	}
	m.SetMetadata(testbed.MetadataGood)
	bed.WaitForVoters(m)
}

func TestAnOptionReachesEtcdUnchanged(t *testing.T) {
	t.Parallel()
	const value = "a$b %h \"c\" \\d `e` ${f} #g"
	bed := testbed.Start(t, testbed.Config(1, "etcd: {options: {host-whitelist: '"+value+"'}}"))
	bed.Members()[0].WaitForJournal(fmt.Sprintf(`"variable-name":"ETCD_HOST_WHITELIST","variable-value":%q`, value))
}

func TestAMemberSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, embedded(1))
	m := bed.Members()[0]
	m.Provision()
	resolver := m.ReadFile("/etc/resolv.conf")
	m.WriteFile("/etc/resolv.conf", "", 0o644)
	m.WriteFile("/var/lib/etcd/etcdgen/hold", "held for a restore\n", 0o644)
	m.SetRegistry(false)
	testbed.PowerOn(m)
	m.MustRun("mv", "/etc/etcd/tls/peer.key", "/root")

	m.WaitForJournal("held for a restore")
	waitForUnit(bed, m, "inactive")
	m.Remove("/var/lib/etcd/etcdgen/hold")
	m.MustRun("systemctl", "start", "etcd-member")

	m.WaitForJournal("waiting: no certificates", "etcdgen apply")
	m.MustRun("mv", "/root/peer.key", "/etc/etcd/tls")
	m.WaitForJournal("waiting: no DNS server is set")
	m.WriteFile("/etc/resolv.conf", resolver, 0o644)
	m.WaitForJournal("waiting: cannot pull", "the registry does not answer")
	m.SetRegistry(true)
	bed.WaitForVoters(m)
}

func TestEtcdLivesAndDiesWithItsUnit(t *testing.T) {
	t.Parallel()
	for system, runtime := range map[string]string{"fcos": "podman", "flatcar": "docker"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			bed := testbed.New(t, embedded(1, "os: "+system))
			m := bed.Members()[0]
			m.Hook(runtime, `[[ $1 = pull ]] && echo $PPID >/run/script.pid; real "$@"`)
			testbed.PowerOn(m)
			writer := bed.StartWriter()
			signals := func() int { return strings.Count(m.Journal(), "received signal; shutting down") }

			// The container would go on serving if nothing removed it.
			m.WriteFile("/var/lib/etcd/etcdgen/hold", "held\n", 0o644)
			m.MustRun("sh", "-c", "kill -KILL $(cat /run/script.pid)")
			m.WaitForJournal("etcd-member.service: held")
			if out := m.MustRun("ss", "-Hltn", "sport = 2379"); out != "" {
				t.Errorf("etcd outlived its unit: %s", out)
			}
			waitForUnit(bed, m, "inactive")
			m.Remove("/var/lib/etcd/etcdgen/hold")
			m.MustRun("systemctl", "start", "etcd-member")
			bed.WaitForWrite(writer)

			// So it is when the runtime restarts: etcd exits with 0, yet was not removed.
			m.MustRun(runtime, "stop", "etcd-member")
			bed.WaitForWrite(writer)
			bed.CheckWrites(writer, m)

			before := signals()
			m.MustRun("systemctl", "stop", "etcd-member")
			bed.Eventually("etcd to log its SIGTERM", func() error {
				if signals() != before+1 {
					return errors.New("it has not")
				}
				return nil
			})
			if strings.Contains(m.Journal(), staysOut) {
				t.Error("a stop was taken for a removal")
			}
		})
	}
}

func TestAProxyForPullsDoesNotReachEtcd(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, embedded(2))
	// Nothing listens there, so peers that used it would never find each other.
	const proxy = "http://127.0.0.1:3128"
	for _, m := range bed.Members() {
		m.Provision()
		m.WriteFile("/etc/systemd/system/etcd-member.service.d/proxy.conf",
			"[Service]\nEnvironment=HTTPS_PROXY="+proxy+" https_proxy="+proxy+"\n", 0o644)
		m.Hook("podman", `[[ $1 = pull ]] && echo "$HTTPS_PROXY" >/run/pull-proxy; real "$@"`)
	}
	testbed.PowerOn(bed.Members()...)
	bed.WaitForVoters(bed.Members()...)
	for _, m := range bed.Members() {
		if got := m.ReadFile("/run/pull-proxy"); got != proxy+"\n" {
			t.Errorf("%s pulled with the proxy %q", m.Name, got)
		}
		if container := m.ReadFile("/run/containers/etcd-member/spec"); strings.Contains(container, proxy) {
			t.Errorf("%s: the proxy reached the container: %s", m.Name, container)
		}
	}
}

func TestAMemberSaysThatItsPeerPortIsTaken(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, metal(false, []int{1}))
	m := bed.Members()[0]
	squatter := m.Net.Listen(":2380")
	testbed.PowerOn(m)
	m.WaitForJournal("the bootstrap listener has failed", "Address already in use")
	must.Succeed(t, squatter.Close())
	bed.WaitForVoters(m)
}
