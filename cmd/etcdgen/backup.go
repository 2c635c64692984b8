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
	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/backups"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
)

type backupCmd struct {
	*app
	to      string
	via     route.Via
	timeout time.Duration
}

func newBackupCmd(a *app) *cobra.Command {
	b := &backupCmd{app: a}
	cmd := &cobra.Command{
		Use:   "backup FILE --to PATH|URL|-",
		Short: "Save a snapshot, or list and verify the backups in a store",
		Long: `Backup saves a snapshot, checks its hash and reads all of it. Only then does it
appear at PATH, for its owner alone. In a directory it is named after the cluster
and the time. For a URL it is compressed, encrypted and uploaded as the agents'
backups are. For - it is written to standard output as it is.

It first compares the members' hashes, and copies no member whose data differs.
Without a quorum it copies the member that is furthest ahead, over SSH if need be.`,
		Example: `  etcdgen backup cluster.yaml --to prod.db
  etcdgen backup cluster.yaml --to /srv/backups/
  etcdgen backup cluster.yaml --to s3://bucket/prefix`,
		Args: takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error { return b.run(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&b.to, "to", "", "the file or directory `PATH` to save to, the URL of a store, or -")
	viaFlag(cmd, &b.via)
	timeoutFlag(cmd, &b.timeout, 30*time.Second, "how long a member may be silent")
	a.secretsFlags(cmd)
	cmd.AddCommand(newBackupListCmd(a), newBackupVerifyCmd(a))
	return cmd
}

func (b *backupCmd) run(cmd *cobra.Command, file string) (err error) {
	var url target.URL
	switch {
	case b.to == "":
		return usageError{errors.New("backup needs --to PATH, --to URL or --to -")}
	case b.to == "-" && term.IsTerminal(int(os.Stdout.Fd())):
		return usageError{errors.New("--to - needs a pipe or a file as standard output")}
	case target.IsURL(b.to):
		if url, err = parseStoreURL("--to", b.to); err != nil {
			return err
		}
	}
	p, err := b.open(cmd, file)
	if err != nil {
		return err
	}
	path := b.to
	if b.to == "-" || url != "" {
		// A snapshot is verified before any of it is passed on.
		if path, err = os.MkdirTemp("", "etcdgen-backup-"); err != nil {
			return problem.New("cannot make a temporary directory: "+err.Error(), "set TMPDIR")
		}
		defer func(dir string) { _ = os.RemoveAll(dir) }(path) // nothing is left to do about it
	}
	if stat, err := os.Stat(path); err == nil && stat.IsDir() {
		path = filepath.Join(path, snapshot.Name(p.Cluster.Name, b.now()))
	}
	if err := snapshot.CheckPlace(path); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	view, err := fleet.Look(ctx, b.storeOf(p.Cluster), p.Secrets, fleet.Options{Via: b.via, Timeout: b.timeout, Log: cmd.ErrOrStderr()})
	if err != nil {
		return err
	}
	defer view.Close()
	view.WarnIfBehind()
	saver := snapshot.Saver{Path: path, Timeout: b.timeout, Log: cmd.ErrOrStderr()}
	if url != "" {
		return b.upload(ctx, cmd, saver, p, view, url)
	}
	info, err := b.save(ctx, saver, p, view)
	switch {
	case err != nil:
		return err
	case b.to == "-":
		return writeOut(ctx, cmd, info)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "saved %s: %s, %s\n", info.Path, info, health.Size(info.Size))
	return nil
}

func (b *backupCmd) save(
	ctx context.Context, saver snapshot.Saver, p *project.Project, view *fleet.View,
) (snapshot.Info, error) {
	if view.Report.Quorum {
		return saver.FromCluster(ctx, view.Etcd, view.Report)
	}
	// Over SSH, since a member that has had no quorum since it started answers no client.
	info, err := snapshot.Info{}, snapshot.ErrNoSurvivor
	options := fleet.Options{Via: route.Via(view.Report.Via), Timeout: b.timeout, Log: io.Discard}
	if f, openErr := fleet.Open(ctx, b.storeOf(p.Cluster), p.Secrets, options); openErr != nil {
		fmt.Fprintln(saver.Log, "warning:", openErr)
	} else {
		info, err = saver.FromSurvivor(ctx, f)
		f.Close()
	}
	if errors.Is(err, snapshot.ErrNoSurvivor) {
		info, err = saver.FromCluster(ctx, view.Etcd, view.Report)
	}
	if err == nil {
		fmt.Fprintln(saver.Log, "warning: the cluster has no quorum, so the snapshot may lack the latest writes")
	}
	return info, err
}

func (b *backupCmd) upload(
	ctx context.Context, cmd *cobra.Command, saver snapshot.Saver, p *project.Project, view *fleet.View, url target.URL,
) error {
	// It would count as a backup of all that was written until now.
	if !view.Report.Quorum {
		return problem.New("the cluster has no quorum, so a snapshot may lack writes, and is not uploaded",
			"save it to a file with "+view.Report.Hint("backup", "--to", "PATH"))
	}
	destination, err := backups.OpenDestination(ctx, p.Cluster, url, view.Report.ClusterID)
	if err != nil {
		return err
	}
	began := time.Now()
	info, err := b.save(ctx, saver, p, view)
	if err != nil {
		return err
	}
	object, err := destination.Upload(ctx, info, began, saver.Log)
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "saved %s: %s, %s\n", object, info, health.Size(info.Size))
	}
	return err
}

func writeOut(ctx context.Context, cmd *cobra.Command, info snapshot.Info) error {
	// A reader that goes away is then an error, and not the end of this process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	file, err := os.Open(info.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.MultiWriter(cmd.OutOrStdout(), snapshot.NewMeter(cmd.ErrOrStderr(), "writing", info.Size)), file)
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("the snapshot was not written whole: %w", err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "saved %s, %s\n", info, health.Size(info.Size))
	return nil
}
