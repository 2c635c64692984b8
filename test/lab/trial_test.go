//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/trial"
)

const trialFile = "trial/cluster.yaml"

// TestTrial runs `etcdgen try` as a user who is not root. Each of its laptops also watches for calls to production.
func TestTrial(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) { tryWithoutFile(t, system) })
	}
	for example, address := range map[string]string{"vultr": " 10.20.0.", "rack": "bond0.20", "ipv6": "fd00:20::11"} {
		t.Run(example, func(t *testing.T) {
			l := newLaptop(t, spec.FCOS, newImage(t, etcdconfig.DefaultVersion.Image(), "etcd"))
			l.write(t, "cluster.yaml", readFile(t, "../../examples/"+example+".yaml"))
			wantText(t, "the output", l.etcdgen(t, l.fromMirror("try", "up", "cluster.yaml")...), "The trial "+example+" is healthy")
			wantText(t, "the addresses", l.etcdgen(t, "ssh", trialFile, "etcd-1", "--", "ip -br address"), address)
			l.writeAndRead(t)
			l.etcdgen(t, "try", "down")
		})
	}
	t.Run("rehearse", rehearse)
}

func (l *laptop) writeAndRead(t *testing.T) {
	t.Helper()
	l.etcdgen(t, "etcdctl", trialFile, "--timeout", "2m", "--", "put", "greeting", "hello")
	wantText(t, "the value", l.etcdgen(t, "etcdctl", trialFile, "--timeout", "2m", "--", "get", "greeting"), "hello")
}

func (l *laptop) awaitStatus(t *testing.T, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("status to say %q", text), func() error {
		if out, _ := l.try(t, "status", trialFile); !strings.Contains(out, text) {
			return fmt.Errorf("it says:\n%s", out)
		}
		return nil
	})
}

func tryWithoutFile(t *testing.T, system spec.OS) {
	l := newLaptop(t, system, newImage(t, etcdconfig.DefaultVersion.Image(), "etcd"))
	l.write(t, "cluster.yaml", "this is: [not to be read")

	step(t, "up gives a healthy cluster", func(t *testing.T) {
		wantText(t, "the output", l.etcdgen(t, l.fromMirror("try", "up", "--os", string(system))...), "\n  etcdgen status "+trialFile+"\n")
		l.writeAndRead(t)
	})
	step(t, "a wiped member is back after one apply", func(t *testing.T) {
		l.etcdgen(t, "try", "wipe", "etcd-1")
		l.etcdgen(t, "apply", trialFile, "--yes", "--wait", waitTimeout.String())
		wantText(t, "its own copy", l.etcdgen(t, "etcdctl", trialFile, "--timeout", "2m", "--",
			"--endpoints", "https://etcd-1.etcd.test:2379", "get", "--consistency", "s", "greeting"), "hello")
	})
	if system == spec.Flatcar {
		step(t, "isolating one member and killing another costs the quorum, until they are back", func(t *testing.T) {
			l.etcdgen(t, "try", "isolate", "etcd-2")
			l.awaitStatus(t, "is not healthy; fault tolerance: 0")
			l.etcdgen(t, "try", "kill", "etcd-3")
			l.awaitStatus(t, "no member serves")
			l.etcdgen(t, "try", "heal", "etcd-2")
			l.etcdgen(t, "try", "start", "etcd-3")
			l.awaitStatus(t, "trial is healthy")
		})
	}
	step(t, "down leaves nothing", func(t *testing.T) {
		l.etcdgen(t, "try", "down")
		if _, err := os.Stat(l.path("trial")); err == nil {
			t.Error("the directory is still there")
		}
		for _, process := range must.Get(os.ReadDir("/proc")) {
			if dir, _ := os.Readlink("/proc/" + process.Name() + "/cwd"); strings.HasPrefix(dir, l.path("trial")) {
				t.Errorf("this still runs: %q", readFile(t, "/proc/"+process.Name()+"/cmdline"))
			}
		}
	})
}

// production has one member, to spare the emulator, and each way in which a file can lead to the real thing.
const production = `name: prod
domain: etcd.example.internal
os: flatcar
ssh: {user: ops, jump: 10.20.0.2}
network:
  cidr: 10.20.0.0/24
  interface: eth1
  static: {gateway: 10.20.0.1, nameservers: [10.20.0.1]}
dataDisk: /dev/disk/by-path/pci-0000:03:00.0-nvme-1
backups: {to: "s3://backups/etcd", encryptTo: [], s3: {endpoint: "http://10.20.0.3:9000", region: local}}
members: [{name: etcd-1, ip: 10.20.0.11, sshHost: 127.0.0.1}]
etcd:
  pull: {proxy: "http://10.20.0.2:3128"}
  version: `

// breaksEtcd is a unit that etcd depends on, and that fails.
const breaksEtcd = `variant: flatcar
version: 1.1.0
systemd:
  units:
    - name: broken.service
      contents: |
        [Service]
        Type=oneshot
        ExecStart=/usr/bin/false
    - name: etcd-member.service
      dropins:
        - name: broken.conf
          contents: |
            [Unit]
            Requires=broken.service
            After=broken.service
`

// breaksNextBoot does nothing on a running machine.
const breaksNextBoot = `variant: flatcar
version: 1.1.0
storage:
  files:
    - path: /etc/tmpfiles.d/broken.conf
      contents: {inline: "r! /etc/etcd/etcd.env\n"}
`

func rehearse(t *testing.T) {
	before, after := etcdconfig.DefaultVersion, etcdconfig.Version{Minor: 7, Patch: 4}
	l := newLaptop(t, spec.Flatcar, newImage(t, before.Image(), "etcd", "etcdutl"))
	old := clustertest.WithLogin(production + before.String() + "\n")
	l.write(t, "old.yaml", old)
	l.write(t, "upgraded.yaml", strings.Replace(old, before.String(), after.String(), 1))
	l.write(t, "upgrade.tar", newImage(t, after.Image(), "etcd").archive(t))
	l.write(t, "broken.yaml", old+"butane: [broken.bu]\n")
	l.write(t, "broken.bu", breaksEtcd)
	l.write(t, "unbootable.yaml", old+"butane: [unbootable.bu]\n")
	l.write(t, "unbootable.bu", breaksNextBoot)
	play := func(t *testing.T, wantCode int, args ...string) (result trial.Result) {
		out, code := l.try(t, l.fromMirror(append([]string{"try", "rehearse", "--json"}, args...)...)...)
		must.Succeed(t, json.Unmarshal([]byte(out), &result))
		if code != wantCode || result.Passed != (wantCode == 0) || result.Writes == 0 {
			t.Fatalf("exit code %d", code)
		}
		return result
	}
	playRestart := func(t *testing.T, wantCode int, args ...string) trial.Result {
		result := play(t, wantCode, args...)
		if result.LongestStallSeconds < 1 {
			t.Errorf("the only member has restarted with a stall of %v s", result.LongestStallSeconds)
		}
		return result
	}

	step(t, "a unit that breaks etcd exits 3", func(t *testing.T) {
		result := playRestart(t, 3, "old.yaml", "broken.yaml", "--timeout", "1m", "--keep")
		wantText(t, "the failures", fmt.Sprint(result.Failures), "apply has failed on the trial: etcd-1: etcd has not started")
		wantText(t, "the journal", readFile(t, l.path("etcd-1.journal")), "Failed to start broken.service")
	})
	step(t, "neither a guest nor a command on the trial reaches production", func(t *testing.T) {
		l.awaitStatus(t, "prod is healthy")
		l.writeAndRead(t)
		for _, via := range []string{"auto", "direct", "local", "ssh", "kube"} {
			l.etcdgen(t, "etcdctl", trialFile, "--via", via, "--timeout", "2m", "--", "endpoint", "health")
		}
		l.etcdgen(t, "backup", trialFile, "--to", "prod.db", "--timeout", "2m")
		l.etcdgen(t, "logs", trialFile, "etcd-1", "-n", "1")
		l.etcdgen(t, "history", trialFile)
		l.etcdgen(t, "usage", trialFile)
		l.try(t, "doctor", trialFile) // it may well find an emulated machine too slow
		wantText(t, "the guest", l.etcdgen(t, "ssh", trialFile, "etcd-1", "--", `grep /var/lib/etcd /proc/mounts
			for url in 10.20.0.1 10.20.0.2:3128 10.20.0.3:9000 192.0.2.1:2379 198.51.100.7 store.example.internal:9000 127.0.0.1:9000; do
				curl -sS -m 5 "http://$url" && exit 1
			done; exit 0`), "/dev/vdb /var/lib/etcd")
		if calls := l.takeCalls(); len(calls) > 0 {
			t.Errorf("production was called: %q", calls)
		}
		l.etcdgen(t, "try", "down")

		// The same command on production's own file shows that the listeners would have noticed.
		l.try(t, "logs", "old.yaml", "etcd-1")
		wantText(t, "the calls", fmt.Sprint(l.takeCalls()), "TCP 10.20.0.2:22")
	})
	step(t, "an upgrade passes, on a backup's data", func(t *testing.T) {
		result := playRestart(t, 0, "old.yaml", "upgraded.yaml", "--from", "prod.db", "--etcd-archive", "upgrade.tar", "--timeout", "10m", "--keep")
		wantText(t, "the status", string(result.Status), `"version": "3.7.`)
		wantText(t, "the restored value", l.etcdgen(t, "etcdctl", trialFile, "--timeout", "2m", "--", "get", "greeting"), "hello")
		l.etcdgen(t, "try", "down")
	})
	step(t, "a file that breaks only the next boot exits 3", func(t *testing.T) {
		result := play(t, 3, "old.yaml", "unbootable.yaml", "--timeout", "2m")
		wantText(t, "the failures", fmt.Sprint(result.Failures), "after a reboot: the cluster is not healthy")
	})
}
