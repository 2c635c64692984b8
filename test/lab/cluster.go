//go:build lab

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A cluster is a cluster.yaml and a guest for each of its members.
type cluster struct {
	*site
	system spec.OS
	// settings is the part of cluster.yaml that the test chooses.
	settings string
	// pinned members have their ip and mac in the file.
	pinned bool
	// memberSettings gives further lines of a member, if it is set.
	memberSettings func(*guest) string
	members        []*guest
	spec           *spec.Cluster
}

func newCluster(t *testing.T, system spec.OS, settings string) *cluster {
	t.Helper()
	return &cluster{site: newSite(t), system: system, settings: settings}
}

// grow lists members until there are size, renders, and returns the new ones.
func (c *cluster) grow(t *testing.T, size int) []*guest {
	t.Helper()
	before := len(c.members)
	for len(c.members) < size {
		c.members = append(c.members, c.newGuest(fmt.Sprint("etcd-", len(c.members)+1), c.system))
	}
	c.save(t)
	c.renderFor(t, c.members[before:])
	return c.members[before:]
}

// renderFor renders, and gives new guests their configs.
func (c *cluster) renderFor(t *testing.T, guests []*guest) {
	t.Helper()
	c.etcdgen(t, "render", c.file())
	for _, g := range guests {
		g.hasDataDisk = c.spec.DataDisk != ""
		if c.spec.PXE == nil {
			// A copy, like user-data: a later render does not change it.
			g.config = filepath.Join(c.dir, g.name+".user-data")
			writeFile(t, g.config, readFile(t, c.output("members", g.name+".ign")))
		}
	}
}

// boot takes the ordinary way to a running cluster, or back to one.
func (c *cluster) boot(t *testing.T, guests ...*guest) membership {
	t.Helper()
	powerOn(t, guests...)
	c.applyAndWait(t)
	return c.awaitVoters(t, c.members...)
}

func (c *cluster) file() string { return filepath.Join(c.dir, "cluster.yaml") }

func (c *cluster) output(path ...string) string {
	return filepath.Join(c.dir, "out", "lab", filepath.Join(path...))
}

// edit changes a part of the settings, and renders nothing.
func (c *cluster) edit(t *testing.T, from, to string) {
	t.Helper()
	wantText(t, "cluster.yaml", c.settings, from)
	c.settings = strings.Replace(c.settings, from, to, 1)
	c.save(t)
}

func (c *cluster) save(t *testing.T) {
	t.Helper()
	file := fmt.Sprintf("name: lab\ndomain: %s\nos: %s\nsshKeys: [%q]\n%s\nmembers:\n",
		domain, c.system, c.login.publicKey(), c.settings)
	for _, g := range c.members {
		file += "  - name: " + g.name + "\n"
		if c.pinned {
			file += fmt.Sprintf("    ip: %s\n    mac: %s\n", g.privateIP, privateMAC(g.number))
		}
		if c.memberSettings != nil {
			file += "    " + c.memberSettings(g) + "\n"
		}
	}
	c.write(t, file)
}

func (c *cluster) write(t *testing.T, file string) {
	t.Helper()
	writeFile(t, c.file(), file)
	var err error
	c.spec, err = spec.Parse(c.file(), []byte(file))
	must.Succeed(t, err)
}

func powerOn(t *testing.T, guests ...*guest) {
	t.Helper()
	for _, g := range guests {
		g.powerOn(t)
	}
}

func powerOff(guests ...*guest) {
	for _, g := range guests {
		g.powerOff()
	}
}

// logTimes records how long it has been since a guest's power-on, and where the time went.
func logTimes(t *testing.T, what string, guests ...*guest) {
	t.Helper()
	load, _ := os.ReadFile("/proc/loadavg")
	t.Logf("%s: %v (host load %.4s)", what, time.Since(guests[0].poweredOn).Round(time.Second), load)
	for _, g := range guests {
		t.Log(g.timeline())
	}
}
