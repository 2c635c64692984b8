package spec

import (
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// Load reads the cluster file at path.
func Load(path string) (*Cluster, error) { return Loader{}.Load(path) }

// Load reads the cluster file at path.
func (l Loader) Load(path string) (*Cluster, error) {
	data, err := yamltext.ReadFile(path)
	if err != nil {
		return nil, problem.InFile(path, problem.Cause(err), "name your cluster file, or write one with `etcdgen init`")
	}
	// What is beside link/../FILE is beside the link's target.
	if dir, name := filepath.Split(path); leakguard.Resolve(dir) != leakguard.Resolve(filepath.Dir(path)) {
		path = filepath.Join(leakguard.Resolve(dir), name)
	}
	return l.Parse(path, data)
}

// Parse reads data as if it were the file at path, and the Butane files that it
// names. The error holds every problem found.
func Parse(path string, data []byte) (*Cluster, error) { return Loader{}.Parse(path, data) }

// Parse is [Parse] with the loader's knowledge of the secrets.
func (l Loader) Parse(path string, data []byte) (*Cluster, error) {
	source := yamltext.Source(data)
	root, err := yamltext.Document(path, data)
	if err != nil {
		return nil, source.Attach(err)
	}
	c, err := l.read(path, source, root, etcdconfig.DefaultVersion)
	if err != nil && l.DeliversNothing {
		l.skipsButane = true
		return l.read(path, source, root, etcdconfig.DefaultVersion)
	}
	return c, err
}

// AtVersion is the cluster as it would be if v were the default of etcd.version:
// its options are checked against v, and its image is that of v.
func (c *Cluster) AtVersion(v etcdconfig.Version) (*Cluster, error) {
	at, err := Loader{}.read(c.File, c.source, c.root, v)
	if err != nil {
		return nil, err
	}
	return at.WithAddresses(c.FoundAddresses()), nil
}

func (l Loader) read(path string, source problem.Source, root *yaml.Node, defaultVersion etcdconfig.Version) (*Cluster, error) {
	r := &reader{
		Cluster:       &Cluster{File: path, source: source, root: root, positions: map[string]problem.Pos{}},
		invalidFields: map[string]bool{},
		prefixLengths: map[string]string{},
		loader:        l,
	}
	r.LacksButane = l.skipsButane
	r.guard = sync.OnceValue(func() *leakguard.Guard { return l.Guard(r.Cluster) })
	r.positions[""] = r.pos(root)
	r.decode(root, reflect.ValueOf(r.Cluster).Elem(), "", "")
	if !r.Has("etcd.version") {
		r.Etcd.Version = defaultVersion
	}
	if !r.stopped {
		r.check()
	}
	if err := r.problems.Err(); err != nil {
		return nil, err
	}
	return r.Cluster, nil
}

// A reader fills in a Cluster and collects its problems.
type reader struct {
	*Cluster
	loader   Loader
	problems problem.List
	// guard is made when the first Butane file is read.
	guard func() *leakguard.Guard
	// invalidFields holds the fields that have a problem, so that none gets a second
	// one that only follows from the first.
	invalidFields map[string]bool
	// visited counts nodes, each as often as aliases repeat it.
	visited int
	// prefixLengths holds what followed a slash in an address field.
	prefixLengths map[string]string
	// hasBadButane is true if a Butane file is left out for its problems.
	hasBadButane bool
	stopped      bool
}

// maxProblems is more than anyone reads; a file with so many is the wrong file.
const maxProblems = 200

func (r *reader) add(p problem.Problem) {
	if r.stopped || r.loader.Discovering && r.awaitsDiscovery(p.Field) {
		return
	}
	r.invalidFields[p.Field] = true
	if len(r.problems) == maxProblems {
		p.Msg, p.Hint, r.stopped = "too many problems; reading stopped here", "fix the other errors first", true
	}
	r.problems.Add(p)
}

// awaitsDiscovery reports whether field is one that `serve --discover` has yet to find.
func (r *reader) awaitsDiscovery(field string) bool {
	if field == "members" {
		return len(r.Members) == 0
	}
	owner := parent(field)
	// The MAC also tells which interface gets a static address.
	found := []string{".mac", ".interface", ".installDisk", ".dataDisk"}
	// The config of a member that boots already may need every address.
	if !slices.ContainsFunc(r.Members, func(m Member) bool { return m.MAC != "" }) {
		found = append(found, ".ip")
	}
	return parent(owner) == "members" && !r.Has(field) && !r.Has(child(owner, "mac")) &&
		slices.Contains(found, field[len(owner):])
}

// Fail reports a problem with a field that has none yet.
func (r *reader) Fail(field, msg, hint string) {
	if r.IsValid(field) {
		r.add(r.Problem(field, msg, hint))
	}
}

// IsValid reports whether the fields, and all that enclose them, were read without a problem.
func (r *reader) IsValid(fields ...string) bool {
	for _, field := range fields {
		for ; field != ""; field = parent(field) {
			if r.invalidFields[field] {
				return false
			}
		}
	}
	return !r.invalidFields[""]
}

func (r *reader) Warn(field, msg, hint string) {
	r.Warnings.Add(r.Problem(field, msg, hint))
}

// HasStopped is true once the file has too many problems, or too many aliases, to read on.
func (r *reader) HasStopped() bool { return r.stopped }
