package main

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A hintWriter is standard error. Many hints leave FILE out, so beside another cluster's
// cluster.yaml they would be run on that cluster. There it adds the file that the command was given.
type hintWriter struct {
	replacer, jsonReplacer *strings.Replacer
}

// nameFile takes effect only if leaving FILE out would choose another file.
func (w *hintWriter) nameFile(root *cobra.Command, file string) {
	named, namedErr := os.Stat(file)
	if other, err := os.Stat(defaultFile); err == nil && namedErr == nil && !os.SameFile(named, other) {
		pairs := hintsWithFile(root, file)
		w.replacer = strings.NewReplacer(pairs...)
		for i, text := range pairs {
			quoted, _ := json.Marshal(text) // a string cannot fail
			pairs[i] = string(quoted[1 : len(quoted)-1])
		}
		w.jsonReplacer = strings.NewReplacer(pairs...)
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

// printJSON gives the hints in a document the file too.
func (w *hintWriter) printJSON(to io.Writer, value any) error {
	if w.jsonReplacer == nil {
		return printJSON(to, value)
	}
	var text strings.Builder
	if err := printJSON(&text, value); err != nil {
		return err
	}
	_, err := io.WriteString(to, w.jsonReplacer.Replace(text.String()))
	return err
}
