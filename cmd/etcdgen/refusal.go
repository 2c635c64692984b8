package main

import (
	"io"
	"slices"

	"github.com/spf13/cobra"
)

// wantsJSON also looks at the command line itself, since parsing stops at the first wrong flag.
func wantsJSON(cmd *cobra.Command, argv []string) bool {
	flag := cmd.Flags().Lookup("json")
	if flag == nil || flag.Changed {
		return flag != nil && flag.Value.String() == "true"
	}
	if at := slices.Index(argv, "--"); at >= 0 {
		argv = argv[:at]
	}
	return slices.Contains(argv, "--json") || slices.Contains(argv, "--json=true")
}

// A watchedOutput tells whether a command has printed its result.
type watchedOutput struct {
	io.Writer
	used bool
}

func (w *watchedOutput) Write(p []byte) (int, error) {
	w.used = w.used || len(p) > 0
	return w.Writer.Write(p)
}
