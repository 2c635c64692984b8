package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/trial"
)

func newRehearseCmd(a *app) *cobra.Command {
	rehearsal := trial.Rehearsal{Timeout: 5 * time.Minute}
	source := &restoreCmd{clusterCmd: &clusterCmd{app: a}}
	cmd := &cobra.Command{
		Use:   "rehearse OLD NEW",
		Short: "Play the change from one cluster file to another on a trial cluster",
		Long: `Rehearse boots a trial of OLD, restores --from if that is given, and applies NEW
while a client writes. If that goes well, it reboots the members. It reports the
lost writes, the longest stall and the final health, and removes the trial. It exits
3 if apply fails, a write is lost, a member takes no login after the reboot, the
cluster ends up unhealthy, or the change needs a reinstall.

It reads a store with the settings of OLD, and never writes to one. It does not
connect to the cluster of either file.`,
		Example: "  etcdgen try rehearse cluster.yaml next.yaml\n" +
			"  etcdgen try rehearse cluster.yaml next.yaml --from s3://bucket/prefix --json",
		Args: takes("OLD", "NEW"),
	}
	trialFlags(cmd, &rehearsal.Options)
	flags := cmd.Flags()
	flags.StringVar(&source.from, "from", "", "the `BACKUP` to restore first: the path of a snapshot, or the URL of a store")
	source.addChoice(cmd, "with a URL, the time or revision to restore (default: the newest)")
	flags.StringVar(&a.identity, "identity", "",
		"the age or SSH key that decrypts the backups: a `FILE`, or the key's text (default: $"+secrets.IdentityVariable+")")
	flags.Var((*timeout)(&rehearsal.Timeout), "timeout", "how long to wait for a member, at each step of the change")
	flags.BoolVar(&rehearsal.Keep, "keep", false, "leave the trial running")
	a.jsonFlag(cmd, "a summary")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !target.IsURL(source.from) && (!source.choice.At.IsZero() || source.choice.History != 0) {
			return usageError{errors.New("--at and --history need --from URL")}
		}
		before, beforeErr := a.store(args[0])
		after, afterErr := a.store(args[1])
		if err := errors.Join(checkTrialFlags(rehearsal.Options), beforeErr, afterErr); err != nil {
			return err
		}
		rehearsal.Old, rehearsal.New, rehearsal.Log = before.Cluster, after.Cluster, cmd.ErrOrStderr()
		if err := rehearsal.Check(); err != nil {
			return err
		}
		// A reader that goes away must not end this process while the trial or the snapshot is there.
		defer outliveReaders()()
		if target.IsURL(source.from) {
			database, err := source.download(cmd, args[0], after)
			if err != nil {
				return err
			}
			defer database.Close()
			// The trial's restore sees only a file.
			fmt.Fprintln(rehearsal.Log, "downloaded", database)
			rehearsal.Snapshot = source.request.Snapshot
		} else if source.from != "" {
			info, err := etcddb.VerifyAny(source.from, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			rehearsal.Snapshot = &info
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		result, err := rehearsal.Run(ctx)
		if result == nil {
			return err
		}
		printed := a.print(cmd, result, rehearsalText(result), result.Passed)
		if err != nil {
			return err // the trial could not be removed
		}
		return printed
	}
	return cmd
}

func rehearsalText(r *trial.Result) string {
	lost, health, verdict := "unknown", "not healthy", "failed"
	if r.LostWrites != nil {
		lost = fmt.Sprint(*r.LostWrites)
	}
	if r.Healthy {
		health = "healthy"
	}
	if r.Passed {
		verdict = "passed"
	}
	text := differencesText(r.NotReproduced) + fmt.Sprintf("Lost writes:   %s of %d\nLongest stall: %.2f s\nFinal state:   %s\n",
		lost, r.Writes, r.LongestStallSeconds, health)
	for _, failure := range r.Failures {
		text += "failure: " + failure + "\n"
	}
	return text + "the rehearsal has " + verdict + "\n"
}
