package butane

import (
	"fmt"
	"os"
	"path/filepath"

	baseutil "github.com/coreos/butane/base/util"
	base "github.com/coreos/butane/base/v0_5"
	"github.com/coreos/butane/config/common"
	vpath "github.com/coreos/vcontext/path"
	"github.com/coreos/vcontext/report"

	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// MaxSize is how many bytes of files a member's Butane may hold once they are unpacked.
// Ignition holds the whole config in memory, several times over, at the first boot.
const MaxSize = 128 << 20

// localFiles reads the files that a config names with "local".
type localFiles struct {
	dir     string
	guard   *leakguard.Guard
	config  *base.Config
	remarks report.Report
	// size and paths are those of the files seen so far.
	size  int64
	paths []string
	// named are the resources that name one.
	named []*base.Resource
	// treeOf maps each entry that came from storage.trees to its tree.
	treeOf map[listEntry]int
}

// load puts a reference in place of each local file, and returns their data URLs.
func (l *localFiles) load() locals {
	urls := locals{}
	for _, r := range l.named {
		content, err := baseutil.ReadLocalFile(*r.Local, l.dir)
		if err != nil {
			continue // Butane tries too, and reports it
		}
		mayCompress := r.Compression == nil || *r.Compression == ""
		url, compression := encode(Parts{content}, mayCompress)
		if mayCompress {
			r.Compression = &compression
		}
		r.Local, r.Source = nil, new(referenceTo(Parts{url}))
		urls[*r.Source] = url
	}
	return urls
}

// measureAll finds the local files, so that none is read unless all of them together are within the limit.
func (l *localFiles) measureAll(trees []treeOptions) {
	l.expandTrees(trees)
	resources(l.config, func(r *base.Resource, at vpath.ContextPath) {
		if l.measure(r.Local, at.Append("local")) && r.Source == nil && r.Inline == nil {
			l.named = append(l.named, r)
		}
	})
	// Butane reads the others itself, since they go into the config as text.
	for i, unit := range l.config.Systemd.Units {
		l.measure(unit.ContentsLocal, field("systemd", "units", i, "contents_local"))
		for j, dropin := range unit.Dropins {
			l.measure(dropin.ContentsLocal, field("systemd", "units", i, "dropins", j, "contents_local"))
		}
	}
	for i, user := range l.config.Passwd.Users {
		for j, name := range user.SSHAuthorizedKeysLocal {
			l.measure(&name, field("passwd", "users", i, "ssh_authorized_keys_local", j))
		}
	}
}

// measure adds a file to the size, and reports whether it is there. One that is not is left for Butane to report.
func (l *localFiles) measure(name *string, at vpath.ContextPath) bool {
	if name == nil {
		return false
	}
	path, err := l.locate(*name)
	if err != nil {
		return false
	}
	info, err := os.Stat(path)
	switch {
	case err != nil || info.IsDir():
		return false
	case !info.Mode().IsRegular():
		l.remarks.AddOnError(at, problem.New(*name+" is not a regular file", "save its content in a file, and name that"))
	case l.size <= MaxSize && l.size+info.Size() > MaxSize:
		l.remarks.AddOnError(at, problem.New(
			fmt.Sprintf("with %s the local files come to %d bytes, over the limit of %d MiB",
				*name, l.size+info.Size(), MaxSize>>20),
			SizeHint,
		))
	case l.size <= MaxSize:
		l.remarks.AddOnError(at, leak(*name, l.guard.File(path)))
	}
	l.size, l.paths = l.size+info.Size(), append(l.paths, path)
	return true
}

func (l *localFiles) locate(name string) (string, error) {
	if l.dir == "" {
		return "", common.ErrNoFilesDir
	}
	path := filepath.Join(l.dir, filepath.FromSlash(name))
	return path, baseutil.EnsurePathWithinFilesDir(path, l.dir)
}

// leak is an error if the guard has found a secret in the file or the directory of that name.
func leak(name, secret string) error {
	if secret == "" {
		return nil
	}
	return problem.New("`"+name+"` would put "+secret+" on the members and into their user-data", LeakHint)
}

// LeakHint is the remedy for a secret of etcdgen's in the user's Butane.
const LeakHint = "keep the members' files in a directory of their own, and give your services credentials of their own; " +
	"if a member has had this secret, replace the secret"
