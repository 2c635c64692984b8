package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/diff"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func newDiffCmd(a *app) *cobra.Command {
	options := diff.Options{Version: releaseVersion()}
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what an edit of the cluster file does, without secrets or a network",
		Long: `Diff compares two versions of a cluster file. It shows the settings and the members'
files that change, and which members will restart or need a reinstall. It exits 3
if anything changes, and 1 if apply would refuse the edit.

Paths in each file are relative to that file, so give OLD a checkout of its own.`,
		Example: "  git worktree add ../base origin/main\n  etcdgen diff ../base/cluster.yaml cluster.yaml",
		Args:    takes("OLD", "NEW"),
		RunE: func(cmd *cobra.Command, args []string) error {
			before, beforeErr := spec.Load(args[0])
			after, afterErr := spec.Load(args[1])
			if err := errors.Join(beforeErr, afterErr); err != nil {
				return err
			}
			printWarnings(cmd.ErrOrStderr(), after.Warnings)
			options.Now = a.now()
			diff, err := diff.Compare(before, after, options)
			if err != nil {
				return err
			}
			return a.print(cmd, diff, diff.String(), !diff.Changed)
		},
	}
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&options.ShowContents, "show-contents", false, "print the files of your Butane, which may hold secrets")
	return cmd
}
