package main

import (
	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/agent"
)

func newAgentCmd() *cobra.Command {
	return &cobra.Command{
		Use:   "agent",
		Short: "Run on a member, for safe reboots, defragmentation, backups and metrics",
		Long: `The agent is this program on each member. apply installs it where the cluster file
needs it, and systemd starts it, so there is no need to run it yourself. It exits
with 75 to have its unit reboot the machine.`,
		Example: "  etcdgen agent",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			return agent.Run(ctx, releaseVersion(), cmd.ErrOrStderr())
		},
	}
}
