package apply

import (
	"context"
	"fmt"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// lockFile is the system's update settings, on a member that is to go from its weekly window to the
// maintenance lock. Without an agent that answers, it would then never reboot for an update.
func (n *Node) lockFile() (file butane.File, switches bool) {
	if !n.State.Staggered || n.Cluster.Updates.Strategy != spec.UpdatesLock {
		return file, false
	}
	if file = n.wanted(member.ZincatiConfig); file.Path == "" {
		file = n.wanted(member.LocksmithConfig)
	}
	return file, n.Have[file.Path] != remote.DigestOf(file)
}

func (n *Node) switchesToLock() bool {
	_, switches := n.lockFile()
	return switches && n.Agent.Err == nil
}

func (e *executor) switchToLock(ctx context.Context, step Step) error {
	return e.onEach(step, "reboots for updates under the maintenance lock", func(n *Node, m *fleet.Machine) error {
		if err := e.waitForAgent(ctx, m, n.Cluster.Agent.MetricsPort); err != nil {
			return fmt.Errorf("keeps its weekly window: %w", err)
		}
		file, _ := n.lockFile()
		return n.writeAlone(ctx, m, file)
	})
}

// writeAlone puts in place a file that needs no restart, outside the member's update.
func (n *Node) writeAlone(ctx context.Context, m *fleet.Machine, file butane.File) error {
	if err := m.Refresh(ctx); err != nil {
		return err
	}
	unfinished := len(m.State.Pending)+len(m.State.PendingUnits) > 0
	err := n.install(ctx, m, Update{Write: []butane.File{file}, Changed: n.requirements([]string{file.Path})})
	if err != nil || unfinished {
		return err
	}
	return m.Session.Commit(ctx)
}
