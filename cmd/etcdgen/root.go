package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/agent"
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
	addGroup(root, "Provisioning Commands:", newTryCmd(a), newServeCmd(a), newTerraformCmd(a))
	addGroup(root, "Cluster Management Commands:",
		newStatusCmd(a), newDoctorCmd(a), newApplyCmd(a), newHistoryCmd(a), newMemberCmd(a), newCertsCmd(a), newDefragCmd(a),
		newAlarmCmd(a), newMaintenanceCmd(a))
	addGroup(root, "Troubleshooting Commands:", newLogsCmd(), newSSHCmd(), newEtcdctlCmd(a), newUsageCmd(a))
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

// newGroupCmd makes a command that only has subcommands.
func newGroupCmd(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Example: example}
	group.AddCommand(commands...)
	return group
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

// version is set by the linker in a release build.
var version string

func releaseVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCmd() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print etcdgen's version",
		Example: "  etcdgen version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "etcdgen version", releaseVersion())
			return err
		},
	}
}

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
