package main

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

// A changer is what the commands that change a cluster share.
type changer struct {
	*app
	options fleet.Options
	yes     bool
	// deliversSettings is true for a command that refuses a checkout which is behind. The others warn of it.
	deliversSettings bool
}

// changerOf gives cmd the flags of such a command.
func changerOf(a *app, cmd *cobra.Command) *changer {
	c := &changer{app: a}
	viaFlag(cmd, &c.options.Via)
	timeoutFlag(cmd, &c.options.Timeout, 5*time.Minute, "how long to wait for a member, at each step")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	a.secretsFlags(cmd)
	return c
}

// openFleet logs in to the members and, if lock is true, keeps other runs out.
func (c *changer) openFleet(cmd *cobra.Command, file string, lock bool) (*fleet.Fleet, error) {
	store, s, err := c.open(cmd, file)
	if err != nil {
		return nil, err
	}
	options := c.options
	options.Log, options.Interactive = cmd.ErrOrStderr(), term.IsTerminal(int(os.Stdin.Fd()))
	if lock {
		options.Lock = cmd.CommandPath()
	}
	f, err := fleet.Open(cmd.Context(), store, s, options)
	if err == nil && !c.deliversSettings {
		f.WarnIfBehind()
	}
	return f, err
}

// overwriteFlag gives a command that delivers settings the flag --overwrite.
func (c *changer) overwriteFlag(cmd *cobra.Command, generation *int) {
	c.deliversSettings = true
	cmd.Flags().IntVar(generation, "overwrite", 0, "undo the members' generation `N`, of which this checkout does not know")
}

// Whether a command keeps others out, with a file lock on each machine.
const locked, unlocked = true, false

// onFleet is a command that runs on the fleet of its first argument.
func (c *changer) onFleet(
	lock bool, run func(cmd *cobra.Command, f *fleet.Fleet, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		f, err := c.openFleet(cmd, args[0], lock)
		if err != nil {
			return err
		}
		defer f.Close()
		return run(cmd, f, args)
	}
}

// viaFlag gives cmd the flag --via.
func viaFlag(cmd *cobra.Command, via *route.Via) {
	*via = route.Auto
	cmd.Flags().Var(via, "via", "the way to etcd: "+strings.Join(route.Choices(), ", "))
	choices := cobra.FixedCompletions(route.Choices(), cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("via", choices) // the flag exists
}

// acceptClusterFlag gives cmd the flag --accept-cluster.
func (c *changer) acceptClusterFlag(cmd *cobra.Command) {
	cmd.Flags().Var((*clusterID)(&c.options.AcceptCluster), "accept-cluster",
		"record the cluster with this ID as the one to keep, whatever is recorded now")
}

// A clusterID is a flag's value.
type clusterID member.ID

func (id *clusterID) String() string {
	if *id == 0 {
		return ""
	}
	return member.ID(*id).String()
}

func (*clusterID) Type() string { return "ID" }

func (id *clusterID) Set(text string) error {
	if err := (*member.ID)(id).UnmarshalText([]byte(text)); err != nil || *id == 0 {
		return errors.New("give a cluster ID in hexadecimal, as status shows it")
	}
	return nil
}

// A timeout is a flag's duration that is above zero.
type timeout time.Duration

func timeoutFlag(cmd *cobra.Command, value *time.Duration, fallback time.Duration, usage string) {
	*value = fallback
	cmd.Flags().Var((*timeout)(value), "timeout", usage)
}

func (t *timeout) String() string { return time.Duration(*t).String() }

func (*timeout) Type() string { return "DURATION" }

func (t *timeout) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("give a time such as 30s or 5m")
	}
	*t = timeout(d)
	return nil
}
