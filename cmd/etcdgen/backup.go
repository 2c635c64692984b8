package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

func newBackupCmd(a *app) *cobra.Command {
	var to string
	var via route.Via
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "backup FILE --to PATH",
		Short: "Save a snapshot, and verify it",
		Long: `Backup saves a snapshot, checks its hash and reads all of it. Only then does it
appear at PATH, for its owner alone. In a directory it is named after the cluster
and the time.

It first compares the members' hashes, and copies no member whose data differs.
Without a quorum it copies the member that is furthest ahead, over SSH if need be.`,
		Example: "  etcdgen backup cluster.yaml --to prod.db\n  etcdgen backup cluster.yaml --to /srv/backups/",
		Args:    takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if to == "" {
				return usageError{errors.New("backup needs --to PATH")}
			}
			p, err := a.open(cmd, args[0])
			if err != nil {
				return err
			}
			if stat, err := os.Stat(to); err == nil && stat.IsDir() {
				to = filepath.Join(to, snapshot.Name(p.Cluster.Name, a.now()))
			}
			if err := snapshot.CheckPlace(to); err != nil {
				return err
			}
			view, err := health.Look(cmd.Context(), a.storeOf(p.Cluster), p.Secrets, via, limit)
			if err != nil {
				return err
			}
			defer view.Close()
			fmt.Fprintln(cmd.ErrOrStderr(), view.Route)
			// So that an interrupt leaves no part of a snapshot behind.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			saver := snapshot.Saver{Path: to, Timeout: limit, Log: cmd.ErrOrStderr()}
			info, err := snapshot.Info{}, snapshot.ErrNoSurvivor
			if !view.Report.Quorum {
				options := fleet.Options{Via: view.Route.Via, Timeout: limit, Log: io.Discard}
				info, err = saveSurvivor(ctx, saver, a.storeOf(p.Cluster), p.Secrets, options)
			}
			if errors.Is(err, snapshot.ErrNoSurvivor) {
				info, err = saver.FromCluster(ctx, view.Observer, view.Report)
			}
			if err == nil && !view.Report.Quorum {
				fmt.Fprintln(cmd.ErrOrStderr(),
					"warning: the cluster has no quorum, so the snapshot may lack the latest writes")
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "saved %s: %s, %s\n", info.Path, info, health.Size(info.Size))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the file or directory `PATH` to save to")
	viaFlag(cmd, &via)
	timeoutFlag(cmd, &limit, 30*time.Second, "how long a member may be silent")
	a.secretsFlags(cmd)
	return cmd
}

// saveSurvivor looks over SSH, since a member that has had no quorum since it started answers no client.
func saveSurvivor(
	ctx context.Context, saver snapshot.Saver, store secrets.Store, s *secrets.Secrets, options fleet.Options,
) (snapshot.Info, error) {
	f, err := fleet.Open(ctx, store, s, options)
	if err != nil {
		fmt.Fprintln(saver.Log, "warning:", err)
		return snapshot.Info{}, snapshot.ErrNoSurvivor
	}
	defer f.Close()
	return saver.FromSurvivor(ctx, f)
}
