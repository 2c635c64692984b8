package pxe

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A step is how far a member has come. The installer sends the names of its own.
type step string

// The steps of a boot that goes well.
const (
	stepFirmware   step = "firmware"
	stepIPXE       step = "ipxe"
	stepSystem     step = "system"
	stepConfig     step = "config"
	stepInstalling step = "installing"
	stepInstalled  step = "installed"
)

var (
	installSteps = []step{stepFirmware, stepIPXE, stepSystem, stepConfig, stepInstalling, stepInstalled}
	liveSteps    = installSteps[:4]
)

// words says what a step means, or is empty if it is none. DISK stands for the install disk.
func (s step) words() string {
	switch s {
	case stepFirmware:
		return "is booting from the network"
	case stepIPXE:
		return "has its boot script"
	case stepSystem:
		return "is loading the operating system"
	case stepConfig:
		return "has its config"
	case stepInstalling:
		return "is being installed on DISK"
	case stepInstalled:
		return "is installed, and boots from DISK"
	case "failed":
		return "could not be installed, and tries again; see `journalctl -u etcd-install` on it"
	case "disk-missing":
		return "waits, since it has no disk DISK; correct its installDisk, and reboot it"
	case "disk-unreadable":
		return "has stopped, since DISK cannot be read or is damaged; replace it or erase it with wipefs -a, and reboot it"
	case "disk-not-blank":
		return "has stopped, since DISK is not blank; correct its installDisk or erase the disk with wipefs -a, and reboot it"
	case "disk-has-data":
		return "has stopped, since DISK is etcd's data disk; name another installDisk under /dev/disk/by-id/, and reboot it"
	case "disk-is-another":
		return "has stopped, since another disk than DISK holds a system; name that as its installDisk or erase it, and reboot it"
	case "disk-not-booted":
		return "has stopped, since the system on DISK did not boot; put that disk first in the firmware's boot order"
	}
	return ""
}

// progress tells how far each member has come. It goes by requests, which anyone can send, and decides nothing.
type progress struct {
	logf func(format string, args ...any)

	mu sync.Mutex
	// steps and clients are by the MACs of members. A client is the address from which one last asked for its script.
	steps   map[string]step
	clients map[string]netip.Addr
}

func newProgress(logf func(string, ...any)) *progress {
	return &progress{logf: logf, steps: map[string]step{}, clients: map[string]netip.Addr{}}
}

// list says which machines are expected.
func (p *progress) list(site *site) {
	for _, m := range site.cluster.Members {
		if _, ok := site.byMAC[m.MAC]; ok {
			p.logf("%s: has not booted from here yet (%s)", m.Name, m.MAC)
		}
	}
}

func (p *progress) reachScript(site *site, mac string, client netip.Addr) {
	p.reach(site, mac, stepIPXE)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients[mac] = client
}

// reachInitrd is for a request that has no MAC. Behind a proxy all come from one address, and it says nothing.
func (p *progress) reachInitrd(site *site, client netip.Addr) {
	var macs []string
	p.mu.Lock()
	for mac, address := range p.clients {
		if address == client {
			macs = append(macs, mac)
		}
	}
	p.mu.Unlock()
	if len(macs) == 1 {
		p.reach(site, macs[0], stepSystem)
	}
}

func (p *progress) reach(site *site, mac string, next step) {
	boot, ok := site.byMAC[mac]
	if !ok {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch last := p.steps[mac]; {
	case last == next:
		return
	// Somebody is looking at the config of a machine that is not booting.
	case last == "" && next == stepConfig:
		return
	// An installed machine comes by on the way to its disk.
	case last == stepInstalled && (next == stepFirmware || next == stepIPXE):
		return
	}
	p.steps[mac] = next

	c, steps := site.cluster, installSteps
	if c.LiveBoot() {
		steps = liveSteps
	}
	text := strings.ReplaceAll(next.words(), "DISK", c.InstallDisk(boot.Member))
	if i := slices.Index(steps, next); i >= 0 {
		text += fmt.Sprintf(" (step %d of %d)", i+1, len(steps))
	}
	p.logf("%s: %s", boot.Member.Name, text)
	if last := steps[len(steps)-1]; next == last {
		p.logf("%s", p.summary(c, last))
	}
}

func (p *progress) summary(c *spec.Cluster, last step) string {
	var others []string
	for _, m := range c.Members {
		if p.steps[m.MAC] != last {
			others = append(others, m.Name)
		}
	}
	if len(others) > 0 {
		return fmt.Sprintf("%d of %d members have come that far; the others: %s",
			len(c.Members)-len(others), len(c.Members), strings.Join(others, ", "))
	}
	return "all members have come that far; a new one needs " +
		problem.Command([]string{"etcdgen", "apply", c.File, "--wait", "20m"})
}

func (s *Server) takeProgress(r *reply, request *http.Request) {
	site := s.current()
	mac, ok := macOf(r, request)
	if !ok {
		return
	}
	reached := step(request.URL.Query().Get("step"))
	if reached.words() == "" {
		r.refuse(http.StatusBadRequest, "no such step")
	} else if _, ok := site.member(r, mac); ok {
		s.progress.reach(site, mac, reached)
		r.WriteHeader(http.StatusNoContent)
	}
}
