// Package fleet holds a whole cluster open for one command. [Machines] has a
// login and a file lock on each member's machine, [Etcd] calls the members' etcd, and
// [Progress] reports and waits.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/git"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Options are what every such command takes.
type Options struct {
	Via route.Via
	// Timeout bounds each wait for a member.
	Timeout time.Duration
	// Wait is how long to wait for machines that are still booting or installing.
	Wait time.Duration
	// Lock is the command's name, if it is to keep other commands out.
	Lock string
	// Interactive lets ssh ask on the terminal.
	Interactive bool
	// AcceptCluster is the cluster to keep, whatever the records say. Opening the fleet does not record it.
	AcceptCluster member.ID
	// SkipWrongMachines makes a login that leads to another machine count as none, for a command that only looks.
	SkipWrongMachines bool
	// Log gets a line for each thing that is done.
	Log io.Writer

	// glance is for a command that can do without SSH: it tries each machine once, briefly and with no prompt.
	glance bool
}

// A Fleet is an open cluster.
type Fleet struct {
	Cluster  *spec.Cluster
	Store    secrets.Store
	Secrets  *secrets.Secrets
	Machines *Machines
	Etcd     *Etcd
	Progress Progress

	checkout history.Checkout
}

// Open logs in to every member that can be reached. A member that cannot be is
// no error, but one that turns out to be another machine is.
func Open(ctx context.Context, store secrets.Store, s *secrets.Secrets, options Options) (*Fleet, error) {
	c, progress := store.Cluster, Progress{Log: options.Log, Timeout: options.Timeout}
	machines := &Machines{cluster: c, secrets: s, options: options, progress: progress}
	etcd := &Etcd{machines: machines, progress: progress, auth: map[health.ID]health.Auth{}, endLease: func() {}}
	f := &Fleet{Cluster: c, Store: store, Secrets: s, Machines: machines, Etcd: etcd, Progress: progress}
	if err := f.open(ctx, options); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Reach opens the route to the members, and logs in only if it has to find their addresses.
func Reach(ctx context.Context, store secrets.Store, s *secrets.Secrets, options Options) (*Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	options.glance = true
	return Open(ctx, store, s, options)
}

func (f *Fleet) open(ctx context.Context, options Options) error {
	if err := f.readCheckout(options); err != nil {
		return err
	}
	if err := f.logIn(ctx, options); err != nil {
		return err
	}
	f.CompareGenerations()
	if err := f.Etcd.connect(ctx, f.Secrets, f.Store.Client, options.Via); err != nil || options.AcceptCluster == 0 {
		return err
	}
	return f.checkAccepted(ctx, options.AcceptCluster)
}

// readCheckout gathers what the cluster file, its lock file and the secrets know.
func (f *Fleet) readCheckout(options Options) error {
	c, store := f.Cluster, f.Store
	recorded, err := store.RecordedCluster()
	locked, lockedErr := store.Generations()
	evidence := health.Evidence{Lock: recorded, LockPath: store.LockPath(), Accept: options.AcceptCluster}
	var issuedErr error
	if store.Client != nil {
		evidence.Credentials = store.Client.Record
	} else {
		evidence.Credentials, issuedErr = project.Credentials(store, f.Secrets, "", time.Now())
		evidence.Secrets, evidence.StaleSecrets = f.Secrets, store.CheckFresh(f.Secrets) != nil
	}
	f.Etcd.evidence = evidence
	aliases := c.Aliases()
	files := git.Files{Main: aliases[len(aliases)-1], All: c.Sources()}
	f.checkout = history.Checkout{Locked: locked, Settings: c.RecordedSettings(), Files: c.RecordedFiles(), Repository: files.Checkout()}
	if err := cmp.Or(err, issuedErr, lockedErr); err != nil || options.Lock == "" {
		return err
	}
	return f.CheckSettingsAreOnDisk()
}

// CheckSettingsAreOnDisk keeps the lock file and git from vouching for settings that were read before
// a pull. An identity may have waited for its user in between.
func (f *Fleet) CheckSettingsAreOnDisk() error {
	c, file := f.Cluster, f.Cluster.File
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return nil // a pipe can be read only once
	}
	onDisk, err := f.Store.Loader().Load(file)
	if err == nil && maps.Equal(onDisk.RecordedSettings(), c.RecordedSettings()) && maps.Equal(onDisk.RecordedFiles(), c.RecordedFiles()) {
		return nil
	}
	return problem.InFile(file, "this file, or one that it names, was edited after the command had read it; nothing was changed",
		"run the command again")
}

func (f *Fleet) logIn(ctx context.Context, options Options) error {
	if options.glance {
		// Where the file has the addresses, the logins are left to the view, which asks etcd meanwhile.
		if !f.Cluster.FindsAddresses() {
			return nil
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.Timeout/2)
		defer cancel()
	}
	if err := f.Machines.logIn(ctx); err != nil && !options.SkipWrongMachines {
		return err
	}
	if err := f.Machines.lockAll(ctx); err != nil {
		return err
	}
	f.findAddresses(ctx, options.Lock != "")
	return nil
}

func (f *Fleet) findAddresses(ctx context.Context, mayChange bool) {
	f.Machines.findAddresses(ctx, mayChange)
	f.Cluster, f.Store.Cluster = f.Machines.cluster, f.Machines.cluster
}

// UseSecrets goes on with secrets in which some holders have new keys. The admin may be among them.
func (f *Fleet) UseSecrets(s *secrets.Secrets) error {
	admin, err := adminIdentity(s)
	if err != nil {
		return err
	}
	f.Secrets, f.Etcd.evidence.Secrets, f.Machines.secrets = s, s, s
	f.Etcd.observer.SetIdentity(admin)
	return nil
}

// DropReplaced makes each machine that the cluster has replaced count as out of reach, so that its
// address goes to nobody. It reports whether there was one.
func (f *Fleet) DropReplaced(ctx context.Context, report *health.Report) bool {
	replaced := report.Where(func(m health.Member) bool { return m.Replaced })
	for _, m := range replaced {
		result := f.Machines.resultOf(m.Name)
		cause := fmt.Sprintf("ssh leads to a machine with the data of member %s, and the cluster has %s in its place",
			result.machine.State.DataMember, m.ID)
		_ = result.machine.Session.Close() // nothing is left to do about it
		result.machine, result.err = nil, problem.New(cause,
			"if the machine was replaced, correct its sshHost or your ssh config; if not, run "+report.Hint("member reset", m.Name))
	}
	if len(replaced) > 0 {
		f.Machines.cluster = f.Machines.cluster.WithAddresses(nil)
		f.findAddresses(ctx, false)
	}
	return len(replaced) > 0
}

// Close ends every session and connection.
func (f *Fleet) Close() {
	f.Etcd.close()
	f.Machines.close()
}
