package butane

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A Delivery divides a machine's snippets into what apply can put on it while it runs, and what only Ignition can.
type Delivery struct {
	// Items are sorted by path, so a directory comes before what it holds.
	Items []Item
	// Enabled has the units that are enabled or disabled.
	Enabled map[string]bool

	installOnly map[member.InstallPart][]byte
	// provided are the accounts and paths that exist only once Ignition has set them up.
	provided []provision
	locals   map[string][]byte
}

// An ItemKind is what an [Item] puts at its path.
type ItemKind int

// The kinds.
const (
	WholeFile ItemKind = iota
	// Addition keeps the file that the system has, and appends to it.
	Addition
	SymbolicLink
	Directory
)

// An Item is a file, a link or a directory. Units and drop-ins are files, and a mask is a link to /dev/null.
type Item struct {
	Path string
	Kind ItemKind
	// Mode is nil, and User and Group are empty, where the Butane leaves them to what is there.
	// User and Group are names or numbers.
	Mode        *fs.FileMode
	User, Group string
	// Overwrite is false if Ignition would stop at something that is already at the path.
	Overwrite bool
	// Text is a link's target, or an addition's text.
	Text string
	// Read gives a whole file's content.
	Read func() ([]byte, error)
}

// NewDelivery merges the snippets as Ignition does. shared are the paths that etcdgen writes itself.
func NewDelivery(snippets []*Snippet, shared []string) *Delivery {
	d := &Delivery{Enabled: map[string]bool{}, installOnly: map[member.InstallPart][]byte{}, locals: map[string][]byte{}}
	var config types.Config
	for i, s := range snippets {
		maps.Copy(d.locals, s.locals)
		// Ignition gets a snippet that is named twice only once, at its last place.
		if !slices.ContainsFunc(snippets[i+1:], s.Equal) {
			config = v3_4.Merge(config, d.flatten(s.config, 0))
		}
	}
	d.addInstallOnly(config)
	items := map[string]Item{}
	for _, item := range slices.Concat(d.storageItems(config.Storage), d.unitItems(config.Systemd.Units)) {
		switch {
		case slices.Contains(shared, item.Path):
		// etcd's own unit gives these their owner and mode at each start.
		case item.Kind == Directory && (item.Path == member.DataDir || item.Path == member.TLSDir):
		case strings.ContainsFunc(item.Path, unicode.IsControl), item.endangersEtcd():
			d.leaveToIgnition(member.SpecialFiles, item.Path)
		default:
			items[item.Path] = item
		}
	}
	for _, path := range slices.Sorted(maps.Keys(items)) {
		d.Items = append(d.Items, items[path])
	}
	return d
}

// Record is that of a machine that has booted with the snippets.
func (d *Delivery) Record() member.ButaneRecord {
	record := member.ButaneRecord{
		Appended: map[string]string{}, Enabled: maps.Clone(d.Enabled), Installed: map[member.InstallPart]string{},
	}
	for _, item := range d.Items {
		switch item.Kind {
		case WholeFile, SymbolicLink:
			record.Paths = append(record.Paths, item.Path)
		case Addition:
			record.Appended[item.Path] = item.Text
		case Directory: // it stays when the Butane no longer names it
		}
	}
	for part, config := range d.installOnly {
		record.Installed[part] = fmt.Sprintf("%.8x", sha256.Sum256(config))
	}
	return record
}

// flatten merges in the configs that c holds inline or as local files.
func (d *Delivery) flatten(c types.Config, depth int) types.Config {
	children := c.Ignition.Config.Merge
	c.Ignition.Config.Merge = nil
	for _, resource := range children {
		text, unreadable := d.read(resource)
		child, _, invalid := v3_4.ParseCompatibleVersion(text)
		if unreadable != nil || invalid != nil || depth == maxDepth || child.Ignition.Config.Replace.Source != nil {
			d.leaveToIgnition(member.RemoteContent, resource)
			continue
		}
		c = v3_4.Merge(c, d.flatten(child, depth+1))
	}
	return c
}

func (d *Delivery) storageItems(storage types.Storage) (items []Item) {
	for _, directory := range storage.Directories {
		items = append(items, newItem(Directory, directory.Node, directory.Mode))
	}
	for _, file := range storage.Files {
		if item, ok := d.fileItem(file); ok {
			items = append(items, item)
		}
	}
	for _, link := range storage.Links {
		if valueOf(link.Hard) {
			d.leaveToIgnition(member.SpecialFiles, link)
			continue
		}
		item := newItem(SymbolicLink, link.Node, nil)
		item.Text = valueOf(link.Target)
		items = append(items, item)
	}
	return items
}

func (d *Delivery) fileItem(file types.File) (Item, bool) {
	resources := append([]types.Resource{file.Contents}, file.Append...)
	if slices.ContainsFunc(resources, isRemote) {
		d.leaveToIgnition(member.RemoteContent, file)
		d.provide(member.RemoteContent, file.Path)
		return Item{}, false
	}
	read := func() ([]byte, error) { return d.read(resources...) }
	if file.Contents.Source != nil {
		item := newItem(WholeFile, file.Node, file.Mode)
		item.Read = read
		return item, true
	}
	// The record has to hold an addition's text, to take it out again.
	text, err := read()
	if err != nil || len(text) > large || !utf8.Valid(text) {
		d.leaveToIgnition(member.SpecialFiles, file)
		return Item{}, false
	}
	item := newItem(Addition, file.Node, file.Mode)
	item.Text = string(text)
	return item, true
}

func (d *Delivery) unitItems(units []types.Unit) (items []Item) {
	write := func(path, text string) {
		item := newItem(WholeFile, types.Node{Path: path, Overwrite: new(true)}, nil)
		item.Read = func() ([]byte, error) { return []byte(text), nil }
		items = append(items, item)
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
			items = append(items, Item{Path: path, Kind: SymbolicLink, Text: "/dev/null", Overwrite: true})
			continue
		case valueOf(unit.Contents) != "":
			write(path, *unit.Contents)
		}
		if unit.Enabled != nil {
			d.Enabled[unit.Name] = *unit.Enabled
		}
	}
	return items
}

func newItem(kind ItemKind, node types.Node, mode *int) Item {
	item := Item{
		Path: node.Path, Kind: kind, Overwrite: valueOf(node.Overwrite),
		User: account(node.User.ID, node.User.Name), Group: account(node.Group.ID, node.Group.Name),
	}
	if mode != nil {
		// With spec 3.4.0, Ignition drops the setuid, setgid and sticky bits too.
		item.Mode = new(fs.FileMode(*mode).Perm())
	}
	return item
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

// read joins the content of resources. It fails at a remote one.
func (d *Delivery) read(resources ...types.Resource) ([]byte, error) {
	var content bytes.Buffer
	for _, r := range resources {
		source := valueOf(r.Source)
		if local, ok := d.locals[source]; ok {
			source = string(local)
		} else if source == "" {
			continue
		}
		reader, err := openDataURL(source, valueOf(r.Compression))
		if err != nil {
			return nil, err
		}
		if _, err := content.ReadFrom(reader); err != nil {
			return nil, err
		}
	}
	return content.Bytes(), nil
}

func openDataURL(source, compression string) (io.Reader, error) {
	url, err := dataurl.DecodeString(source)
	if err != nil {
		return nil, errors.New("its source is not a data URL") // the parser's error would quote it
	}
	if compression == "gzip" {
		return gzip.NewReader(bytes.NewReader(url.Data))
	}
	return bytes.NewReader(url.Data), nil
}
