package trial

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_4"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/trial/network"
)

func TestAGuestGetsItsConfigUnchangedAndTheFilesDevices(t *testing.T) {
	c := must.Get(spec.Load("../../examples/metal-static.yaml"))
	g, _ := must.Get(network.Plan{}.With(c)).Guest("etcd-1")
	const config = `{"ignition": {"version": "3.4.0"}, "passwd": {"users": [{"name": "core"}]}}`
	wrapper, report, err := ignition.Parse(butane.Wrap([]byte(config), additions(c.OS, c.Members[0], g, "100%")))
	if err != nil {
		t.Fatal(err, report)
	}
	packed := must.Get(dataurl.DecodeString(*wrapper.Ignition.Config.Merge[0].Source)).Data
	if merged := must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(packed))))); string(merged) != config {
		t.Errorf("the config became %s", merged)
	}
	var files string
	for _, file := range wrapper.Storage.Files {
		files += file.Path + ": " + string(must.Get(dataurl.DecodeString(*file.Contents.Source)).Data)
	}
	for _, want := range []string{
		"/etc/containers/certs.d/gcr.io/trial.crt: 100%/", "--noclear %I $TERM\n",
		"PermanentMACAddress=" + g.Ports[0].MAC + "\n\n[Link]\nName=eno2\n", `SYMLINK+="disk/by-path/pci-0000:03:00.0-nvme-1"`,
	} {
		if !strings.Contains(files, want) {
			t.Errorf("%q is not in:\n%s", want, files)
		}
	}
}

// A name that leads to the root disk, or to nothing, keeps etcd from starting.
func TestAGuestHasADataDiskUnlessItsButaneMakesThat(t *testing.T) {
	const (
		guid, uuid = "7A1F9D2C-31E8-4C0B-9F55-0D6B2E8A4C11", "0b5c7e3a-52d4-4f6e-8a19-3c9d1e7f2b60"
		live       = "pxe: {url: 'http://10.20.0.2:8080', version: 44.20260802.3.1}\n"
		partition  = "disks: [{device: /dev/disk/by-id/coreos-boot-disk, partitions: [{number: 5, label: more, start_mib: 9000, guid: " + guid + "}]}]"
		filesystem = partition + ", filesystems: [{device: /dev/disk/by-partlabel/more, format: ext4, label: etcd-data, uuid: " + uuid + "}]"
		unnumbered = "disks: [{device: /dev/disk/by-id/coreos-boot-disk, partitions: [{label: more, start_mib: 9000}]}]"
	)
	for name, test := range map[string]struct {
		file, member, storage string
		isMade                bool
	}{
		"a live member's only disk":    {file: live + "dataDisk: /dev/vda"},
		"a partition of that":          {file: live, member: "dataDisk: /dev/vda1"},
		"beside a new partition":       {file: "dataDisk: /dev/vda", storage: partition},
		"another partition's label":    {file: "dataDisk: /dev/disk/by-partlabel/etcd", storage: partition},
		"another file system's":        {file: "dataDisk: /dev/disk/by-label/etcd-data", storage: partition},
		"another array":                {file: "dataDisk: /dev/md0", storage: partition},
		"the partition":                {file: "dataDisk: /dev/disk/by-partlabel/more", storage: partition, isMade: true},
		"the partition by number":      {file: "dataDisk: /dev/vda5", storage: partition, isMade: true},
		"the file system":              {file: "dataDisk: /dev/disk/by-label/etcd-data", storage: filesystem, isMade: true},
		"the partition by GUID":        {file: "dataDisk: /dev/disk/by-partuuid/" + strings.ToLower(guid), storage: partition, isMade: true},
		"the file system by UUID":      {file: "dataDisk: /dev/disk/by-uuid/" + uuid, storage: filesystem, isMade: true},
		"another UUID":                 {file: "dataDisk: /dev/disk/by-uuid/" + strings.ToLower(guid), storage: filesystem},
		"a partition without a number": {file: "dataDisk: /dev/vda5", storage: unnumbered, isMade: true},
		"a number of the system's":     {file: "dataDisk: /dev/vda1", storage: unnumbered},
		"another number":               {file: "dataDisk: /dev/vda6", storage: partition},
		"the root disk's slot":         {file: "dataDisk: /dev/disk/by-path/pci-0000:00:05.0"},
		"a partition in that slot":     {file: "dataDisk: /dev/disk/by-path/virtio-pci-0000:00:05.0-part1", storage: partition},
		"an encrypted volume": {
			file: "dataDisk: /dev/mapper/etcd", storage: partition + ", luks: [{name: etcd, device: /dev/vda5}]", isMade: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, filepath.Join(dir, "a.bu"), "variant: fcos\nversion: 1.5.0\nstorage: {"+test.storage+"}\n")
			c := must.Get(spec.Load(write(t, filepath.Join(dir, "cluster.yaml"), "name: a\ndomain: etcd.test\nbutane: a.bu\n"+test.file+
				"\nmembers: [{name: a, ip: 10.20.0.11, mac: '52:54:00:00:00:01', "+test.member+"}]\n")))
			copied, f := copyOf(t, c, accelerated)
			m := copied.Members[0]
			isLinked := strings.Contains(fmt.Sprint(additions(c.OS, m, network.Guest{}, "")), `SYMLINK+="`+m.DataDisk[len("/dev/"):])
			isRoots := strings.HasPrefix(m.DataDisk, "/dev/vda") || strings.HasPrefix(m.DataDisk, "/dev/disk/by-path/")
			if needsDataDisk(m) == test.isMade || isLinked == test.isMade || isRoots && !test.isMade {
				t.Errorf("etcd has %s; the guest has a data disk: %t, and a link to it: %t", m.DataDisk, needsDataDisk(m), isLinked)
			}
			if isListed := strings.Contains(fmt.Sprint(f.differences), "dataDisk"); isListed != (m.DataDisk != c.Members[0].DataDisk) {
				t.Errorf("etcd has %s, and the differences are %s", m.DataDisk, f.differences)
			}
		})
	}
}

// Otherwise a rehearsal that adds or removes one member would ask for a reinstall of the others.
func TestAMembersDataDiskDoesNotDependOnTheOthers(t *testing.T) {
	const (
		made   = "{name: made, ip: 10.20.0.11, butane: a.bu}"
		plain  = "{name: plain, ip: 10.20.0.12}"
		spare  = "{name: spare, ip: 10.20.0.13, dataDisk: /dev/vda}"
		butane = "variant: fcos\nversion: 1.5.0\nstorage: {disks: [{device: /dev/vda, partitions: [{number: 5, label: more, start_mib: 9000}]}]}\n"
	)
	want := map[string]string{"made": "/dev/vda5", "plain": "/dev/disk/by-id/trial-vda5", "spare": "/dev/disk/by-id/trial-vda"}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a.bu"), butane)
	for _, members := range [][]string{{made}, {plain}, {made, plain, spare}, {spare, plain, made}} {
		c := must.Get(spec.Load(write(t, filepath.Join(dir, "cluster.yaml"),
			"{name: a, domain: etcd.test, platform: vultr, dataDisk: /dev/vda5, members: ["+strings.Join(members, ", ")+"]}")))
		copied, _ := copyOf(t, c, accelerated)
		for _, m := range copied.Members {
			if m.DataDisk != want[m.Name] {
				t.Errorf("among %s, %s has %s", members, m.Name, m.DataDisk)
			}
		}
	}
}

func TestACardIsWhereTheKernelGivesItItsName(t *testing.T) {
	g := network.Guest{Name: "a", Ports: []network.Port{{MAC: "x", Name: "eth2"}, {MAC: "y", Name: "eth0"}, {MAC: "z"}}}
	var order string
	for _, port := range (&Trial{}).machine(g).Ports {
		order += port.MAC + "@" + port.Socket + " "
	}
	if order != "y@a.port1 z@a.port2 x@a.port0 " {
		t.Errorf("the cards are %s", order)
	}
}

// Akamai's service tells a card only by its place.
func TestTheMetadataHasTheCardsInTheGuestsOrder(t *testing.T) {
	c := must.Get(spec.Parse("", []byte("{name: a, domain: etcd.test, platform: akamai, network: {interface: eth0}, members: [{name: a}]}")))
	g := must.Get(network.Plan{}.With(c)).Guests[0]
	for i, card := range (&Trial{}).machine(g).Ports {
		if told := g.Machine().Interfaces[i].MAC; told != card.MAC {
			t.Errorf("card %d is %s, and the service says %s", i, card.MAC, told)
		}
	}
}

func TestAnArchiveIsTakenOnlyForItsOwnRelease(t *testing.T) {
	at := func(version string) *spec.Cluster {
		return must.Get(spec.Parse("", []byte("{name: a, domain: etcd.test, platform: vultr, members: [{name: a}], etcd: {version: "+version+"}}")))
	}
	before, after := at("3.6.17"), at("3.7.4")
	for name, c := range map[string]struct {
		tag      string
		clusters []*spec.Cluster
		want     string
	}{
		"by its name":           {after.Etcd.Image, []*spec.Cluster{before, after}, after.Etcd.Image},
		"by its version":        {"mirror.test/etcd:3.6.17-1", []*spec.Cluster{before, after}, before.Etcd.Image},
		"as the only one":       {"mirror.test/etcd:ours", []*spec.Cluster{before, before}, before.Etcd.Image},
		"not for either of two": {"mirror.test/etcd:ours", []*spec.Cluster{before, after}, ""},
		"not for another tag":   {before.Etcd.Image, []*spec.Cluster{after}, ""},
		"not for a shorter one": {"mirror.test/etcd:v3.7.44", []*spec.Cluster{after}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			trial := &Trial{settings: settings{Arch: "amd64", Containers: t.TempDir(), Images: map[string]download.Digest{}}}
			archive := write(t, filepath.Join(t.TempDir(), "etcd.tar"), string(mirror.ImageArchive(c.tag, "amd64", "etcd")))
			err := trial.importEtcd(t.Context(), c.clusters, archive)
			if images := trial.settings.Images; (err != nil) != (c.want == "") || err == nil && (len(images) != 1 || images[c.want] == "") {
				t.Errorf("it is taken for %v (%v)", images, err)
			}
		})
	}
}

// stored opens a copy of a trial's files, as this format has them.
func stored(t *testing.T) *Trial {
	// Not t.TempDir, whose path may be too long for a socket.
	dir := must.Get(os.MkdirTemp("/tmp", "trial"))
	t.Cleanup(func() { must.Succeed(t, os.RemoveAll(dir)) })
	must.Succeed(t, os.CopyFS(dir, os.DirFS("../../testdata/format-6/trial")))
	return must.Get(Open(dir, io.Discard))
}

func TestAStoredTrialOpensWhole(t *testing.T) {
	trial := stored(t)
	for path, value := range map[string]any{filepath.Join(trial.Dir, spec.TrialMarker): trial.settings, trial.path(planFile): must.Get(trial.plan())} {
		var want bytes.Buffer
		must.Succeed(t, json.Compact(&want, must.Get(os.ReadFile(path))))
		if got := must.Get(json.Marshal(value)); !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%s became %s", path, got)
		}
	}
	if c := must.Get(spec.Load(trial.File())); c.TrialDir != trial.Dir {
		t.Errorf("its file is of the trial %q", c.TrialDir)
	}
}

func TestADirectoryThatWasFilledDuringTheDownloadsIsNotClaimed(t *testing.T) {
	trial := &Trial{Dir: t.TempDir(), Log: io.Discard}
	must.Succeed(t, trial.checkVacant())
	secrets := write(t, filepath.Join(trial.Dir, "secrets", "prod.yaml"), "mine")
	if err := trial.claim(); err == nil {
		t.Error("it was claimed")
	}
	_ = Down(trial.Dir, io.Discard) // it is to refuse
	if _, err := os.Stat(secrets); err != nil {
		t.Error(err)
	}
}

func TestDownLeavesALinkToTheTrialsDirectory(t *testing.T) {
	link := filepath.Join(t.TempDir(), "trial")
	must.Succeed(t, os.Symlink(t.TempDir(), link))
	must.Succeed(t, (&Trial{Dir: link}).claim())
	must.Succeed(t, Down(link, io.Discard))
	if left, err := os.ReadDir(link); err != nil || len(left) > 0 {
		t.Errorf("it has %v: %v", left, err)
	}
}

func TestAGuestCannotMakeTheHostDownload(t *testing.T) {
	s := &server{Trial: stored(t)}
	s.settings.Containers = filepath.Join(t.TempDir(), "containers")
	s.seen, s.cluster = must.Get(os.Stat(s.File())), must.Get(spec.Load(s.File()))
	s.cluster.Etcd.Version.Patch = 99
	s.cluster.Etcd.Image = s.cluster.Etcd.Version.Image()
	// In a context that has ended, a download fails before it sends anything.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for image, downloads := range map[string]bool{
		s.cluster.Etcd.Image: true, "gcr.io/etcd-development/etcd:v3.6.1": false, "gcr.io/a/secret:v3.6.99": false,
	} {
		if _, err := s.image(ended, image); err == nil || errors.Is(err, context.Canceled) != downloads {
			t.Errorf("%s: %v", image, err)
		}
	}
}

func TestTheConsoleTakesKeysUntilTheUserLeaves(t *testing.T) {
	trial := stored(t)
	write(t, trial.path("etcd-1.log"), "\x1b[0;32m  OK  \x1b[0m booted\r\n\x1b]0;title\a\x1bclogin:\x07")
	if err := trial.Console("etcd-1", nil, io.Discard); err == nil || !strings.Contains(err.Error(), "etcd-1 is off") {
		t.Errorf("without a machine: %v", err)
	}
	listener := must.Get(net.Listen("unix", trial.path("etcd-1.console")))
	defer listener.Close()
	var screen strings.Builder
	must.Succeed(t, trial.Console("ETCD-1", strings.NewReader("uptime\r\x1dreboot\r"), &screen))
	if typed := must.Get(io.ReadAll(must.Get(listener.Accept()))); string(typed) != "uptime\r" {
		t.Errorf("the guest got %q", typed)
	}
	if !strings.HasPrefix(screen.String(), "  OK   booted\r\nlogin:\r\n") {
		t.Errorf("the screen has %q", &screen)
	}
}
