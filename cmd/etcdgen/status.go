package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

const statusTimeout = 15 * time.Second

func newStatusCmd(a *app) *cobra.Command {
	var options fleet.Options
	cmd := &cobra.Command{
		Use:   "status FILE",
		Short: "Show each member's health, and how many more may fail",
		Long: `Status compares the live cluster with the file, and names the cause and the
remedy of each fault, in the order in which to fix them. It exits 3 unless a write
would succeed, and the file's members and no others are voters of the recorded
cluster, with the same data.

Where SSH works without a prompt, it also reads each machine's hold, record and
journal. It changes nothing, and says what it could not check.`,
		Example: "  etcdgen status cluster.yaml\n  etcdgen status cluster.yaml --via ssh --json",
		Args:    takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, s, err := a.openEvenIfExpired(cmd, args[0])
			if err != nil {
				return err
			}
			options.Log = cmd.ErrOrStderr()
			view, err := fleet.Look(cmd.Context(), store, s, options)
			if err != nil {
				return err
			}
			defer view.Close()
			view.Examine(cmd.Context(), a.now(), options.Timeout)
			return a.print(cmd, view.Report, statusTable(view.Report), view.Report.Healthy)
		},
	}
	viaFlag(cmd, &options.Via)
	timeoutFlag(cmd, &options.Timeout, statusTimeout, "how long the members have to answer")
	a.jsonFlag(cmd, "a table")
	a.secretsFlags(cmd)
	return cmd
}
