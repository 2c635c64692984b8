// Package fleet holds a whole cluster open for one command. [Machines] has a
// login and a lock on each member's machine, [Etcd] calls the members' etcd, and
// [Progress] reports and waits.
package fleet

import (
	"context"
	"io"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Options are what every such command takes.
type Options struct {
	Via route.Via
	// Timeout bounds each wait for a member.
	Timeout time.Duration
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
}

// A Fleet is an open cluster.
type Fleet struct {
	Cluster  *spec.Cluster
	Store    secrets.Store
	Secrets  *secrets.Secrets
	Machines *Machines
	Etcd     *Etcd
	Progress Progress
}

// Open logs in to every member that can be reached. A member that cannot be is
// no error, but one that turns out to be another machine is.
func Open(ctx context.Context, store secrets.Store, s *secrets.Secrets, options Options) (*Fleet, error) {
	c := store.Cluster
	evidence, err := health.ReadEvidence(store, s)
	if err != nil {
		return nil, err
	}
	evidence.Accept = options.AcceptCluster
	progress := Progress{Log: options.Log, Timeout: options.Timeout}
	machines := newMachines(c, s, options, progress)
	if err = machines.logIn(ctx); err == nil || options.SkipWrongMachines {
		err = machines.locker.lockAll(ctx, machines.Reached())
	}
	var etcd *Etcd
	if err == nil {
		machines.findAddresses(ctx, options.Lock != "", progress)
		c, store.Cluster = machines.cluster, machines.cluster
		etcd, err = openEtcd(ctx, machines, evidence, options.Via, progress)
	}
	if err != nil {
		machines.close()
		return nil, err
	}
	f := &Fleet{Cluster: c, Store: store, Secrets: s, Machines: machines, Etcd: etcd, Progress: progress}
	if options.AcceptCluster != 0 {
		if err := f.checkAccepted(ctx, options.AcceptCluster); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

// Close ends every session and connection.
func (f *Fleet) Close() {
	f.Etcd.close()
	f.Machines.close()
}
