// Package discovery turns what unknown machines say of themselves into members for a cluster file.
//
// Anyone on the boot network can send a report. So a value that is kept is either checked
// against a narrow form, or is cut down to short, printable ASCII that is only shown in comments.
package discovery

import (
	"errors"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// MaxReport is the size of the longest report.
const MaxReport = 64 << 10

const (
	maxDisks, maxInterfaces, maxLinks = 128, 32, 16
	maxText                           = 60
)

// A Machine is one report.
type Machine struct {
	// MAC is that of the interface that booted, and Address is where the report came from.
	MAC     string
	Address netip.Addr

	vendor, product, serial string
	interfaces              []networkInterface
	disks                   []disk
}

type networkInterface struct{ name, mac string }

type disk struct {
	// paths are the kernel's name for it, and then its links.
	paths                 []string
	bytes                 uint64
	model, holds          string
	removable, rotational bool
}

// HasMAC reports whether any of the machine's interfaces has it.
func (m Machine) HasMAC(mac string) bool {
	return m.MAC == mac || slices.ContainsFunc(m.interfaces, func(i networkInterface) bool { return i.mac == mac })
}

// Parse reads the lines that etcd-discover writes: a key, a space and a value.
// Those that follow a line with the key "disk" describe that disk. It passes over what it cannot use.
func Parse(report string, from netip.Addr) (Machine, error) {
	m := Machine{Address: from}
	current := new(disk)
	for line := range strings.Lines(report) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch key {
		case "mac":
			m.MAC = parseMAC(value)
		case "vendor":
			m.vendor = text(value)
		case "product":
			m.product = text(value)
		case "serial":
			m.serial = text(value)
		case "interface":
			if name, mac, _ := strings.Cut(value, " "); parseMAC(mac) != "" && len(m.interfaces) < maxInterfaces {
				m.interfaces = append(m.interfaces, networkInterface{text(name), parseMAC(mac)})
			}
		case "disk":
			if current = new(disk); isDevice(value) && len(m.disks) < maxDisks {
				m.disks = append(m.disks, disk{paths: []string{value}})
				current = &m.disks[len(m.disks)-1]
			}
		default:
			current.set(key, value)
		}
	}
	if m.MAC == "" {
		return Machine{}, errors.New("missing or malformed MAC")
	}
	// A card reader without a card has no size.
	m.disks = slices.DeleteFunc(m.disks, func(d disk) bool { return d.bytes == 0 })
	return m, nil
}

func (d *disk) set(key, value string) {
	switch key {
	case "sectors":
		// Linux counts in 512 bytes, whatever the disk does.
		if sectors, err := strconv.ParseUint(value, 10, 50); err == nil {
			d.bytes = sectors * 512
		}
	case "model":
		d.model = text(value)
	case "holds":
		d.holds = text(value)
	case "removable":
		d.removable = value == "1"
	case "rotational":
		d.rotational = value == "1"
	case "link":
		if isDevice(value) && len(d.paths) <= maxLinks {
			d.paths = append(d.paths, value)
		}
	}
}

// parseMAC is empty for anything but an address that one Ethernet interface can have.
func parseMAC(value string) string {
	mac, err := net.ParseMAC(value)
	if err != nil || len(mac) != 6 || mac[0]&1 == 1 || slices.Max(mac) == 0 {
		return ""
	}
	return mac.String()
}

// devicePath admits what the cluster file does.
var devicePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/dev/[\w.:+=@/-]{1,250}$`) })

func isDevice(value string) bool {
	return devicePath().MatchString(value) && path.Clean(value) == value && spec.IsWholeDisk(value)
}

// text is safe in a terminal, and in a YAML comment.
func text(value string) string {
	value = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, strings.Join(strings.Fields(value), " "))
	return strings.TrimSpace(value[:min(len(value), maxText)])
}
