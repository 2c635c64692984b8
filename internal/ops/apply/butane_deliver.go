package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

// unitProbation is how long a unit must keep running. systemd reports most services as started before they have run at all.
const unitProbation = 2 * time.Second

// stageButane uploads the user's files, and notes how their units are.
func (n *Node) stageButane(ctx context.Context, m *fleet.Machine, change ButaneChange) ([]remote.Staged, error) {
	var all []remote.Staged
	for _, path := range change.Write {
		upload, err := n.upload(change.items[path])
		if err != nil {
			return nil, err
		}
		staged, err := m.Session.Stage(ctx, upload)
		if err != nil {
			return nil, err
		}
		all = append(all, staged)
	}
	for _, path := range change.Remove {
		staged, err := m.Session.StageRemoval(ctx, path)
		if err != nil {
			return nil, err
		}
		all = append(all, staged)
	}
	return all, m.Session.RememberUnits(ctx, change.Units)
}

func (n *Node) upload(item butane.Item) (upload remote.Upload, err error) {
	upload = n.butane.metadata(item)
	switch item.Kind {
	case butane.WholeFile:
		upload.Content, err = item.Read()
	case butane.Addition:
		upload.Content = []byte(n.butane.textWith(item, n.earlierRecord()))
	case butane.SymbolicLink, butane.Directory:
		upload.Content = []byte(item.Text)
	}
	return upload, err
}

// changeUnits brings the user's units in line with their files, and sees that those it starts keep running.
func (e *executor) changeUnits(ctx context.Context, m *fleet.Machine, units []remote.UnitChange) error {
	var running []string
	for _, unit := range units {
		started, err := m.Session.ChangeUnit(ctx, unit, e.progress.Timeout)
		if err != nil {
			return err
		}
		if started {
			e.progress.Logf("%s: started %s", m.Name, unit.Name)
			running = append(running, unit.Name)
		}
	}
	if len(running) == 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(unitProbation):
		return m.Session.CheckUnits(ctx, running)
	}
}

// checkLogin logs in anew, since the open session outlives whatever would keep the next one out.
func checkLogin(ctx context.Context, m *fleet.Machine) error {
	login := m.Session.Login
	if login.Host == "" {
		return nil
	}
	login.Fresh = true
	session, err := remote.Open(ctx, login)
	if err == nil {
		_ = session.Close() // that it opened is all that counts
	}
	return err
}

// checkStillServes is the health gate after a change to the Butane that did not restart etcd.
func (e *executor) checkStillServes(ctx context.Context, m *fleet.Machine) error {
	e.etcd.Disconnect(m.Name) // a firewall lets an open connection through
	if err := e.etcd.WaitUntilServing(ctx, m); err != nil {
		return fmt.Errorf("no longer serves with the new Butane: %w", err)
	}
	return nil
}
