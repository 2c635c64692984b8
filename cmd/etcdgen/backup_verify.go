package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

type verifyCmd struct {
	storeFlags
	check pitr.Check
}

func newBackupVerifyCmd(a *app) *cobra.Command {
	v := &verifyCmd{}
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Prove that the backups in the store restore",
		Long: `Verify downloads the newest backup, decrypts it, replays its changes, and compares
the result with a hash that the live cluster gave. It exits 3 if that fails, if the
backup is too old, or if any object of the cluster is known to be lost.

It needs the store's credentials and an identity, and neither the cluster nor the
secrets. It checks the cluster that cluster.lock records, or the one restored from it.`,
		Example: "  etcdgen backup verify cluster.yaml --identity key.txt\n  etcdgen backup verify cluster.yaml --all --max-age 5m",
		Args:    takes("FILE"),
		RunE: a.onStore(func(cmd *cobra.Command, store secrets.Store) error {
			if _, err := v.url(store.Cluster); err != nil {
				return err
			}
			v.check.Now = a.now()
			if err := v.run(cmd, store); err != nil {
				fmt.Fprint(cmd.ErrOrStderr(), problem.Format(err))
				return errCheckFailed
			}
			return nil
		}),
	}
	v.addFrom(cmd)
	v.addChoice(cmd, "verify this time or revision, whatever its age")
	cmd.Flags().BoolVar(&v.check.All, "all", false, "verify every snapshot of the cluster, and all changes")
	cmd.Flags().Var((*timeout)(&v.check.MaxAge), "max-age",
		"how old the newest backup may be (default: 10m more than twice the time between uploads)")
	cmd.Flags().Lookup("max-age").DefValue = ""
	cmd.MarkFlagsMutuallyExclusive("at", "all")
	a.secretsFlags(cmd)
	return cmd
}

func (v *verifyCmd) run(cmd *cobra.Command, store secrets.Store) error {
	ctx, stop := interruptible(cmd)
	defer stop()
	catalog, err := v.list(ctx, cmd, store)
	if err != nil {
		return err
	}
	recorded, err := store.RecordedCluster()
	if err != nil {
		return err
	}
	check := v.check
	check.Choice, check.MaxAge = v.choice, cmp.Or(check.MaxAge, store.Cluster.MaxBackupAge())
	// Another URL may hold another cluster's backups.
	if url, _ := (&storeFlags{}).url(store.Cluster); check.History == 0 && url == catalog.URL {
		check.History = catalog.Successor(recorded.ID)
	}
	return catalog.Verify(ctx, check, func(result string) { fmt.Fprintln(cmd.OutOrStdout(), result) })
}
