package butane

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	base "github.com/coreos/butane/base/v0_5"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/vcontext/report"
)

// treeOptions are the fields that a tree has from fcos 1.7.0 on. They need nothing new of Ignition.
type treeOptions struct {
	User     base.NodeUser  `yaml:"user"`
	Group    base.NodeGroup `yaml:"group"`
	FileMode *int           `yaml:"file_mode"`
	DirMode  *int           `yaml:"dir_mode"`
}

// A listEntry is a place in one of the lists under storage.
type listEntry struct {
	list  string
	index int
}

// expandTrees lists the files and links of each tree, as if the user had named them one by one.
func (l *localFiles) expandTrees(options []treeOptions) {
	storage := &l.config.Storage
	if len(storage.Trees) == 0 {
		return
	}
	e := treeExpander{localFiles: l, entries: map[string]listEntry{}}
	for i, f := range storage.Files {
		e.entries[f.Path] = listEntry{"files", i}
	}
	for i, link := range storage.Links {
		e.entries[link.Path] = listEntry{"links", i}
	}
	for i, d := range storage.Directories {
		e.entries[d.Path] = listEntry{"directories", i}
	}
	l.treeOf = map[listEntry]int{}
	for i, tree := range storage.Trees {
		e.tree, e.options = i, options[i]
		l.remarks.AddOnError(field("storage", "trees", i), e.expand(tree))
	}
	storage.Trees = nil
}

// blameTrees moves each remark about an entry that the user did not write to the tree that it came from.
func (l *localFiles) blameTrees(remarks report.Report) report.Report {
	for i, remark := range remarks.Entries {
		if steps := remark.Context.Path; len(steps) > 2 && steps[0] == "storage" {
			list, _ := steps[1].(string)
			index, _ := steps[2].(int)
			if tree, ok := l.treeOf[listEntry{list, index}]; ok {
				remarks.Entries[i].Context = field("storage", "trees", tree)
			}
		}
	}
	return remarks
}

type treeExpander struct {
	*localFiles
	// entries are by their path on the machine.
	entries map[string]listEntry
	tree    int
	options treeOptions
}

func (e *treeExpander) expand(tree base.Tree) error {
	if tree.Local == "" {
		return common.ErrTreeNoLocal
	}
	root, err := e.locate(tree.Local)
	if err != nil {
		return err
	}
	if info, err := os.Stat(root); err != nil {
		return err
	} else if !info.IsDir() {
		return common.ErrTreeNotDirectory
	}
	if err := leak(tree.Local, e.guard.Directory(root)); err != nil {
		return err
	}
	// Only its directory tells of a link, or of a file that was deleted.
	e.paths = append(e.paths, root)
	top := cmp.Or(valueOf(tree.Path), "/")
	return filepath.Walk(root, func(source string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		below, err := filepath.Rel(root, source)
		if err != nil {
			return err
		}
		target := path.Join(top, filepath.ToSlash(below))
		switch info.Mode().Type() {
		case 0:
			return e.addFile(target, path.Join(tree.Local, filepath.ToSlash(below)), info.Mode())
		case fs.ModeSymlink:
			return e.addLink(target, source)
		case fs.ModeDir:
			return e.addDirectory(target)
		}
		return common.ErrFileType
	})
}

// entry finds the user's own entry for a path, which a tree only completes, or adds fresh to the list.
func entry[T any](e *treeExpander, name string, list *[]T, target string, fresh T) (*T, error) {
	at, ok := e.entries[target]
	if !ok {
		at = listEntry{name, len(*list)}
		e.entries[target], e.treeOf[at], *list = at, e.tree, append(*list, fresh)
	}
	if at.list != name {
		return nil, common.ErrNodeExists
	}
	return &(*list)[at.index], nil
}

func (e *treeExpander) addFile(target, local string, mode fs.FileMode) error {
	file, err := entry(e, "files", &e.config.Storage.Files, target,
		base.File{Path: target, User: e.options.User, Group: e.options.Group})
	if err != nil {
		return err
	}
	if c := file.Contents; valueOf(c.Source) != "" || c.Inline != nil || c.Local != nil {
		return common.ErrNodeExists
	}
	usual := defaultMode
	if mode&0o111 != 0 {
		usual = 0o755
	}
	file.Contents.Source, file.Contents.Local = nil, &local
	file.Mode = cmp.Or(file.Mode, e.options.FileMode, &usual)
	return nil
}

func (e *treeExpander) addLink(target, source string) error {
	link, err := entry(e, "links", &e.config.Storage.Links, target,
		base.Link{Path: target, User: e.options.User, Group: e.options.Group})
	if err != nil {
		return err
	}
	if valueOf(link.Target) != "" {
		return common.ErrNodeExists
	}
	leadsTo, err := os.Readlink(source)
	link.Target = new(filepath.ToSlash(leadsTo))
	return err
}

// addDirectory lists a directory only if it is to differ from those that Ignition makes by itself.
func (e *treeExpander) addDirectory(target string) error {
	o := e.options
	if o == (treeOptions{FileMode: o.FileMode}) {
		return nil
	}
	_, err := entry(e, "directories", &e.config.Storage.Directories, target,
		base.Directory{Path: target, User: o.User, Group: o.Group, Mode: cmp.Or(o.DirMode, new(0o755))})
	return err
}

// valueOf is the zero value for a field that is left out.
func valueOf[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}
