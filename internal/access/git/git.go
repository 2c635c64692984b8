// Package git asks the system's git about the commit that a cluster's files are from.
package git

import (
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

// Commit is HEAD, if every file is tracked and as it is there.
func (f Files) Commit() string {
	for paths := range slices.Chunk(slices.Clone(f.All), 200) {
		for i, path := range paths {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return ""
			}
			paths[i], _ = filepath.Abs(filepath.Join(dir, filepath.Base(path))) // git then fails on it
		}
		if _, tracked := f.run(append([]string{"ls-files", "--error-unmatch", "--"}, paths...)...); !tracked {
			return ""
		}
		if changes, ok := f.run(append([]string{"status", "--porcelain", "--"}, paths...)...); !ok || changes != "" {
			return ""
		}
	}
	if commit, ok := f.run("rev-parse", "--verify", "HEAD"); ok {
		return commit
	}
	return ""
}

var commitName = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// Contains reports whether HEAD is that commit or descends from it. HEAD says
// nothing of a copy of the cluster file that git does not track.
func (f Files) Contains(commit string) bool {
	if !commitName.MatchString(commit) {
		return false
	}
	if _, tracked := f.run("ls-files", "--error-unmatch", "--", filepath.Base(f.Main)); !tracked {
		return false
	}
	_, contains := f.run("merge-base", "--is-ancestor", commit, "HEAD")
	return contains
}
