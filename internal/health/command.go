package health

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// command is an etcdgen command line for this cluster. The name may be two words, as in "member reset".
func (r *Report) command(name string, args ...string) []string {
	return slices.Concat([]string{"etcdgen"}, strings.Fields(name), []string{cmp.Or(r.file, "FILE")}, args)
}

// Hint is an etcdgen command line for this cluster, as a hint shows it.
func (r *Report) Hint(name string, args ...string) string { return quote(r.command(name, args...)) }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote writes a command so that it can be pasted into a shell, and puts it in backquotes.
func quote(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return "`" + strings.Join(words, " ") + "`"
}
