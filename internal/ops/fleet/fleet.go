// Package fleet holds a whole cluster open for one command. [Machines] has a
// login and a lock on each member's machine, [Etcd] calls the members' etcd, and
// [Progress] reports and waits.
package fleet

import (
	"context"
	"io"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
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
	// Log gets a line for each thing that is done.
	Log io.Writer
}

// A Fleet is an open cluster.
type Fleet struct {
	Cluster  *spec.Cluster
	Secrets  *secrets.Secrets
	Machines *Machines
	Etcd     *Etcd
	Progress Progress
}

// Open logs in to every member that can be reached. A member that cannot be is
// no error, but one that turns out to be another machine is.
func Open(ctx context.Context, c *spec.Cluster, s *secrets.Secrets, options Options) (*Fleet, error) {
	progress := Progress{Log: options.Log, Timeout: options.Timeout}
	machines := newMachines(c, s, options, progress)
	err := machines.logIn(ctx)
	if err == nil {
		err = machines.locker.lockAll(ctx, machines.Reached())
	}
	var etcd *Etcd
	if err == nil {
		etcd, err = openEtcd(ctx, c, s, options.Via, machines.endpoints, progress)
	}
	if err != nil {
		machines.close()
		return nil, err
	}
	return &Fleet{Cluster: c, Secrets: s, Machines: machines, Etcd: etcd, Progress: progress}, nil
}

// Close ends every session and connection.
func (f *Fleet) Close() {
	f.Etcd.close()
	f.Machines.close()
}
