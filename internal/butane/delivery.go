package butane

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A Delivery divides a machine's snippets into what apply can put on it while it runs, and what only Ignition can.
type Delivery struct {
	Additions
	// Entries are sorted by path.
	Entries []member.Entry
	// SSHKeys are the lines that it adds to core's authorized keys.
	SSHKeys []string
	// Enabled has the units that are enabled or disabled.
	Enabled map[string]bool

	installOnly map[member.InstallPart][]byte
	// downloads are the files from URLs, as JSON. They follow the rest of their part, in an order that means nothing.
	downloads []string
	// provided are the accounts and paths that exist only once Ignition has set them up.
	provided []provision
	// rewritesKeys is set by [Delivery.ForFlatcar].
	rewritesKeys bool
}

// Delivery divides the additions. shared are the paths that etcdgen writes itself.
func (a *Additions) Delivery(shared []string) *Delivery {
	d := &Delivery{Additions: *a, Enabled: map[string]bool{}, installOnly: map[member.InstallPart][]byte{}}
	leaveAllToIgnition(d, member.RemoteContent, a.opaque)
	d.addInstallOnly(a.Config)
	entries := map[string]member.Entry{}
	all := slices.Concat(d.storageEntries(a.Config.Storage), d.unitEntries(a.Config.Systemd.Units))
	mounts := mountPointsOf(a.Config, all)
	for _, entry := range all {
		switch {
		case slices.Contains(shared, entry.Path):
		case entry.Kind == member.Addition && Resolved(entry.Path) == member.SSHKeys:
			d.SSHKeys = append(d.SSHKeys, entry.Text())
		// etcd's own unit gives it its owner and mode at each start.
		case entry.Kind == member.Directory && entry.Path == member.DataDir:
		case entry.Kind == member.Absent && d.holdsMoreThanMask(entries[entry.Path], entry.Path):
		case strings.ContainsFunc(entry.Path, unicode.IsControl), endangersEtcd(entry):
			d.leaveToIgnition(member.SpecialFiles, entry.Path)
		case mounts.hide(entry.Path):
			d.leaveToIgnition(member.SpecialFiles, []string{entry.Path, entry.Mode, entry.User, entry.Group, member.Hash(entry.Text())})
			d.provide(member.SpecialFiles, entry.Path)
		default:
			entries[entry.Path] = entry
		}
	}
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		d.Entries = append(d.Entries, entries[path])
	}
	for unit, enabled := range maps.Clone(d.Enabled) {
		if enabled {
			d.enableAlso(unit)
		}
	}
	return d
}

// holdsMoreThanMask reports whether storage has something at a unit's path that `mask: false` leaves there.
func (d *Delivery) holdsMoreThanMask(e member.Entry, path string) bool {
	return e.Kind != member.Absent && !e.IsMask() || slices.Contains(d.LeftToIgnition(), path)
}

// Record is that of a machine that has booted with the snippets, and with these further keys of core's.
func (d *Delivery) Record(sshKeys []string) member.Written {
	record := member.Written{Enabled: maps.Clone(d.Enabled), Installed: d.Installed()}
	for _, entry := range d.Entries {
		record.Entries = append(record.Entries, member.Created(entry))
	}
	for _, file := range d.Config.Storage.Files {
		if file.Contents.Source != nil && slices.Contains(d.LeftToIgnition(), file.Path) {
			record.Entries = append(record.Entries, member.WrittenEntry{Path: file.Path, Kind: member.File})
		}
	}
	if d.MergesUnknown() {
		for _, key := range d.CoreKeys(sshKeys) {
			record.SSHKeys = append(record.SSHKeys, member.KeyID(key))
		}
	}
	return record
}

// Installed has a hash of each part that only Ignition sets up.
func (d *Delivery) Installed() map[member.InstallPart]string {
	hashes := map[member.InstallPart]string{}
	for part, config := range d.installOnly {
		hashes[part] = member.Hash(config)[:16]
	}
	if len(d.downloads) > 0 {
		hashes[member.RemoteContent] = d.remoteHash(slices.Sorted(slices.Values(d.downloads)))
	}
	return hashes
}

// Upgrade takes the hashes of a record. Up to format 5, that of the downloads depended on their order.
func (d *Delivery) Upgrade(installed map[member.InstallPart]string) {
	if len(d.downloads) > 0 && installed[member.RemoteContent] == d.remoteHash(d.downloads) {
		installed[member.RemoteContent] = d.Installed()[member.RemoteContent]
	}
}

func (d *Delivery) remoteHash(downloads []string) string {
	return member.Hash(string(d.installOnly[member.RemoteContent]) + strings.Join(downloads, ""))[:16]
}

// KeyLines are the lines of authorized_keys files that are neither blank nor comments.
func KeyLines(texts ...string) (keys []string) {
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			keys = append(keys, line)
		}
	}
	return keys
}

func (d *Delivery) storageEntries(storage types.Storage) (entries []member.Entry) {
	for _, directory := range storage.Directories {
		entries = append(entries, newEntry(member.Directory, directory.Node, directory.Mode))
	}
	for _, file := range storage.Files {
		if entry, ok := d.fileEntry(file); ok {
			entries = append(entries, entry)
		}
	}
	for _, link := range storage.Links {
		if valueOf(link.Hard) {
			d.leaveToIgnition(member.SpecialFiles, link)
			d.provide(member.SpecialFiles, link.Path)
			continue
		}
		entry := newEntry(member.Link, link.Node, nil)
		entry.Read = member.Text(valueOf(link.Target))
		entries = append(entries, entry)
	}
	return entries
}

func (d *Delivery) fileEntry(file types.File) (member.Entry, bool) {
	resources := append([]types.Resource{file.Contents}, file.Append...)
	if slices.ContainsFunc(resources, isRemote) {
		text, _ := json.Marshal(file) // Ignition's types always can be
		d.downloads = append(d.downloads, string(text))
		d.provide(member.RemoteContent, file.Path)
		return member.Entry{}, false
	}
	read := func() ([]byte, error) { return d.locals.read(MaxSize, resources...) }
	if file.Contents.Source != nil {
		entry := newEntry(member.File, file.Node, file.Mode)
		entry.Read = read
		return entry, true
	}
	// The record has to hold an addition's text, to take it out again. A rollback holds it in a shell variable, which ends at a NUL.
	text, err := read()
	if err != nil || len(text) > large || !utf8.Valid(text) || slices.Contains(text, 0) {
		d.leaveToIgnition(member.SpecialFiles, file)
		d.provide(member.SpecialFiles, file.Path)
		return member.Entry{}, false
	}
	entry := newEntry(member.Addition, file.Node, file.Mode)
	entry.Read = member.Text(string(text))
	return entry, true
}

func (d *Delivery) unitEntries(units []types.Unit) (entries []member.Entry) {
	write := func(path, text string) {
		entry := newEntry(member.File, types.Node{Path: path, Overwrite: new(true)}, nil)
		entry.Read = member.Text(text)
		entries = append(entries, entry)
	}
	for _, unit := range units {
		if mountsSomething(unit.Name) {
			d.leaveToIgnition(member.FileSystems, unit)
			d.provide(member.FileSystems, unit.Name)
			continue
		}
		path := member.UnitDir + unit.Name
		for _, dropIn := range unit.Dropins {
			if dropIn.Contents != nil {
				write(path+".d/"+dropIn.Name, *dropIn.Contents)
			}
		}
		switch {
		case valueOf(unit.Mask):
			entries = append(entries, member.Entry{Path: path, Kind: member.Link, Read: member.Text("/dev/null"), Overwrite: true})
			continue
		case valueOf(unit.Contents) != "":
			write(path, *unit.Contents)
		// No system masks etcdgen's units, whose paths must not be on record as the user's.
		case unit.Mask != nil && !strings.HasPrefix(unit.Name, "etcd-"):
			entries = append(entries, member.Entry{Path: path, Kind: member.Absent})
		}
		if unit.Enabled != nil {
			d.Enabled[unit.Name] = *unit.Enabled
		}
	}
	return entries
}

func newEntry(kind member.EntryKind, node types.Node, mode *int) member.Entry {
	entry := member.Entry{
		Path: node.Path, Kind: kind, Overwrite: valueOf(node.Overwrite),
	}
	entry.User, entry.Group = account(node.User.ID, node.User.Name), account(node.Group.ID, node.Group.Name)
	if mode != nil {
		// With spec 3.4.0, Ignition drops the setuid, setgid and sticky bits too.
		entry.Mode = member.Octal(fs.FileMode(*mode).Perm())
	}
	return entry
}

func account(id *int, name *string) string {
	if id != nil {
		return strconv.Itoa(*id)
	}
	return valueOf(name)
}

func isRemote(r types.Resource) bool {
	return valueOf(r.Source) != "" && !strings.HasPrefix(*r.Source, "data:")
}
