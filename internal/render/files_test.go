package render

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestStaticNetwork(t *testing.T) {
	const (
		v4 = "network: {cidr: 10.0.0.0/22, interface: eno2, static: {gateway: 10.0.0.1, nameservers: [10.0.0.2, " +
			"10.0.0.3], mtu: 9000}}\nmembers: [{name: a, ip: 10.0.1.5}]"
		v6 = "network: {cidr: 'fd00::/64', static: {}}\nmembers: [{name: a, ip: 'fd00::5', mac: 52-54-00-AA-00-11}]"
	)
	for _, test := range []struct{ text, path, want string }{
		{v4, member.NetworkManagerProfile,
			"[connection] id=etcd-private type=ethernet autoconnect-priority=100 interface-name=eno2 [ethernet] mtu=9000 " +
				"[ipv4] method=manual may-fail=false address1=10.0.1.5/22 gateway=10.0.0.1 dns=10.0.0.2;10.0.0.3; " +
				"[ipv6] method=disabled"},
		{v6, member.NetworkManagerProfile,
			"[connection] id=etcd-private type=ethernet autoconnect-priority=100 [ethernet] " +
				"mac-address=52:54:00:aa:00:11 " +
				"[ipv6] method=manual may-fail=false address1=fd00::5/64 [ipv4] method=disabled"},
		{
			"os: flatcar\n" + v4, member.NetworkdConfig,
			"[Match] Name=eno2 [Link] MTUBytes=9000 [Network] Address=10.0.1.5/22 Gateway=10.0.0.1 DNS=10.0.0.2 " +
				"DNS=10.0.0.3",
		},
		{
			"os: flatcar\n" + v6, member.NetworkdConfig,
			"[Match] MACAddress=52:54:00:aa:00:11 [Network] Address=fd00::5/64 IPv6AcceptRA=no",
		},
	} {
		if got := strings.Join(strings.Fields(rendererOf(demo + test.text).onMember(0)[test.path]), " "); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestRebootWindowsNeverMeetAndNeverMove(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		var members []spec.Member
		for i := range spec.MaxMembers {
			members = append(members, spec.Member{
				Name: fmt.Sprintf("%c%d%s", 'a'+r.IntN(26), i, []string{"", "x"}[r.IntN(2)]),
			})
		}
		holders := map[int]string{}
		for i, m := range members {
			slot := spec.RebootHour(members, m.Name)
			if holders[slot] != "" || slot != spec.RebootHour(members[:i+1], m.Name) {
				t.Fatalf("%s shares its window with %q, or a later member moved it", m.Name, holders[slot])
			}
			holders[slot] = m.Name
		}
	}
}

func TestUpdateAgentsGetTheSameWindow(t *testing.T) {
	for _, test := range []struct{ text, path, want string }{
		{
			"updates: {strategy: staggered}", member.ZincatiConfig,
			"[updates]\nstrategy = \"periodic\"\n[[updates.periodic.window]]\ndays = [\"Wed\"]\nstart_time = " +
				"\"04:00\"\nlength_minutes = 60\n",
		},
		{
			"os: flatcar\nupdates: {strategy: staggered}", member.LocksmithConfig,
			"REBOOT_STRATEGY=reboot\nLOCKSMITHD_REBOOT_WINDOW_START=\"Wed 04:00\"\nLOCKSMITHD_REBOOT_WINDOW_LENGTH=1h\n",
		},
		{"updates: {strategy: off}", member.ZincatiConfig, "[updates]\nenabled = false\n"},
		{"os: flatcar\nupdates: {strategy: off}", member.LocksmithConfig, "REBOOT_STRATEGY=off\n"},
	} {
		if got := rendererOf(demo + test.text + "\nplatform: aws\n" +
			clustertest.Numbered(3)).onMember(1)[test.path]; got != test.want {
			t.Errorf("got\n%s\nwant\n%s", got, test.want)
		}
	}
}

func TestTheZoneParsesAndNamesWhatItCannotKnow(t *testing.T) {
	output := rendererOf(demo + "network: {cidr: 'fd00::/64'}\netcd: {clientPort: 3379}\n" +
		"members: [{name: a, ip: 'fd00::1'}, {name: b}, {name: c, ip: 'fd00::3', hostname: c.elsewhere.test}]").output()
	var records []string
	zone := dns.NewZoneParser(strings.NewReader(output["dns/zone"]), "unrelated.example.", "zone")
	for rr, ok := zone.Next(); ok; rr, ok = zone.Next() {
		records = append(records, strings.Join(strings.Fields(rr.String()), " "))
	}
	if zone.Err() != nil || len(records) != 7 || records[0] != "a.etcd.test. 60 IN AAAA fd00::1" ||
		records[3] != "_etcd-client-ssl._tcp.etcd.test. 60 IN SRV 0 0 3379 c.elsewhere.test." ||
		records[5] != "_etcd-server-ssl._tcp.etcd.test. 60 IN SRV 0 0 2380 b.etcd.test." {
		t.Errorf("%v\n%s", zone.Err(), strings.Join(records, "\n"))
	}
	if want := "# b.etcd.test needs an AAAA record for the private address that it gets.\nfd00::1 " +
		"a.etcd.test\nfd00::3 c.elsewhere.test\n"; output["dns/hosts"] != want {
		t.Errorf("hosts is\n%s", output["dns/hosts"])
	}
}

func TestEtcdctlEnvFindsItsDirectoryInEveryShell(t *testing.T) {
	root := must.Get(filepath.EvalSymlinks(t.TempDir()))
	dir := filepath.Join(root, "a $b 'c'")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	output := rendererOf("name: demo\nnetwork: {advertise: ip}\nmembers: [{name: a, ip: 'fd00::1'}]").output()
	writeFile(t, filepath.Join(dir, "etcdctl.env"), output["clients/admin/etcdctl.env"])
	for _, shell := range []string{"bash", "dash", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			netlab.Need(t, shell)
			cmd := exec.Command(shell, "-euc", `. "./$1/etcdctl.env"; cd /; printenv ETCDCTL_KEY ETCDCTL_ENDPOINTS`,
				shell, filepath.Base(dir))
			cmd.Dir = root
			if got, err := cmd.CombinedOutput(); err != nil || string(got) != dir+"/client.key\nhttps://[fd00::1]:2379\n" {
				t.Errorf("%v: %s", err, got)
			}
		})
	}
}

func TestAnOptionsValueStaysText(t *testing.T) {
	netlab.Need(t, "bash")
	const value = "a$b %h \"c\" \\d `e` 'f' #g"
	path := filepath.Join(t.TempDir(), "etcd.env")
	writeFile(t, path, rendererOf(demo + fmt.Sprintf("platform: aws\netcd: {options: {host-whitelist: %q}}\n", value) +
		clustertest.Numbered(1)).onMember(0)[member.EtcdEnv])
	if got, err := exec.Command("bash", "-c", `. "$0"; printf %s "$ETCD_HOST_WHITELIST"`, path).CombinedOutput(); err != nil ||
		string(got) != value {
		t.Errorf("%v: %s", err, got)
	}
}

func TestOnlyABlankDataDiskIsFormatted(t *testing.T) {
	netlab.NeedLinux(t, "bash", "blkid", "mkfs.ext4", "mkswap", "sfdisk", "truncate")
	script := filepath.Join(t.TempDir(), "etcd-disk")
	bu := rendererOf(demo + "platform: gcp\ndataDisk: /dev/sdb\n" + clustertest.Numbered(1)).output()["members/etcd-1.bu"]
	if !strings.Contains(bu, "ExecStart=/usr/local/bin/etcd-disk /dev/sdb\n") || !strings.Contains(bu, "What=/dev/sdb\n") {
		t.Errorf("the units do not name the disk:\n%s", bu)
	}
	writeFile(t, script, string(must.Get(os.ReadFile("../../templates/scripts/etcd-disk"))))
	for name, test := range map[string]struct {
		prepare, check string
		usable         bool
	}{
		"blank": {"true", `[ "$(blkid -p -o value -s LABEL disk)" = etcd-data ]`, true},
		"ours": {
			"mkfs.ext4 -q -L etcd-data disk",
			`[ "$(blkid -p -o value -s UUID disk)" = "$(blkid -p -o value -s UUID before)" ]`, true,
		},
		"another's ext4":   {"mkfs.ext4 -q -L home disk", "cmp disk before", false},
		"swap":             {"mkswap -L etcd-data disk", "cmp disk before", false},
		"GPT partitions":   {"echo , | sfdisk -X gpt disk", "cmp disk before", false},
		"an MBR partition": {"echo , | sfdisk -X dos disk", "cmp disk before", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			run := func(command string) ([]byte, error) {
				return exec.Command("bash", "-ec", `cd "$0"; `+command, dir, script).CombinedOutput()
			}
			must.Get(run("truncate -s 16M disk; " + test.prepare + "; cp disk before"))
			if said, err := run(`"$1" disk`); (err == nil) != test.usable ||
				!test.usable && !strings.Contains(string(said), "is not blank") {
				t.Errorf("%v: %s", err, said)
			}
			if said, err := run(test.check); err != nil {
				t.Errorf("%s: %v: %s", test.check, err, said)
			}
		})
	}
}
