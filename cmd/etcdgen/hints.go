package main

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A hintWriter is standard error. Many hints leave FILE out, so beside another cluster's
// cluster.yaml they would be run on that cluster. There it adds the file that the command was given.
type hintWriter struct {
	replacer *strings.Replacer
}

// nameFile takes effect only if leaving FILE out would choose another file.
func (w *hintWriter) nameFile(root *cobra.Command, file string) {
	named, namedErr := os.Stat(file)
	if other, err := os.Stat(defaultFile); err == nil && namedErr == nil && !os.SameFile(named, other) {
		w.replacer = strings.NewReplacer(hintsWithFile(root, file)...)
	}
}

// hintsWithFile pairs the start of each command line that lacks FILE with one that has it.
func hintsWithFile(cmd *cobra.Command, file string) (pairs []string) {
	for _, sub := range cmd.Commands() {
		pairs = append(pairs, hintsWithFile(sub, file)...)
	}
	if cmd.Annotations[fileIsOptional] == "" {
		return pairs
	}
	without := "`" + cmd.CommandPath()
	with := strings.TrimSuffix(problem.Command(append(strings.Fields(cmd.CommandPath()), file)), "`")
	return append(pairs, without+" --help", without+" --help", without+"`", with+"`", without+" --", with+" --")
}

func (w *hintWriter) complete(text string) string {
	if w.replacer == nil {
		return text
	}
	return w.replacer.Replace(text)
}

func (w *hintWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(os.Stderr, w.complete(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// refusal is [problem.RefusalOf] with the same hints as standard error.
func (w *hintWriter) refusal(err error) problem.Refusal {
	refusal := problem.RefusalOf(err)
	refusal.Error = w.complete(refusal.Error)
	for i := range refusal.Problems {
		p := &refusal.Problems[i]
		p.Message, p.Hint = w.complete(p.Message), w.complete(p.Hint)
	}
	return refusal
}
