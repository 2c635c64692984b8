package main

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// wantsJSON reads the command line itself, since parsing stops at the first wrong flag.
func wantsJSON(cmd *cobra.Command, argv []string) (wants bool) {
	if at := slices.Index(argv, "--"); at >= 0 {
		argv = argv[:at]
	}
	for _, arg := range argv {
		if name, value, hasValue := strings.Cut(arg, "="); name == "--json" {
			on, _ := strconv.ParseBool(value) // a wrong value asks for nothing
			wants = on || !hasValue
		}
	}
	return wants && cmd.Flags().Lookup("json") != nil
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
