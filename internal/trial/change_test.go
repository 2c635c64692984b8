//go:build linux || darwin

package trial

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/trial/daemon"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

// The test binary stands in for the commands that a trial runs, and for its machines. A machine's state is in files:
// NAME.rebooted exists once it has, and NAME.breaks-etcd or NAME.breaks-ssh says what then no longer works.
// The file release has the version of etcd that runs, and apply puts next-release in its place.
func init() {
	if len(os.Args) < 3 || strings.HasPrefix(os.Args[1], "-") {
		return
	}
	machines := &Trial{Dir: filepath.Dir(os.Args[2])}
	broken := func(name, what string) bool {
		return machines.has(name+".rebooted") && machines.has(name+".breaks-"+what)
	}
	switch os.Args[1] {
	case "try":
		must.Get(0, Serve(context.Background(), os.Stderr))
	case "machine":
		must.Get(0, daemon.Hold(os.Args[2]))
		time.Sleep(5 * time.Minute)
	case "restore":
		fmt.Println(must.Get(etcddb.TempDir("restore")))
		time.Sleep(5 * time.Minute)
	case "status":
		if broken("b", "etcd") {
			fmt.Println(`{"faults": [{"member": "b", "cause": "is down"}]}`)
			os.Exit(3)
		}
		release, _ := os.ReadFile(machines.path("release"))
		fmt.Printf(`{"members": [{"name": "a", "version": %q}]}`, release)
	case "apply":
		_ = os.Rename(machines.path("next-release"), machines.path("release"))
	case "ssh":
		switch name := os.Args[3]; {
		case broken(name, "ssh"):
			os.Exit(255)
		case strings.Contains(os.Args[5], "reboot"):
			must.Get(0, os.WriteFile(machines.path(name+".rebooted"), nil, 0o600))
			os.Exit(255)
		default:
			fmt.Println("the boot ID", machines.has(name+".rebooted"))
		}
	}
	os.Exit(0)
}

// A memoryKV loses its keys once forgets says so.
type memoryKV struct {
	clientv3.KV
	forgets func() bool

	mu    sync.Mutex
	pairs []*mvccpb.KeyValue
}

func (kv *memoryKV) Put(_ context.Context, key, value string, _ ...clientv3.OpOption) (*clientv3.PutResponse, error) {
	kv.mu.Lock()
	defer kv.mu.Unlock()
	kv.pairs = append(kv.pairs, &mvccpb.KeyValue{Key: []byte(key), Value: []byte(value)})
	return &clientv3.PutResponse{Header: &etcdserverpb.ResponseHeader{}}, nil
}

func (kv *memoryKV) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	kv.mu.Lock()
	defer kv.mu.Unlock()
	if kv.forgets() {
		kv.pairs = nil
	}
	return &clientv3.GetResponse{Kvs: kv.pairs}, nil
}

const (
	twoMembers = "name: prod\ndomain: etcd.test\ndataDisk: /dev/sdb\n" +
		"members: [{name: a, ip: 10.20.0.11, mac: '52:54:00:00:00:01'}, {name: b, ip: 10.20.0.12, mac: '52:54:00:00:00:02'}]\n"
	bootServer = "pxe: {url: 'http://10.20.0.2:8080', version: 44.20260802.3.1"
)

func newKey(t *testing.T) string {
	_, key, err := NewSSHKey()
	must.Succeed(t, err)
	return key
}

func rehearsed(t *testing.T, before, after string, faults ...string) (*Result, *draft) {
	t.Helper()
	result, d, err := played(t, before, after, faults...)
	must.Succeed(t, err)
	return result, d
}

// played plays a change on stand-ins. A file that names no sshKeys gets the same one. faults are files of the
// machines, as NAME or NAME=CONTENT.
func played(t *testing.T, before, after string, faults ...string) (*Result, *draft, error) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes a second for each rehearsal")
	}
	d := &draft{Trial: &Trial{Dir: t.TempDir(), Log: io.Discard}}
	users, own := newKey(t), newKey(t)
	for _, text := range []string{before, after} {
		if !strings.Contains(text, "sshKeys") {
			text += "sshKeys: [" + users + "]\n"
		}
		c := must.Get(spec.Parse("prod.yaml", []byte(text)))
		d.settings.OS = c.OS
		d.copies, d.plan = append(d.copies, must.Get(copyFile(c, accelerated, own))), must.Get(d.plan.With(c))
	}
	must.Succeed(t, d.claim())
	t.Cleanup(func() { must.Succeed(t, Down(d.Dir, io.Discard)) })
	for _, file := range append([]string{"a.qcow2", "b.qcow2"}, faults...) {
		name, content, _ := strings.Cut(file, "=")
		write(t, d.path(name), content)
	}
	must.Get(d.start(t.Context()))
	for _, m := range []qemu.Machine{{Name: "a"}, {Name: "b"}} {
		lock := d.path(m.PIDFile())
		must.Succeed(t, daemon.Start(t.Context(), exec.Command(must.Get(os.Executable()), "machine", lock), d.path(m.Log()),
			func() bool { return daemon.Runs(lock) }))
	}
	r := Rehearsal{Old: d.copies[0].original, New: d.copies[1].original, Timeout: time.Minute}
	// What never comes back need not be waited for.
	if slices.Contains(faults, "b.breaks-etcd") {
		r.Timeout = time.Millisecond
	} else if slices.Contains(faults, "a.breaks-ssh") {
		d.options.Wait = time.Millisecond
	}
	kv := &memoryKV{forgets: func() bool { return d.has("a.rebooted") && d.has("a.breaks-data") }}
	result, err := r.change(t.Context(), d, kv, 0)
	return result, d, err
}

func TestAChangeThatBreaksOnlyTheNextBootFailsARehearsal(t *testing.T) {
	for fault, want := range map[string]string{
		"none":          "",
		"b.breaks-etcd": "after a reboot: b: is down",
		"a.breaks-ssh":  "after a reboot: a: it takes no login",
		"a.breaks-data": "acknowledged writes are lost",
	} {
		t.Run(fault, func(t *testing.T) {
			r, d := rehearsed(t, twoMembers, twoMembers, fault)
			if r.Passed != (want == "") || !r.Applied || !strings.Contains(strings.Join(r.Failures, "\n"), want) {
				t.Errorf("passed: %v, applied: %v, with the failures %q", r.Passed, r.Applied, r.Failures)
			}
			if !d.has("a.rebooted") || !d.has("b.rebooted") {
				t.Error("a member has not rebooted")
			}
		})
	}
}

// The copies have no pxe, so the trial's apply cannot tell.
func TestAChangeOfLiveBootFailsARehearsal(t *testing.T) {
	live, installed := twoMembers+bootServer+"}\n", twoMembers+bootServer+", installDisk: /dev/sda}\n"
	for name, c := range map[string]struct {
		before, after string
		passes        bool
	}{"to live": {installed, live, false}, "from live": {live, twoMembers, false}, "never live": {installed, twoMembers, true}} {
		t.Run(name, func(t *testing.T) {
			r, _ := rehearsed(t, c.before, c.after)
			if r.Passed != c.passes || !c.passes && !strings.Contains(fmt.Sprint(r.Failures), "needs a reinstall") {
				t.Errorf("passed: %v, with the failures %q", r.Passed, r.Failures)
			}
		})
	}
}

func TestARehearsalSaysThatItDoesNotTryTheLossOfAnSSHKey(t *testing.T) {
	first, second := newKey(t), newKey(t)
	with := func(keys ...string) string { return twoMembers + "sshKeys: [" + strings.Join(keys, ", ") + "]\n" }
	for after, says := range map[string]bool{with(second): true, with(second, first): false} {
		r, _ := rehearsed(t, with(first), after)
		if slices.ContainsFunc(r.NotReproduced, func(d Difference) bool { return d.Field == "sshKeys" }) != says {
			t.Errorf("%s is not reproduced of:\n%s", r.NotReproduced, after)
		}
	}
}

// A rehearsal's restore has a working copy of production's data.
func TestAnInterruptedCommandLeavesNoCopyOutsideTheTrial(t *testing.T) {
	trial := stored(t)
	t.Setenv("TMPDIR", t.TempDir())
	ctx, interrupt := context.WithCancel(t.Context())
	output, stdout := io.Pipe()
	done := make(chan error)
	go func() { done <- trial.run(ctx, stdout, io.Discard, "restore") }()
	copies := strings.TrimSpace(must.Get(bufio.NewReader(output).ReadString('\n')))
	interrupt()
	<-done
	must.Succeed(t, Down(trial.Dir, io.Discard))
	if _, err := os.Stat(copies); err == nil {
		t.Errorf("%s is left", copies)
	}
}

// The members would reboot into the release that they have.
func TestAnUpdateOfALiveSystemIsNotRehearsed(t *testing.T) {
	for rest, refused := range map[string]bool{"}\n": true, ", installDisk: /dev/sda}\n": false} {
		before := twoMembers + bootServer + rest
		got := refusal(t, before, strings.Replace(before, "44.20260802", "45.20261101", 1))
		if (got != "") != refused || refused && !strings.Contains(got, "pxe.version") {
			t.Errorf("the refusal is %q for:\n%s", got, before)
		}
	}
}

// Every copy has the trial's key, so the trial's apply cannot tell.
func TestTheFirstSSHKeyFailsARehearsal(t *testing.T) {
	const cloud = twoMembers + "platform: vultr\n"
	r, _ := rehearsed(t, cloud+"sshKeys: []\n", cloud)
	if r.Passed || !strings.Contains(fmt.Sprint(r.Failures), "needs a reinstall") {
		t.Errorf("passed: %v, with the failures %q", r.Passed, r.Failures)
	}
}

// The copies have no etcd.pull, so the trial's apply cannot tell.
func TestWhatApplyRefusesOfTheOriginalsFailsARehearsal(t *testing.T) {
	file := func(system, version, proxy string) string {
		return twoMembers + fmt.Sprintf("os: %s\netcd: {version: %s, pull: {proxy: 'http://%s:3128'}}\n", system, version, proxy)
	}
	const static = "network: {cidr: 10.20.0.0/24, hostsFile: true, static: {gateway: 10.20.0.1}}\n"
	for name, c := range map[string]struct{ before, after, want string }{
		"both on Flatcar": {file("flatcar", "3.6.16", "x"), file("flatcar", "3.6.17", "y"), "cannot change along with the image"},
		"the proxy alone": {file("flatcar", "3.6.16", "x"), file("flatcar", "3.6.16", "y"), ""},
		"the image alone": {file("flatcar", "3.6.16", "x"), file("flatcar", "3.7.4", "x"), ""},
		"both on CoreOS":  {file("fcos", "3.6.16", "x"), file("fcos", "3.6.17", "y"), ""},
		"a downgrade":     {file("fcos", "3.7.4", "x"), file("fcos", "3.6.17", "x"), ""},
		"a move":          {twoMembers + static, strings.Replace(twoMembers, "0.12", "0.22", 1) + static, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := rehearsed(t, c.before, c.after)
			if r.Passed != (c.want == "") || !strings.Contains(fmt.Sprint(r.Failures), c.want) {
				t.Errorf("passed: %v, with the failures %q", r.Passed, r.Failures)
			}
		})
	}
}

// Both files name one archive, which has one release. If its image has no version in its name, the trial takes it for both.
func TestAnArchiveOfAnotherReleaseFailsARehearsal(t *testing.T) {
	file := func(version string) string { return twoMembers + "etcd: {" + version + "pull: {archive: etcd.tar}}\n" }
	before, after := file("version: 3.6.15, "), file("version: 3.6.16, ")
	for name, c := range map[string]struct{ after, first, then, want string }{
		"one for each":  {after, "3.6.15", "3.6.16", ""},
		"not replaced":  {after, "3.6.15", "3.6.15", "holds etcd 3.6.15, but etcd.version is 3.6.16"},
		"replaced":      {after, "3.6.16", "3.6.16", "holds etcd 3.6.16, but etcd.version is 3.6.15"},
		"without a pin": {file(""), "3.6.15", "3.6.15", ""},
		"off its pin":   {file(""), "3.6.15", "3.6.16", "holds etcd 3.6.16, but etcd.version is 3.6.15"},
	} {
		t.Run(name, func(t *testing.T) {
			r, _, err := played(t, before, c.after, "release="+c.first, "next-release="+c.then)
			if passed := err == nil && r.Passed; passed != (c.want == "") {
				t.Fatalf("passed: %v (%v)", passed, err)
			}
			if err == nil && !strings.Contains(fmt.Sprint(r.Failures), c.want) || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("the result is %+v (%v)", r, err)
			}
		})
	}
}

// Without a version in its image's name, the archive serves both files, and apply sees no change.
func TestAnArchiveMustHoldTheDefaultReleaseIfNoFileNamesOne(t *testing.T) {
	for release, passes := range map[string]bool{etcdconfig.DefaultVersion.String(): true, "3.5.26": false} {
		r, _ := rehearsed(t, twoMembers, twoMembers+"etcd: {pull: {archive: etcd.tar}}\n", "release="+release)
		if r.Passed != passes {
			t.Errorf("with %s, passed: %v, with the failures %q", release, r.Passed, r.Failures)
		}
	}
}

// The members could not run any other, whatever the trial's guests can.
func TestAnArchiveMustBeForTheProcessorThatTheFileNames(t *testing.T) {
	for _, c := range []struct {
		arch, archive string
		passes        bool
	}{{"amd64", "old.tar", true}, {"amd64", "arm.tar", false}, {"arm64", "arm.tar", true}, {"arm64", "old.tar", false}} {
		file := func(pull string) string {
			return twoMembers + bootServer + ", arch: " + c.arch + "}\nsshKeys: [" + newKey(t) + "]\netcd: {version: 3.6.15" + pull + "}\n"
		}
		_, err := fetched(t, file(""), file(", pull: {archive: "+c.archive+"}"), "old.tar")
		if (err == nil) != c.passes || err != nil && !strings.Contains(err.Error(), "pxe.arch") {
			t.Errorf("with %s for %s, the error is %v", c.archive, c.arch, err)
		}
	}
}
