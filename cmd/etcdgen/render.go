package main

import (
	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/project"
)

func newRenderCmd(a *app) *cobra.Command {
	var out string
	var check, asJSON bool
	cmd := &cobra.Command{
		Use:   "render FILE",
		Short: "Write every member's Butane and Ignition config, client certificates and DNS records",
		Long: `Render writes every member's Butane and Ignition config, the clients'
certificates and the DNS records. The first render also creates the cluster's CA,
in secrets/<name>.yaml: keep that file. Everything else can be rendered again,
with identical output.`,
		Example: "  etcdgen render cluster.yaml\n  etcdgen render cluster.yaml --check",
		Args:    takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := a.store(args[0])
			if err != nil {
				return err
			}
			do := project.Render
			if check {
				do = project.Check
			}
			result, err := do(store, out, a.now())
			if err != nil {
				return err
			}
			printWarnings(cmd.ErrOrStderr(), result.Warnings)
			report := result.Report(store.Path(), check)
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				_, err = cmd.OutOrStdout().Write([]byte(result.Summary(report)))
			}
			if err == nil && check && report.Changed {
				return errCheckFailed
			}
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the output `DIR` (default: out/<name> beside the cluster file)")
	cmd.Flags().BoolVar(&check, "check", false, "show what would change without writing, and exit 3 if there are changes")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON instead of a summary")
	a.secretsFlags(cmd)
	return cmd
}
