package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// maxCommandLine is what Linux takes on amd64 and arm64. The rest is cut off without a word.
const maxCommandLine = 2047

// withKernelArguments adds the cluster's arguments, and then those of the user's Butane, to a network boot's own.
func (r *Renderer) withKernelArguments(own []string, users []butane.KernelArgument) ([]string, error) {
	line := slices.Concat(own, r.cluster.KernelArguments)
	var problems problem.List
	for _, argument := range users {
		present, words := slices.Contains(line, argument.Text), strings.Fields(argument.Text)
		switch {
		case present == argument.Wanted:
		case present, slices.ContainsFunc(words, spec.IsBootArgument):
			problems.Add(argument.Problem("a live boot depends on etcdgen's own value of this kernel argument",
				"delete it"))
		case slices.ContainsFunc(words, isSpecialToIPXE):
			problems.Add(argument.Problem("iPXE would not pass this kernel argument on to a live boot as it is",
				"use printable ASCII without ${, a leading # or a final backslash, and no bare ;, && or ||"))
		default:
			line = append(line, words...)
		}
	}
	if length := len(strings.Join(line, " ")); length > maxCommandLine {
		problems.Add(r.cluster.Problem("pxe",
			fmt.Sprintf("the kernel's command line would be %d bytes, over its limit of %d", length, maxCommandLine),
			"use fewer kernel arguments, or a shorter pxe.url"))
	}
	return line, problems.Err()
}

// isSpecialToIPXE reports whether a word of a script is more than text. iPXE has no way to quote one.
func isSpecialToIPXE(word string) bool {
	return slices.Contains([]string{";", "&&", "||"}, word) || strings.Contains(word, "${") ||
		strings.HasPrefix(word, "#") || strings.HasSuffix(word, `\`) ||
		strings.ContainsFunc(word, func(r rune) bool { return r < ' ' || r > '~' })
}
