package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A node is a file, a link or a directory.
type node struct {
	kind member.EntryKind
	text string
	member.Attributes
}

// A disk is a member's files in memory, with the undo state that its scripts keep.
type disk struct {
	nodes map[string]node
	// saved has what each pending path was.
	saved   map[string]node
	pending []string
}

const shipped = "/etc/shipped.conf"

func stockDisk() *disk {
	d := &disk{nodes: map[string]node{}, saved: map[string]node{}}
	for _, path := range []string{shipped, member.FCOSShipped + "/shipped.conf"} {
		d.write(path, node{member.File, "stock\nalice\n", member.Attributes{Mode: "640", User: "0", Group: "4"}})
	}
	for _, path := range []string{member.EtcdEnv, member.UnitDir + "stock.service", "/var/site/stock", "/var/tmp/x", "/var/tmp/deep/y"} {
		d.write(path, node{member.File, "stock", defaults(member.File)})
	}
	return d
}

func (d *disk) write(path string, n node) {
	for _, dir := range parentsOf(path) {
		if d.nodes[dir].kind == member.Absent {
			d.nodes[dir] = node{kind: member.Directory, Attributes: defaults(member.Directory)}
		}
	}
	d.nodes[path] = n
}

// installed is what Ignition makes of the entries.
func installed(entries []member.Entry) *disk {
	d := stockDisk()
	for _, e := range entries {
		n := node{e.Kind, e.Text(), defaults(e.Kind)}
		if was, exists := d.nodes[e.Path]; exists && !e.Overwrite {
			n = node{was.kind, was.text + e.Text(), was.Attributes}
		} else if e.Kind == member.Addition {
			n.kind = member.File
		}
		n.Attributes = e.Or(n.Attributes)
		d.write(e.Path, n)
	}
	return d
}

// real follows the links among a path's directories.
func (d *disk) real(file string) string {
	for _, dir := range slices.Backward(parentsOf(file)) {
		if n := d.nodes[dir]; n.kind == member.Link && path.IsAbs(n.text) {
			return d.real(n.text + strings.TrimPrefix(file, dir))
		} else if n.kind == member.Link {
			return d.real(path.Join(path.Dir(dir), n.text, strings.TrimPrefix(file, dir)))
		}
	}
	return file
}

func (d *disk) committed(path string) node {
	if n, isPending := d.saved[path]; isPending {
		return n
	}
	return d.nodes[d.real(path)]
}

// inspect gives only what it is asked for, as a login does.
func (d *disk) inspect(t *testing.T, want []Wanted) Machine {
	m := Machine{Pending: slices.Clone(d.pending), Shipped: member.FCOSShipped, Found: map[string]member.Found{}, Now: map[string]member.Found{}}
	if text := d.committed(member.WrittenFile).text; text != "" {
		var err error
		m.Record, err = member.ParseWritten(member.WrittenFile, text)
		must.Succeed(t, err)
	}
	found := func(path string, n node) member.Found {
		f := member.Found{Kind: n.kind, Real: d.real(path), Size: len(n.text), Attributes: n.Attributes}
		if n.kind == member.File || n.kind == member.Link {
			f.SHA256 = member.Hash(n.text)
		}
		return f
	}
	describe, read := m.Paths(want)
	for _, path := range describe {
		f := found(path, d.committed(path))
		if slices.Contains(read, path) && f.Kind == member.File {
			f.Text = d.committed(path).text
		}
		m.Found[path] = f
	}
	for _, path := range d.pending {
		m.Now[path] = found(path, d.nodes[d.real(path)])
	}
	return m
}

func (d *disk) holdsAnything(dir string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(d.nodes)), func(path string) bool { return strings.HasPrefix(path, dir+"/") })
}

// change makes the first few changes, and fails where the scripts would.
func (d *disk) change(changes []member.Change, count int) error {
	staged := map[int]node{}
	for i, c := range changes[:count] {
		// The changes up to the next that comes first are staged together.
		for j := i; (i == 0 || changes[i-1].First) && j < len(changes) && (j == i || !changes[j-1].First); j++ {
			if staged[j] = (node{changes[j].Kind, changes[j].Text(), changes[j].Attributes}); changes[j].Action == member.Copy {
				staged[j] = d.nodes[d.real(changes[j].From)]
			}
		}
		at := d.real(c.Path)
		was, next := d.nodes[at], staged[i]
		if _, isPending := d.saved[c.Path]; !isPending {
			d.saved[c.Path], d.pending = was, append(d.pending, c.Path)
		}
		isFull := was.kind == member.Directory && d.holdsAnything(at)
		switch c.Action {
		case member.Edit:
			next = node{cmp.Or(was.kind, member.File), was.text[:c.Offset] + c.Text() + was.text[c.Offset+c.Length:], c.Attributes}
		case member.Remove:
			next = node{}
		case member.Revert:
			if slices.ContainsFunc(parentsOf(c.Path), func(dir string) bool { return d.nodes[dir].kind == member.Link && slices.Contains(d.pending, dir) }) {
				continue
			}
			if next = d.saved[c.Path]; isFull && next.kind != member.Absent && next.kind != member.Directory {
				return fmt.Errorf("cannot revert %s, which is not empty; pending are %q, of\n%s", c.Path, d.pending, d)
			}
		case member.Put, member.Copy:
			parent := d.nodes[path.Dir(at)].kind
			if next.kind == member.Absent || parent == member.File || was.kind != member.Absent && (was.kind == member.Directory) != (next.kind == member.Directory) {
				return fmt.Errorf("cannot put a %q at %s, which is a %q in a %q", next.kind, c.Path, was.kind, parent)
			}
		}
		if next.kind != member.Absent {
			d.write(at, next)
		} else if !isFull {
			delete(d.nodes, at)
		}
	}
	return nil
}

func (d *disk) commit() { d.saved, d.pending = map[string]node{}, nil }

// String leaves out etcdgen's own records.
func (d *disk) String() string {
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(d.nodes)) {
		if path != member.WrittenFile && !strings.HasPrefix(path, member.OriginalsDir) {
			fmt.Fprintf(&text, "%s %q\n", path, d.nodes[path])
		}
	}
	return text.String()
}
