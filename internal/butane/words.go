package butane

import (
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
)

// Names reports whether the entry's [Words] have this one, or a path below it. A link also names all that is below its target.
func Names(e member.Entry, word string) bool {
	return slices.ContainsFunc(Words(e), func(own string) bool {
		return within(own, word) || e.Kind == member.Link && within(word, own)
	})
}

// Words are the paths and names in a unit, a drop-in, a quadlet or etcd's settings, and each of its lines.
// A link has its target, and other entries have none. What may be a relative path is there as an absolute one too.
func Words(e member.Entry) []string {
	var bases []string
	switch {
	case e.Kind == member.Link:
		return []string{Target(e)}
	case e.Kind != member.File && e.Kind != member.Addition:
		return nil
	case e.Path == member.EtcdEnv:
		bases = []string{member.DataDir} // the working directory of etcd's image
	case strings.HasPrefix(e.Path, member.QuadletDir):
		bases = []string{path.Dir(e.Path)}
	case !strings.HasPrefix(e.Path, member.UnitDir):
		return nil
	}
	var lines, words []string
	for line := range strings.Lines(e.Text()) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		first := len(words)
		for _, word := range strings.FieldsFunc(strings.TrimSuffix(line, `\`), isSeparator) {
			words = append(words, strings.TrimLeft(word, "-+!@")) // systemd's prefixes
		}
		if lines = append(lines, line); len(words) == first+2 && words[first] == "WorkingDirectory" {
			bases = append(bases, words[first+1])
		}
	}
	all := slices.Concat(lines, words)
	for _, base := range bases {
		for _, word := range words {
			if !path.IsAbs(word) {
				all = append(all, path.Join(base, word))
			}
		}
	}
	return all
}

// isSeparator knows the shell's too, since a unit's command is often a line for one.
func isSeparator(r rune) bool { return strings.ContainsRune(" \t=:;,'\"`()<>|&", r) }

// Target is the absolute path that a link leads to.
func Target(link member.Entry) string {
	if target := link.Text(); !path.IsAbs(target) {
		return path.Join(path.Dir(link.Path), target)
	}
	return link.Text()
}
