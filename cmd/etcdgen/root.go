package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCmd(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "etcdgen",
		Short: "Boot configs and day-2 care for etcd on Fedora CoreOS and Flatcar",
		Long: `etcdgen renders each etcd member's Butane and Ignition config from one
cluster.yaml, and looks after the cluster from then on.

Exit codes: 0 done, 1 bad input or failure, 2 wrong usage, 3 the answer is no.`,
		Example:       "  etcdgen init --platform vultr --domain etcd.example.internal\n  etcdgen render cluster.yaml",
		Version:       releaseVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newInitCmd(), newValidateCmd(a), newRenderCmd(a), newSchemaCmd(), newVersionCmd(),
		newServeCmd(a), newTerraformCmd(a),
		newStatusCmd(a), newApplyCmd(a), newMemberCmd(a), newDefragCmd(a), newAlarmCmd(a),
		newBackupCmd(a), newRestoreCmd(a),
		newCertsCmd(a),
	)
	root.AddCommand(packagingCommands()...)
	describeBuiltins(root)
	refuseUnknownSubcommands(root)
	return root
}

// describeBuiltins gives cobra's own commands an example, as all others have.
func describeBuiltins(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  etcdgen help render"
		case "completion":
			cmd.Example = "  source <(etcdgen completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = fmt.Sprintf("  etcdgen completion %[1]s > etcdgen.%[1]s", shell.Name())
			}
		}
	}
}

// refuseUnknownSubcommands stops cobra from answering `etcdgen certs renwe` with help and success.
func refuseUnknownSubcommands(root *cobra.Command) {
	for _, group := range root.Commands() {
		if !group.HasSubCommands() || group.Runnable() {
			continue
		}
		group.Args = cobra.NoArgs
		group.RunE = func(cmd *cobra.Command, _ []string) error {
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return usageError{fmt.Errorf("%s needs one of: %s", cmd.CommandPath(), strings.Join(names, ", "))}
		}
	}
}
