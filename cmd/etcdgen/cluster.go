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
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// A clusterCmd is what the commands that reach a running cluster share.
type clusterCmd struct {
	*app
	options fleet.Options
	yes     bool
	// deliversSettings is true for a command that refuses a checkout which is behind. The others warn of it.
	deliversSettings bool
	// diagnoses is true for a command to which such a checkout, and expired certificates, are faults to show.
	diagnoses bool

	// credentials is a client's directory. The fields after it say which clients the command can work as.
	credentials                      string
	takesCredentials, takesPasswords bool
	needsFullAccess                  bool
}

// withoutSecrets are the commands that can work from a client's directory, and whether each needs all keys.
var withoutSecrets = map[string]bool{"status": false, "doctor": false, "usage": false, "etcdctl": false, "backup": true}

// clusterCmdOf gives cmd the flags of such a command, with this default and help for --timeout.
func clusterCmdOf(a *app, cmd *cobra.Command, limit time.Duration, usage string) *clusterCmd {
	c := &clusterCmd{app: a, options: fleet.Options{Via: route.Auto, Timeout: limit, Log: &a.stderr}}
	cmd.Flags().Var((*timeout)(&c.options.Timeout), "timeout", usage)
	cmd.Flags().Var(&c.options.Via, "via", "the way to etcd: "+strings.Join(route.Choices(), ", "))
	choices := cobra.FixedCompletions(route.Choices(), cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("via", choices) // the flag exists
	a.secretsFlags(cmd)
	if c.needsFullAccess, c.takesCredentials = withoutSecrets[cmd.Name()]; c.takesCredentials {
		cmd.Flags().Var((*directory)(&c.credentials), "credentials",
			"a client's directory, such as out/<name>/clients/admin, in place of the secrets file")
		cmd.MarkFlagsMutuallyExclusive("credentials", "secrets")
	}
	return c
}

// changerOf is [clusterCmdOf] for a command that changes the members.
func changerOf(a *app, cmd *cobra.Command) *clusterCmd {
	c := clusterCmdOf(a, cmd, 5*time.Minute, "how long to wait for a member, at each step")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	return c
}

// open reads the cluster file and its secrets, and prints their warnings.
func (c *clusterCmd) open(file string) (secrets.Store, *secrets.Secrets, error) {
	if c.credentials != "" {
		return c.openClient(file)
	}
	store, err := c.store(file)
	if err != nil {
		return store, nil, err
	}
	opened, s, err := c.openSecrets(store)
	if p, ok := err.(problem.Problem); ok && c.takesCredentials && p.Pos.File == store.Path() { //nolint:errorlint // it replaces err
		p.Hint = "give a client's directory with --credentials, or " + p.Hint
		err = p
	}
	return opened, s, err
}

func (c *clusterCmd) openClient(file string) (secrets.Store, *secrets.Secrets, error) {
	loader := c.storeOf(nil).Loader()
	loader.DeliversNothing = true
	cluster, err := loader.Load(file)
	store := c.storeOf(cluster)
	if err != nil {
		return store, nil, err
	}
	client, s, warnings, err := store.OpenClient(c.credentials, c.now())
	if err != nil {
		return store, nil, err
	}
	if store.Client = client; client.Password != "" && !c.takesPasswords {
		return store, nil, problem.InFile(c.credentials, "is of a client with auth: password, as which only `etcdgen etcdctl` can work",
			"use the directory of a client that its certificate names")
	}
	if err := store.CheckFullAccess(); err != nil && c.needsFullAccess {
		return store, nil, err
	}
	printWarnings(c.options.Log, warnings)
	store, err = store.WithRecordedAddresses()
	return store, s, err
}

func (c *clusterCmd) openSecrets(store secrets.Store) (secrets.Store, *secrets.Secrets, error) {
	if c.diagnoses {
		s, err := store.Open()
		if err != nil {
			return store, nil, err
		}
		warnings, _ := s.CheckExpiry(c.now())
		printWarnings(c.options.Log, warnings)
		store, err = store.WithRecordedAddresses()
		return store, s, err
	}
	p, err := project.Open(store, c.now())
	if err != nil {
		return store, nil, err
	}
	printWarnings(c.options.Log, p.Warnings)
	return c.storeOf(p.Cluster), p.Secrets, nil
}

// look views the cluster, for a command that can do without SSH.
func (c *clusterCmd) look(cmd *cobra.Command, file string) (*fleet.View, error) {
	store, s, err := c.open(file)
	if err != nil {
		return nil, err
	}
	return fleet.Look(cmd.Context(), store, s, c.options)
}

// openFleet logs in to the members and, if lock is true, keeps other runs out.
func (c *clusterCmd) openFleet(cmd *cobra.Command, file string, lock bool) (*fleet.Fleet, error) {
	store, s, err := c.open(file)
	if err != nil {
		return nil, err
	}
	options := c.options
	options.Interactive = term.IsTerminal(int(os.Stdin.Fd()))
	if lock {
		options.Lock = cmd.CommandPath()
	}
	f, err := fleet.Open(cmd.Context(), store, s, options)
	if err == nil && !c.deliversSettings && !c.diagnoses {
		f.WarnIfBehind()
	}
	return f, err
}

// overwriteFlag gives a command that delivers settings the flag --overwrite.
func (c *clusterCmd) overwriteFlag(cmd *cobra.Command, generation *int) {
	c.deliversSettings = true
	cmd.Flags().IntVar(generation, "overwrite", 0, "undo the members' generation `N`, of which this checkout does not know")
}

// Whether a command keeps others out, with a file lock on each machine.
const locked, unlocked = true, false

// onFleet is a command that runs on the fleet of its first argument.
func (c *clusterCmd) onFleet(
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

// acceptClusterFlag gives cmd the flag --accept-cluster.
func (c *clusterCmd) acceptClusterFlag(cmd *cobra.Command) {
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

// A directory is a flag's value that is not empty: an unset variable must not turn a client into the admin.
type directory string

func (d *directory) String() string { return string(*d) }

func (*directory) Type() string { return "DIR" }

func (d *directory) Set(text string) error {
	if *d = directory(text); text == "" {
		return errors.New("give a directory")
	}
	return nil
}

// A timeout is a flag's duration that is above zero.
type timeout time.Duration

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
