//go:build linux

package testbed

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	ignition "github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

const unitDir = "/etc/systemd/system/"

// Provision sets a blank disk up from UserData, as Ignition would. [PowerOn]
// does it too; call it first to change a file before any unit runs.
func (m *Machine) Provision() {
	m.t.Helper()
	if m.Exists("/etc") {
		return
	}
	if m.UserData == nil {
		var err error
		m.UserData, err = os.ReadFile(m.bed.Out("members", m.member+".ign"))
		must.Succeed(m.t, err)
	}
	config := m.parse(m.UserData)
	m.mounts = nil
	m.installSystem()
	m.unpackStorage(config.Storage)
	for _, u := range config.Systemd.Units {
		m.unpackUnit(u)
	}
	for _, user := range config.Passwd.Users {
		var keys string
		for _, key := range user.SSHAuthorizedKeys {
			keys += string(key) + "\n"
		}
		if user.Name == "core" {
			m.authorize(keys)
		}
	}
	if m.bed.Cluster.OS == spec.Flatcar {
		m.finishLikeFlatcar()
	}
}

func (m *Machine) parse(data []byte) types.Config {
	m.t.Helper()
	config, report, err := ignition.Parse(data)
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", m.Name, err, report)
	}
	// A replacement drops all else in the config that names it, merges included.
	if replacement := config.Ignition.Config.Replace; replacement.Source != nil {
		return m.parse(m.contents(replacement))
	}
	for _, child := range config.Ignition.Config.Merge {
		config = ignition.Merge(config, m.parse(m.contents(child)))
	}
	return config
}

func (m *Machine) contents(resource types.Resource) []byte {
	m.t.Helper()
	url, err := dataurl.DecodeString(or(resource.Source, "data:,"))
	must.Succeed(m.t, err)
	if or(resource.Compression, "") == "" {
		return url.Data
	}
	reader, err := gzip.NewReader(bytes.NewReader(url.Data))
	must.Succeed(m.t, err)
	data, err := io.ReadAll(reader)
	must.Succeed(m.t, err)
	return data
}

func (m *Machine) unpackStorage(storage types.Storage) {
	m.t.Helper()
	for _, dir := range storage.Directories {
		path := m.Path(dir.Path)
		must.Succeed(m.t, os.MkdirAll(path, 0o755), os.Chmod(path, os.FileMode(or(dir.Mode, 0o755))))
		m.setOwner(dir.Node)
	}
	for _, file := range storage.Files {
		data, mode := m.contents(file.Contents), 0o644
		if info, err := os.Stat(m.Path(file.Path)); file.Contents.Source == nil && err == nil {
			data, mode = []byte(m.ReadFile(file.Path)), int(info.Mode().Perm())
		} else if err == nil && !or(file.Overwrite, false) {
			m.t.Fatalf("%s: %s exists, and Ignition would stop at it", m.Name, file.Path)
		}
		for _, more := range file.Append {
			data = append(data, m.contents(more)...)
		}
		m.WriteFile(file.Path, string(data), os.FileMode(or(file.Mode, mode)))
		m.setOwner(file.Node)
	}
	for _, link := range storage.Links {
		m.link(or(link.Target, ""), link.Path)
	}
}

func (m *Machine) setOwner(node types.Node) {
	m.t.Helper()
	if !layout.OnlyRoot() {
		must.Succeed(m.t, os.Chown(m.Path(node.Path), or(node.User.ID, 0), or(node.Group.ID, 0)))
	}
}

func (m *Machine) link(target, path string) {
	m.t.Helper()
	m.Remove(path)
	must.Succeed(m.t, os.MkdirAll(filepath.Dir(m.Path(path)), 0o755), os.Symlink(target, m.Path(path)))
}

func (m *Machine) unpackUnit(u types.Unit) {
	m.t.Helper()
	for _, dropIn := range u.Dropins {
		m.WriteFile(unitDir+u.Name+".d/"+dropIn.Name, or(dropIn.Contents, ""), 0o644)
	}
	if or(u.Mask, false) {
		m.link("/dev/null", unitDir+u.Name)
	}
	if u.Contents == nil || or(u.Mask, false) {
		return
	}
	m.WriteFile(unitDir+u.Name, *u.Contents, 0o644)
	options, err := unit.DeserializeOptions(strings.NewReader(*u.Contents))
	must.Succeed(m.t, err)
	for _, option := range options {
		if option.Name == "WantedBy" && or(u.Enabled, false) {
			for target := range strings.FieldsSeq(option.Value) {
				m.link(unitDir+u.Name, unitDir+target+".wants/"+u.Name)
			}
		}
		// A directory takes the place of a mount unit's disk, already formatted.
		if option.Section == "Mount" && option.Name == "Where" {
			disk := filepath.Join(m.dir, "data", u.Name)
			must.Succeed(m.t, os.MkdirAll(disk, 0o755))
			m.mounts = append(m.mounts, disk+":"+option.Value)
		}
	}
}

func or[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
