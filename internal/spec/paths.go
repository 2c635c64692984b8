package spec

import (
	"os"
	"path/filepath"
	"slices"
)

// Aliases is File and then, if that is a symbolic link, each path on the way to the real file.
func (c *Cluster) Aliases() []string {
	const maxLinks = 40 // as in Linux, which also ends a loop
	paths := []string{c.File}
	for range maxLinks {
		link := paths[len(paths)-1]
		target, err := os.Readlink(link)
		if err != nil {
			break
		}
		// Not filepath.Join: it would cancel ".." against a directory that is itself a link.
		if dir, _ := filepath.Split(link); !filepath.IsAbs(target) {
			target = dir + target
		}
		dir, name := filepath.Split(target)
		if dir, err = filepath.EvalSymlinks(dir + "."); err != nil {
			break
		}
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// Input is [Cluster.Path] for a file that is only read. If the cluster file is a
// link and has no such file beside it, the one beside its target is meant. An unset path stays empty.
func (c *Cluster) Input(path string) string {
	if path == "" {
		return ""
	}
	var candidates []string
	for _, file := range c.Aliases() {
		candidates = append(candidates, (&Cluster{File: file}).Path(path))
	}
	return candidates[max(slices.IndexFunc(candidates, func(candidate string) bool {
		_, err := os.Lstat(candidate)
		return err == nil
	}), 0)]
}

// Path resolves a path that the file gives, which is relative to the file.
func (c *Cluster) Path(path string) string {
	path = filepath.FromSlash(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.File), path)
}
