//go:build linux

package remote

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// declared lists the values of a type's constants in package member, so that a new one cannot go untested.
func declared[T ~string](t *testing.T, typeName string) []T {
	t.Helper()
	constant := regexp.MustCompile(`(?m)^(?:\t|const )\w+ +` + typeName + ` += "(.*)"`)
	var values []T
	for _, file := range must.Get(filepath.Glob("../../member/*.go")) {
		for _, match := range constant.FindAllSubmatch(must.Get(os.ReadFile(file)), -1) {
			values = append(values, T(match[1]))
		}
	}
	if len(values) == 0 {
		t.Fatalf("package member declares no %s", typeName)
	}
	return values
}

func (m *machine) changed(path string, requirement member.Requirement) member.ChangedFiles {
	return member.ChangedFiles{{Path: m.root + path, Requirement: requirement}}
}

const daemonReload = "systemctl daemon-reload\n"

func TestEveryReloadIsActedOn(t *testing.T) {
	const unit, install = member.UnitDir + "a.service", "[Install]\n"
	tests := map[member.Reload]struct{ path, content, calls string }{
		member.ReloadSystemd:    {unit, install, daemonReload},
		member.ReloadUnit:       {unit, install, daemonReload + "systemctl enable -q a.service\n"},
		member.ReloadMemberUnit: {unit, install, daemonReload + "systemctl enable -q a.service\n"},
		member.ReloadService: {
			unit, install, daemonReload + "systemctl enable -q a.service\nsystemctl try-restart a.service\n",
		},
		member.ReloadTimer: {
			member.UnitDir + "a.timer", install,
			daemonReload + "systemctl enable -q a.timer\nsystemctl restart a.timer\n",
		},
		member.ReloadHostname:  {member.Hostname, "etcd-1\n", "hostname etcd-1\n"},
		member.ReloadZincati:   {member.ZincatiConfig, "", "systemctl try-restart --no-block zincati.service\n"},
		member.ReloadLocksmith: {member.LocksmithConfig, "", "systemctl restart --no-block locksmithd.service\n"},
		member.ReloadSSHKeys:   {member.SSHKeys, "", "update-ssh-keys -u core\n"},
		// Docker is restarted along with etcd.
		member.ReloadDocker: {member.ProxyEnv, "", daemonReload},
		member.ReloadChrony: {member.ChronyConfig, "", "systemctl try-restart --no-block chronyd.service\n"},
		member.ReloadNtpd:   {member.NtpdConfig, "", "systemctl try-restart --no-block ntpd.service\n"},
		member.ReloadTimesyncd: {
			member.TimesyncdConfig, "", "systemctl try-restart --no-block systemd-timesyncd.service\n",
		},
	}
	m := newMachine(t)
	s := m.login()
	for _, reload := range declared[member.Reload](t, "Reload") {
		test, ok := tests[reload]
		if !ok {
			t.Fatalf("this test has no case for the reload %q", reload)
		}
		m.write(test.path, test.content)
		err := s.Activate(t.Context(), m.changed(test.path, member.Requirement{Reload: reload}))
		if got := m.calls(); err != nil || got != test.calls {
			t.Errorf("%s: %v; it ran:\n%swant:\n%s", reload, err, got, test.calls)
		}
	}
	wantCommandError(t, s.Activate(t.Context(), m.changed(unit, member.Requirement{Reload: "other"})), "unknown reload")
}

func TestUnitsThatMustNotStartAreNotEnabled(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	m.write(member.UnitDir+"static.service", "[Service]\n")
	m.write(member.UnitDir+"held.service", "[Install]\n")
	must.Succeed(t, s.Hold(t.Context(), member.HeldAsRemoved))
	for unit, reload := range map[string]member.Reload{
		"static.service": member.ReloadUnit, "removed.service": member.ReloadUnit,
		"held.service": member.ReloadMemberUnit, "removed.timer": member.ReloadTimer,
	} {
		err := s.Activate(t.Context(), m.changed(member.UnitDir+unit, member.Requirement{Reload: reload}))
		if got := m.calls(); err != nil || got != daemonReload {
			t.Errorf("%s: %v; it ran:\n%s", unit, err, got)
		}
	}
}

func TestEveryAddressChangeIsActedOn(t *testing.T) {
	const (
		find        = "systemctl restart etcd-metadata.service\n"
		stop, start = "systemctl stop etcd-member.service\n", "systemctl restart etcd-member.service\n"
		nmcli       = "nmcli -g NAME,TYPE connection show --active\n" +
			"nmcli connection reload\nnmcli --wait 30 connection up etcd-private\n"
	)
	calls := map[member.AddressChange]string{
		member.FindAddress:            find,
		member.ActivateNetworkManager: stop + nmcli + find + start,
		member.ActivateNetworkd:       stop + "networkctl reload\n" + find + start,
	}
	for _, change := range declared[member.AddressChange](t, "AddressChange") {
		t.Run(string(change), func(t *testing.T) {
			m := newMachine(t)
			s := m.login()
			m.write(member.ListenEnv, "PRIVATE_IP=10.0.0.1\n")
			changed := m.switchTo(s, change)
			must.Succeed(t, s.Activate(t.Context(), changed))
			if change.SwitchesNetwork() {
				must.Succeed(t, s.SwitchNetwork(t.Context(), changed, time.Minute, nil))
				s = m.login()
				netlab.Eventually(t, time.Minute, "the switch", func() error { return s.HasSwitched(t.Context()) })
				must.Succeed(t, s.Lock(t.Context(), time.Minute, "apply"))
			}
			if got := m.calls(); got == "" || got != calls[change] {
				t.Errorf("it ran:\n%swant:\n%s", got, calls[change])
			}
			m.write(member.ListenEnv, "PRIVATE_IP=10.0.0.2\n")
			state := m.inspect(s)
			if state.Address().String() != "10.0.0.1" || state.NextAddress().String() != "10.0.0.2" {
				t.Errorf("the running etcd has %s, and the next one %s", state.Address(), state.NextAddress())
			}
		})
	}
}

// switchTo takes the lock and installs a new network file over an old one.
func (m *machine) switchTo(s *Session, change member.AddressChange) member.ChangedFiles {
	const path = member.NetworkManagerProfile
	m.write(path, "old")
	must.Succeed(m.t, s.Lock(m.t.Context(), 0, "apply"))
	must.Succeed(m.t, m.change(s, m.put(path, "new")))
	m.calls()
	return m.changed(path, member.Requirement{Address: change})
}

func TestANetworkThatNobodyConfirmsIsRolledBack(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	must.Succeed(t, s.SwitchNetwork(t.Context(), m.switchTo(s, member.ActivateNetworkManager), 0, nil))
	m.waitFor(member.UndoDir+"/index", absent)
	must.Succeed(t, m.login().Lock(t.Context(), time.Minute, "waits for the job to end"))
	m.wantFiles("after the grace time", map[string]string{member.NetworkManagerProfile: "old"})
	if calls := m.calls(); strings.Count(calls, "connection up") != 2 {
		t.Errorf("the old profile was not activated:\n%s", calls)
	}
}

func TestAFailedSearchForTheAddressQuotesTheJournal(t *testing.T) {
	m := newMachine(t)
	m.fake("systemctl", `[ "$1" != restart ]`)
	m.fake("journalctl", `printf '%s\n' 'no private address: eth1 is down' 'Failed to start.'`)
	changed := m.changed(member.MetadataEnv, member.Requirement{Address: member.FindAddress})
	wantCommandError(t, m.login().Activate(t.Context(), changed), "eth1 is down")
}

func TestWithoutALoginANetworkStaysOnlyIfItCutsNothingOff(t *testing.T) {
	const neighbour, remote = "192.0.2.12", "198.51.100.13"
	peers := []netip.AddrPort{netip.MustParseAddrPort(neighbour + ":2380"), netip.MustParseAddrPort(remote + ":2380")}
	const both, answers = neighbour + " " + remote, "lladdr 52:54:00:aa:00:01 REACHABLE"
	for name, test := range map[string]struct{ before, after, gateway, want string }{
		"it reaches all":                 {both, both, answers, "new"},
		"it reaches only its own rack":   {both, neighbour, answers, "old"},
		"the other was down already":     {neighbour, neighbour, answers, "new"},
		"the change has mended it":       {"", neighbour, answers, "new"},
		"it reaches nobody":              {"", "", answers, "old"},
		"nobody has its gateway address": {both, both, "FAILED", "old"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.fake("socat", fmt.Sprintf(`reached=%q; ! grep -qs 'connection up' "$FAKES/calls" || reached=%q
for peer in $reached; do case $3 in TCP:$peer:*) exit ;; esac; done; exit 1`, test.before, test.after))
			m.fake("ip", `case $* in
"-4 route show default") echo default via 192.0.2.1 dev eth1 proto static ;;
"neigh show 192.0.2.1 dev eth1") echo 192.0.2.1 `+test.gateway+` ;;
esac`)
			s := m.login()
			m.switchAndWait(s, m.switchTo(s, member.ActivateNetworkManager), peers)
			m.wantFiles("after the grace time", map[string]string{member.NetworkManagerProfile: test.want})
		})
	}
}

// switchAndWait switches the network without any grace time, and returns when the job has ended.
func (m *machine) switchAndWait(s *Session, changed member.ChangedFiles, peers []netip.AddrPort) {
	ended := filepath.Join(m.bin, "job-ended")
	m.fake("setsid", `"$@"; touch `+ended)
	must.Succeed(m.t, s.SwitchNetwork(m.t.Context(), changed, 0, peers))
	netlab.Eventually(m.t, time.Minute, "the job's end", func() error { return os.Remove(ended) })
}

func TestTheVLANOfAChangeThatApplyRollsBackIsDeleted(t *testing.T) {
	m := newMachine(t)
	m.fake("ip", recordCall)
	peers := []netip.AddrPort{netip.MustParseAddrPort("192.0.2.12:2380")}
	changed := m.changed(member.NetworkdVLAN, member.Requirement{Address: member.ActivateNetworkd})
	m.write(member.NetworkdVLAN, "Name=eth1.21\n")
	s := m.login()
	must.Succeed(t, s.Lock(t.Context(), 0, "apply"), m.change(s, m.put(member.NetworkdVLAN, "Name=eth1.22\n")))
	m.switchAndWait(s, changed, peers)

	s = m.login()
	must.Succeed(t, s.Lock(t.Context(), time.Minute, "apply"), s.RollBack(t.Context()))
	m.calls()
	m.switchAndWait(s, changed, peers)
	if calls := m.calls(); !strings.Contains(calls, "ip link delete dev eth1.22\n") {
		t.Errorf("it ran:\n%s", calls)
	}
}

// reboot empties /run, and runs the enabled units to their end.
func (m *machine) reboot() {
	m.t.Helper()
	must.Succeed(m.t, os.RemoveAll(m.root+"/run"))
	for _, unit := range m.enabledUnits() {
		words := strings.Fields(regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(string(must.Get(os.ReadFile(unit))))[1])
		if output, err := exec.CommandContext(m.t.Context(), words[0], words[1:]...).CombinedOutput(); err != nil {
			m.t.Fatalf("%s: %v\n%s", unit, err, output)
		}
	}
}

func (m *machine) enabledUnits() []string {
	return must.Get(filepath.Glob(m.root + member.UnitDir + "multi-user.target.wants/*"))
}

func TestARebootDoesNotLoseTheRollbackOfANetwork(t *testing.T) {
	peers := []netip.AddrPort{netip.MustParseAddrPort("192.0.2.12:2380")}
	const profile, reaches, isCutOff = member.NetworkManagerProfile, "true", "false"
	duringGrace := func(m *machine, s *Session, changed member.ChangedFiles) {
		m.fake("setsid", "true")
		must.Succeed(m.t, s.SwitchNetwork(m.t.Context(), changed, 0, peers))
	}
	for name, test := range map[string]struct {
		before          func(*machine, *Session, member.ChangedFiles)
		afterBoot, want string
		isPending       bool
	}{
		"in the grace time, cut off":     {duringGrace, isCutOff, "old", false},
		"in the grace time, not cut off": {duringGrace, reaches, "new", true},
		"before the switch": {func(m *machine, s *Session, changed member.ChangedFiles) {
			must.Succeed(m.t, s.GuardNetwork(m.t.Context(), changed, 0, peers))
		}, isCutOff, "old", false},
		"halfway through the rollback": {func(m *machine, s *Session, changed member.ChangedFiles) {
			m.fake("socat", isCutOff)
			m.fake("nmcli", `! grep -qx old `+m.root+profile+` || [ "$2" != reload ] || kill -9 $PPID`)
			m.switchAndWait(s, changed, peers)
			m.fake("nmcli", recordCall)
		}, reaches, "old", false},
		"after the network was found to work": {func(m *machine, s *Session, changed member.ChangedFiles) {
			m.switchAndWait(s, changed, peers)
		}, isCutOff, "new", true},
		"after a commit": {func(m *machine, s *Session, changed member.ChangedFiles) {
			must.Succeed(m.t, s.GuardNetwork(m.t.Context(), changed, 0, peers), s.Commit(m.t.Context()))
		}, isCutOff, "new", false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.fake("ip", "true")
			s := m.login()
			test.before(m, s, m.switchTo(s, member.ActivateNetworkManager))
			m.fake("socat", test.afterBoot)
			isGuarded := len(m.enabledUnits()) > 0
			m.reboot()

			m.wantFiles("after the boot", map[string]string{profile: test.want})
			s = m.login()
			if pending := m.inspect(s).Pending; len(pending) > 0 != test.isPending {
				t.Errorf("pending are %v", pending)
			}
			if err := s.HasSwitched(t.Context()); isGuarded && err != nil {
				t.Errorf("an apply that waits for the member would not go on: %v", err)
			}
			if left := must.Get(filepath.Glob(m.root + member.UnitDir + "*.service")); len(left)+len(m.enabledUnits()) > 0 {
				t.Errorf("left behind are %v and %v", left, m.enabledUnits())
			}
		})
	}
}

func TestTheAgentsLockDoesNotConfirmANetwork(t *testing.T) {
	m := newMachine(t)
	m.fake("ip", "true")
	s := m.login()
	changed := m.switchTo(s, member.ActivateNetworkManager)
	// The job's look at its peer lasts until the lock has been taken.
	m.fake("socat", `[ -e `+m.root+member.RunDir+`/switched ] || exit 0
until [ -e "$FAKES/locked" ]; do sleep .01; done; exit 1`)
	realFlock := must.Get(exec.LookPath("flock"))
	m.fake("flock", realFlock+` -n "$@" && exit; [ ! -e "$FAKES/locked" ] || touch "$FAKES/tried"
[ "$1" != -n ] && exec `+realFlock+` "$@"`)
	must.Succeed(t, s.SwitchNetwork(t.Context(), changed, 0, []netip.AddrPort{netip.MustParseAddrPort("192.0.2.12:2380")}))
	m.waitFor(member.RunDir+"/switched", "")
	agent := flock.New(m.root + member.RunDir + "/lock")
	must.Succeed(t, agent.Lock(), os.WriteFile(filepath.Join(m.bin, "locked"), nil, 0o644))
	netlab.Eventually(t, time.Minute, "the job to meet the lock", func() error { return os.Remove(filepath.Join(m.bin, "tried")) })
	must.Succeed(t, agent.Unlock())
	m.waitFor(member.NetworkManagerProfile, "old")
	must.Succeed(t, agent.Lock(), agent.Unlock()) // the job has ended
}

// The agent takes the directory for an unfinished apply, and then neither reboots nor repairs.
func TestARunThatChangedNoFileLeavesNoUndoDirectory(t *testing.T) {
	findAddress := func(m *machine, s *Session) {
		m.write(member.ListenEnv, "PRIVATE_IP=10.0.0.1\n")
		must.Succeed(m.t, s.FindAddress(m.t.Context()))
	}
	guard := func(m *machine, s *Session) {
		changed := m.changed(member.NetworkManagerProfile, member.Requirement{Address: member.ActivateNetworkManager})
		must.Succeed(m.t, s.GuardNetwork(m.t.Context(), changed, 0, nil))
	}
	for name, test := range map[string]struct {
		run   func(*machine, *Session)
		stays bool
	}{
		"cut off after the network's guard": {run: guard},
		"a power cut after the guard":       {run: func(m *machine, s *Session) { guard(m, s); m.reboot() }},
		"etcd has started on the address that was found": {run: func(m *machine, s *Session) {
			findAddress(m, s)
			m.fake("systemctl", "echo 2b")
		}},
		"etcd still runs on its earlier address": {findAddress, true},
		"a file has changed":                     {func(m *machine, s *Session) { m.switchTo(s, member.ActivateNetworkManager) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			s := m.login()
			must.Succeed(t, s.Lock(t.Context(), 0, "apply"))
			test.run(m, s)
			if _, err := os.Stat(m.root + member.RunDir + "/holder"); err == nil { // no session outlives a reboot
				_ = s.do(t.Context(), "eval", "kill $$") // Close would give a local shell no time to end
				must.Succeed(t, m.login().Lock(t.Context(), time.Minute, "waits for that session to end"))
			}
			if _, err := os.Stat(m.root + member.UndoDir); (err == nil) != test.stays || len(m.enabledUnits()) > 0 {
				t.Errorf("the directory: %v; enabled are %v", err, m.enabledUnits())
			}
		})
	}
}
