package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

func newCertsCmd(a *app) *cobra.Command {
	return newGroupCmd("certs", "List, renew and revoke certificates, and replace the CA",
		"  etcdgen certs list cluster.yaml\n  etcdgen certs renew cluster.yaml",
		newCertsListCmd(a), newCertsRenewCmd(a), newCertsRevokeCmd(a), newCertsRotateCmd(a))
}

func newCertsListCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list FILE",
		Short: "Show when each certificate expires, and each client's permissions",
		Long: `List shows the certificates that are derived from the secrets file, including
expired ones, and those from earlier that are revoked or still valid. It needs no
network; status shows those that the members serve.`,
		Example: "  etcdgen certs list cluster.yaml\n  etcdgen certs list cluster.yaml --json",
		Args:    takes("FILE"),
		RunE: a.onStore(func(cmd *cobra.Command, store secrets.Store) error {
			s, err := store.Open()
			if err != nil {
				return err
			}
			listing, err := certs.List(store, s, a.now())
			if err != nil {
				return err
			}
			warnings, expired := s.CheckExpiry(a.now())
			warnings.Absorb(expired)
			warnings = slices.Concat(warnings, s.Unfinished(store.Cluster), store.FreshnessWarnings(s))
			printWarnings(cmd.ErrOrStderr(), warnings)
			return a.print(cmd, listing, listing.Table(), true)
		}),
	}
	a.jsonFlag(cmd, "a table")
	a.secretsFlags(cmd)
	return cmd
}

func newCertsRenewCmd(a *app) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "renew FILE",
		Short: "Give every member and client a new key and certificate under the same CA",
		Long: `Renew generates new keys and certificates, and renders them. It needs no network,
and also works after they have expired. Apply then delivers the members'
certificates without a restart. Renew refuses a secrets file that is older than
the one that the lock file records.

The earlier certificates stay valid. To end one client's, use revoke; for all, rotate.`,
		Example: "  etcdgen certs renew cluster.yaml\n  etcdgen apply cluster.yaml",
		Args:    takes("FILE"),
		RunE: a.onStore(func(cmd *cobra.Command, store secrets.Store) error {
			summary, warnings, err := certs.Renew(store, out, a.now())
			return printOutcome(cmd, summary, warnings, err)
		}),
	}
	outFlag(cmd, &out)
	a.secretsFlags(cmd)
	return cmd
}

func newCertsRevokeCmd(a *app) *cobra.Command {
	var out string
	var revocation certs.Revocation
	cmd := &cobra.Command{
		Use:   "revoke FILE NAME",
		Short: "Revoke every certificate that one client or member has had",
		Long: `Revoke ends the certificates of a client or a member, also those from before a
renewal. If it is still in the file, it gets new keys, and a client a new password.
Nobody else's files change. It needs no network, and is in force after the next apply.

Apply revokes by itself what has left the file, unless that was before the
cluster's first generation.`,
		Example: "  etcdgen certs revoke cluster.yaml ci\n  etcdgen apply cluster.yaml",
		Args:    takes("FILE", "NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := a.store(args[0])
			if err != nil {
				return err
			}
			revocation.Name = args[1]
			summary, warnings, err := certs.Revoke(store, revocation, out, a.now())
			return printOutcome(cmd, summary, warnings, err)
		},
	}
	outFlag(cmd, &out)
	cmd.Flags().BoolVar(&revocation.Force, "force", false, "revoke a client of which neither the file nor the lock file knows")
	a.secretsFlags(cmd)
	return cmd
}

func newCertsRotateCmd(a *app) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "rotate FILE",
		Short: "Take the next step in replacing the CA and every key",
		Long: `Rotate replaces the CA in three steps. Each run takes one; run apply after each:

  1. trust the new CA beside the old
  2. issue every certificate from the new CA, with new keys
  3. drop the old CA

It refuses a step until the one before has reached every running member, and says
when clients need new files. The new CA is that of certs.ca, or else a fresh one.
It also refuses a secrets file that is older than the lock file's record or the
members' certificates. Use rotate when a key or the secrets file has been stolen.`,
		Example: "  etcdgen certs rotate cluster.yaml\n  etcdgen apply cluster.yaml",
		Args:    takes("FILE"),
	}
	c := clusterCmdOf(a, cmd, 15*time.Second, "how long the members have to answer")
	outFlag(cmd, &out)
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask for confirmation")
	cancel := cmd.Flags().Bool("cancel", false, "after step 1, drop the new CA again")
	cmd.RunE = a.onStore(func(cmd *cobra.Command, store secrets.Store) error {
		if *cancel {
			summary, warnings, err := certs.CancelRotation(store, out, a.now())
			return printOutcome(cmd, summary, warnings, err)
		}
		step, err := certs.NextStep(store, a.now())
		if err != nil {
			return err
		}
		if err := step.Check(cmd.Context(), c.options.Via, c.options.Timeout, c.options.Log); err != nil {
			return err
		}
		if err := confirm(cmd, c.yes, step.Question()); err != nil {
			return err
		}
		summary, warnings, err := step.Take(out)
		return printOutcome(cmd, summary, warnings, err)
	})
	return cmd
}

func outFlag(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", "", "the output `DIR` (default: out/<name> beside the cluster file)")
}

func printOutcome(cmd *cobra.Command, summary string, warnings problem.List, err error) error {
	if err != nil {
		return err
	}
	printWarnings(cmd.ErrOrStderr(), warnings)
	_, err = fmt.Fprint(cmd.OutOrStdout(), summary)
	return err
}
