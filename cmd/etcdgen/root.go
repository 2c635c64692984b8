package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCmd(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "etcdgen",
		Short: "Provision and operate etcd clusters on Fedora CoreOS and Flatcar",
		Long: `etcdgen renders each etcd member's Butane and Ignition config from one
cluster.yaml, and operates the running cluster.

Exit codes: 0 success, 1 invalid input or failure, 2 usage error, 3 check failed.`,
		Example:       "  etcdgen init --platform vultr --domain etcd.example.internal\n  etcdgen render cluster.yaml",
		Version:       releaseVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Configuration Commands:", newInitCmd(), newValidateCmd(a), newRenderCmd(a), newDiffCmd(a),
		newSchemaCmd())
	addGroup(root, "Provisioning Commands:", newServeCmd(a), newTerraformCmd(a))
	addGroup(root, "Cluster Management Commands:",
		newStatusCmd(a), newDoctorCmd(a), newApplyCmd(a), newHistoryCmd(a), newMemberCmd(a), newCertsCmd(a), newDefragCmd(a),
		newAlarmCmd(a), newMaintenanceCmd(a))
	addGroup(root, "Disaster Recovery Commands:", newBackupCmd(a), newRestoreCmd(a), newRewindCmd(a))
	root.AddCommand(newAgentCmd(), newVersionCmd())
	root.AddCommand(packagingCommands()...)
	describeBuiltins(root)
	rejectUnknownSubcommands(root)
	return root
}

// addGroup adds commands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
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

// rejectUnknownSubcommands stops cobra from answering `etcdgen certs renwe` with help and success.
func rejectUnknownSubcommands(root *cobra.Command) {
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
			return usageError{fmt.Errorf("%s needs one of these subcommands: %s", cmd.CommandPath(),
				strings.Join(names, ", "))}
		}
	}
}
