// Package git asks the system's git about the commit that a cluster's files are from.
package git

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Files are those of one checkout. Without git, or outside a repository, they are from no commit.
type Files struct {
	// Main is the cluster file, and All are it and the files that it names.
	Main string
	All  []string
}

func (f Files) run(args ...string) (output string, ok bool) {
	cmd := exec.Command("git", append([]string{"--no-optional-locks", "--literal-pathspecs"}, args...)...)
	cmd.Dir = filepath.Dir(f.Main)
	text, err := cmd.Output()
	return strings.TrimSpace(string(text)), err == nil
}

// resolved has each file as git knows it, and the file behind each link, which may change while the link does not.
func (f Files) resolved() (paths []string, err error) {
	for _, path := range f.All {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		dir, dirErr := filepath.EvalSymlinks(filepath.Dir(path))
		target, err := filepath.EvalSymlinks(path)
		if err := errors.Join(dirErr, err); err != nil {
			return nil, err
		}
		paths = append(paths, filepath.Join(dir, filepath.Base(path)), target)
	}
	return slices.Compact(paths), nil
}

// overlooked matches the tag of a file whose changes `git status` was told not to show.
var overlooked = regexp.MustCompile(`(?m)^[^H]`)

// A Checkout is what git said of the files when they were read. HEAD may move while a command waits for its machines.
type Checkout struct {
	files        Files
	head, commit string
}

// Checkout asks git now.
func (f Files) Checkout() Checkout {
	head, ok := f.run("rev-parse", "--verify", "HEAD")
	if !ok {
		return Checkout{}
	}
	c := Checkout{files: f, head: head}
	if f.areUnmodified() {
		c.commit = head
	}
	return c
}

// Commit is HEAD, if every file was tracked and as it is there.
func (c Checkout) Commit() string { return c.commit }

func (f Files) areUnmodified() bool {
	all, err := f.resolved()
	if err != nil {
		return false
	}
	for paths := range slices.Chunk(all, 200) {
		tags, tracked := f.run(append([]string{"ls-files", "-v", "--error-unmatch", "--"}, paths...)...)
		if !tracked || overlooked.MatchString(tags) {
			return false
		}
		if changes, ok := f.run(append([]string{"status", "--porcelain", "--"}, paths...)...); !ok || changes != "" {
			return false
		}
	}
	return true
}

var commitName = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// Contains reports whether HEAD is that commit or descends from it. HEAD says
// nothing of a copy of the cluster file that git does not track.
func (c Checkout) Contains(commit string) bool {
	f := c.files
	if c.head == "" || !commitName.MatchString(commit) {
		return false
	}
	if _, tracked := f.run("ls-files", "--error-unmatch", "--", filepath.Base(f.Main)); !tracked {
		return false
	}
	_, contains := f.run("merge-base", "--is-ancestor", commit, c.head)
	return contains
}
