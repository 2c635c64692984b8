package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/rewind"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

type rewindCmd struct {
	storeFlags
	cluster                 rewind.Cluster
	via                     route.Via
	dryRun, yes, showValues bool
}

func newRewindCmd(a *app) *cobra.Command {
	r := &rewindCmd{}
	cmd := &cobra.Command{
		Use:   "rewind FILE --prefix PREFIX --at TIME|REVISION",
		Short: "Put the keys under one prefix back as they were, in the running cluster",
		Long: `Rewind shows the keys that it will create, change and delete, and then does that
by ordinary writes, which watchers see. It reads etcd's own history where that
reaches, and else the backups. A time always needs the backups, since etcd keeps none.

It is not atomic: it writes up to 128 keys at a time, and clients see the states in
between. A key that changes after the plan is left as it is, and so is one whose
lease has ended. Before the first write it prints the command that undoes it.`,
		Example: `  etcdgen rewind cluster.yaml --prefix /registry/secrets/shop/ --at 2026-03-01T14:05:00Z --dry-run
  etcdgen rewind cluster.yaml --prefix /service/ --at 48211`,
		Args: takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.cluster.Prefix == "" || r.choice.At.IsZero() {
				return usageError{errors.New("rewind needs --prefix PREFIX and --at TIME|REVISION")}
			}
			p, err := a.open(cmd, args[0])
			if err != nil {
				return err
			}
			return r.run(cmd, a.storeOf(p.Cluster), p.Secrets)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.cluster.Prefix, "prefix", "", "rewind the keys that start with `PREFIX`")
	r.addChoice(cmd, "the time or revision to go back to")
	r.addFrom(cmd)
	flags.BoolVar(&r.dryRun, "dry-run", false, "print the plan, and change nothing")
	flags.BoolVar(&r.showValues, "show-values", false, "print the values too, which may be secrets")
	flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask")
	viaFlag(cmd, &r.via)
	timeoutFlag(cmd, &r.cluster.Timeout, 30*time.Second, "how long a member has to answer")
	a.secretsFlags(cmd)
	return cmd
}

func (r *rewindCmd) run(cmd *cobra.Command, store secrets.Store, s *secrets.Secrets) error {
	view, err := fleet.Look(cmd.Context(), store, s, fleet.Options{Via: r.via, Timeout: r.cluster.Timeout, Log: cmd.ErrOrStderr()})
	if err != nil {
		return err
	}
	defer view.Close()
	view.WarnIfBehind()
	source, err := snapshot.Source(view.Report, nil)
	if err == nil && !view.Report.Quorum {
		err = view.Report.NoQuorum()
	}
	if err != nil {
		return err
	}
	if r.cluster.Client, err = view.Etcd.Client(source.Target); err != nil {
		return err
	}
	steps, origin, err := r.plan(cmd, store, source.ClusterID)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if writes := r.printPlan(out, steps, origin); writes == 0 || r.dryRun {
		return nil
	} else if err := confirm(cmd, r.yes, fmt.Sprintf("Write these %d keys in %s?", writes, store.Cluster.Name)); err != nil {
		return err
	}
	before, err := r.cluster.Revision(cmd.Context())
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "revision %d undoes this: %s\n", before,
		view.Report.Hint("rewind", "--prefix", r.cluster.Prefix, "--at", strconv.FormatInt(before, 10)))
	result, err := r.cluster.Execute(cmd.Context(), steps)
	return reportRewind(out, result, err)
}

// plan also says where the past comes from.
func (r *rewindCmd) plan(cmd *cobra.Command, store secrets.Store, live member.ID) ([]rewind.Step, string, error) {
	ctx, stop := interruptible(cmd)
	defer stop()
	fromEtcd := func(revision int64) ([]rewind.Step, error) {
		return r.cluster.Plan(ctx, r.cluster.At(ctx, revision), r.showValues)
	}
	r.choice.History = cmp.Or(r.choice.History, live)
	whyBackups := "etcd keeps no times"
	if revision := r.choice.At.Revision; revision != 0 && r.choice.History == live {
		steps, err := fromEtcd(revision)
		if errors.Is(err, rpctypes.ErrFutureRev) {
			err = problem.New(fmt.Sprintf("the cluster has not reached revision %d", revision),
				"give an earlier revision, or a time such as 2026-03-01T14:05:00Z")
		}
		if !errors.Is(err, rpctypes.ErrCompacted) {
			return steps, fmt.Sprintf("revision %d, from etcd's history", revision), err
		}
		whyBackups = fmt.Sprintf("etcd has compacted revision %d", revision)
	}
	if r.from == "" && !store.Cluster.UploadsBackups() {
		return nil, "", problem.New(whyBackups+", and the cluster has no backups.to",
			"give a revision that etcd still has, or name a store with --from s3://bucket/prefix")
	}
	catalog, err := r.list(ctx, cmd, store)
	if err != nil {
		return nil, "", err
	}
	point, err := catalog.Choose(ctx, r.choice)
	if err != nil {
		return nil, "", err
	}
	if point.History.ID == live {
		if steps, err := fromEtcd(point.Revision); !errors.Is(err, rpctypes.ErrCompacted) {
			return steps, fmt.Sprintf("%s, from etcd's history", point.Moment), err
		}
	}
	database, err := catalog.Rebuild(ctx, point)
	if err != nil {
		return nil, "", err
	}
	defer database.Close()
	past := func(visit func(*mvccpb.KeyValue)) error { return database.Keys(r.cluster.Prefix, visit) }
	steps, err := r.cluster.Plan(ctx, past, r.showValues)
	return steps, fmt.Sprintf("revision %d, from %s", point.Revision, database), err
}

// printPlan counts the keys to write.
func (r *rewindCmd) printPlan(out io.Writer, steps []rewind.Step, origin string) int {
	fmt.Fprintf(out, "rewind %s to %s\n", showKey([]byte(r.cluster.Prefix)), origin)
	count := map[rewind.Action]int{}
	for _, step := range steps {
		count[step.Action]++
		if step.Action == rewind.Leave {
			fmt.Fprintf(out, "leave %s, whose lease has ended\n", showKey(step.Key))
			continue
		}
		fmt.Fprintln(out, step.Action, showKey(step.Key))
		if r.showValues && step.Action != rewind.Create {
			fmt.Fprintf(out, "  - %q\n", step.Now)
		}
		if r.showValues && step.Action != rewind.Delete {
			fmt.Fprintf(out, "  + %q\n", step.Then)
		}
	}
	writes := len(steps) - count[rewind.Leave]
	if writes == 0 {
		fmt.Fprintln(out, "nothing to do: no key with that prefix differs, or there is none")
	} else {
		fmt.Fprintf(out, "%d to create, %d to change, %d to delete\n",
			count[rewind.Create], count[rewind.Change], count[rewind.Delete])
	}
	return writes
}

// showKey quotes a key that a terminal would not show as it is.
func showKey(key []byte) string {
	if quoted := strconv.Quote(string(key)); quoted != `"`+string(key)+`"` || strings.Contains(quoted, " ") {
		return quoted
	}
	return string(key)
}

func reportRewind(out io.Writer, result rewind.Result, err error) error {
	for _, key := range result.LeaseEnded {
		fmt.Fprintf(out, "left %s, whose lease has ended since the plan\n", showKey(key))
	}
	for _, key := range result.Changed {
		fmt.Fprintf(out, "left %s, which has changed since the plan\n", showKey(key))
	}
	fmt.Fprintf(out, "wrote %d keys\n", result.Written)
	switch {
	case err != nil:
		return problem.New("the rewind stopped partway: "+err.Error(), "run the same command again, which plans the rest")
	case len(result.Changed) > 0:
		return problem.New(fmt.Sprintf("%d keys changed after the plan, and were not rewound", len(result.Changed)),
			"to rewind them too, run the same command again")
	}
	return nil
}
