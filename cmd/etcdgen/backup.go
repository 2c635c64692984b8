package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
)

func newBackupCmd(a *app) *cobra.Command {
	var to string
	var backup snapshot.Backup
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
		RunE: func(cmd *cobra.Command, args []string) error { return runBackup(a, cmd, args[0], to, backup) },
	}
	cmd.Flags().StringVar(&to, "to", "", "the file or directory `PATH` to save to, the URL of a store, or -")
	viaFlag(cmd, &backup.Options.Via)
	timeoutFlag(cmd, &backup.Options.Timeout, 30*time.Second, "how long a member may be silent")
	a.secretsFlags(cmd)
	cmd.AddCommand(newBackupListCmd(a), newBackupVerifyCmd(a))
	return cmd
}

func runBackup(a *app, cmd *cobra.Command, file, to string, backup snapshot.Backup) (err error) {
	switch {
	case to == "":
		return usageError{errors.New("backup needs --to PATH, --to URL or --to -")}
	case to == "-" && term.IsTerminal(int(os.Stdout.Fd())):
		return usageError{errors.New("--to - needs a pipe or a file as standard output")}
	case to == "-":
		// A reader that goes away is then an error, and not the end of this process before it has cleaned up.
		signal.Ignore(syscall.SIGPIPE)
		backup.Out = cmd.OutOrStdout()
	case target.IsURL(to):
		if backup.URL, err = parseStoreURL("--to", to); err != nil {
			return err
		}
	default:
		backup.Path = to
	}
	if backup.Store, backup.Secrets, err = a.open(cmd, file); err != nil {
		return err
	}
	backup.Now, backup.Options.Log = a.now(), cmd.ErrOrStderr()
	ctx, stop := interruptible(cmd)
	defer stop()
	switch info, err := backup.Run(ctx); {
	case err != nil:
		return err
	case backup.Out != nil:
		fmt.Fprintf(cmd.ErrOrStderr(), "saved %s, %s\n", info, health.Size(info.Size))
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "saved %s: %s, %s\n", info.Path, info, health.Size(info.Size))
	}
	return nil
}
