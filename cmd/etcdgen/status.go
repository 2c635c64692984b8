package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
)

func newStatusCmd(a *app) *cobra.Command {
	var via route.Via
	var limit time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status FILE",
		Short: "Show each member's health, and how many more may fail",
		Long: `Status compares the live cluster with the file, and names the cause and the
remedy of each fault. It exits 3 unless every member in the file votes, there is
none besides, all agree on the cluster, and there is a leader and no alarm.`,
		Example: "  etcdgen status cluster.yaml\n  etcdgen status cluster.yaml --via ssh --json",
		Args:    takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := a.store(args[0])
			if err != nil {
				return err
			}
			// Not a.open, which refuses expired certificates: they are a fault to show.
			s, err := store.Open()
			if err != nil {
				return err
			}
			warnings, _ := s.CheckExpiry(a.now())
			printWarnings(cmd.ErrOrStderr(), warnings)
			view, err := health.Look(cmd.Context(), store, s, via, limit)
			if err != nil {
				return err
			}
			defer view.Close()
			fmt.Fprintln(cmd.ErrOrStderr(), view.Route)
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), view.Report)
			} else {
				_, err = fmt.Fprint(cmd.OutOrStdout(), statusTable(view.Report))
			}
			if err == nil && !view.Report.Healthy {
				return errNo
			}
			return err
		},
	}
	viaFlag(cmd, &via)
	timeoutFlag(cmd, &limit, 15*time.Second, "how long the members have to answer")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON instead of a table")
	a.secretsFlags(cmd)
	return cmd
}
