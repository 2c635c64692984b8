package main

import (
	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

func newRenderCmd(a *app) *cobra.Command {
	var out string
	var check bool
	cmd := &cobra.Command{
		Use:   "render FILE",
		Short: "Write every member's Butane and Ignition config, client certificates and DNS records",
		Long: `Render writes every member's Butane and Ignition config, the clients'
certificates and the DNS records. The first render also creates the cluster's CA,
in secrets/<name>.yaml: keep that file. Everything else can be rendered again,
with identical output.`,
		Example: "  etcdgen render cluster.yaml\n  etcdgen render cluster.yaml --check",
		Args:    takes("FILE"),
		RunE: a.onStore(func(cmd *cobra.Command, store secrets.Store) error {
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
			return a.print(cmd, report, result.Summary(report), !check || !report.Changed)
		}),
	}
	outFlag(cmd, &out)
	cmd.Flags().BoolVar(&check, "check", false, "show what would change without writing, and exit 3 if there are changes")
	a.jsonFlag(cmd, "a summary")
	a.secretsFlags(cmd)
	return cmd
}
