package problem

import (
	"regexp"
	"slices"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command writes a command line for a hint: in backquotes, and so that it can be pasted into a shell.
func Command(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return "`" + strings.Join(words, " ") + "`"
}
