//go:build manpages

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// packagingCommands is built only for a release's man pages, which keeps the
// Markdown libraries out of the program that users get.
func packagingCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use:    "manpages DIR",
		Hidden: true,
		Args:   takes("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.Root().DisableAutoGenTag = true
			return doc.GenManTree(cmd.Root(),
				&doc.GenManHeader{Section: "1", Source: "etcdgen " + releaseVersion()}, args[0])
		},
	}}
}
