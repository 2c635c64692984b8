// Package agent is what runs on a member besides etcd: it decides when the machine
// may reboot, defragments and repairs the member, uploads backups, and serves metrics.
//
// All that it has begun is in the maintenance lock, on the data disk or in the backups' store, and it
// can do without its spool, so it may be killed at any moment. etcd never depends on it.
package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/agent/upload"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	interval = 5 * time.Second
	// requestTimeout bounds each step but a defragmentation.
	requestTimeout = 15 * time.Second
	// memoryLimit has garbage collected in time. With the program itself, the agent stays below 128 MiB.
	memoryLimit = 72 << 20
)

// ErrReboot ends an agent that holds the lock, and wants its unit to reboot the machine.
var ErrReboot = errors.New("rebooting for an update")

type agent struct {
	settings settings.Agent
	bootID   string
	journal  *journal
	metrics  *metrics
	uploader *upload.Uploader
	board    board

	// mu lets one round or request work at a time, and guards what follows.
	mu sync.Mutex
	// lastConsent is when a reboot was last allowed, as far as this process can know.
	lastConsent time.Time
	// calledOff is true once Zincati has said that no reboot is under way.
	calledOff bool
	// rebootIsPaused is true if a pause is why the last reboot was refused.
	rebootIsPaused bool
	// defrag holds off the next attempt after one that failed.
	defrag pace
	healing
}

// Run works until the context ends, or until the machine is to reboot.
func Run(ctx context.Context, version string, log io.Writer) error {
	settings, err := readSettings()
	if err != nil {
		return err
	}
	debug.SetMemoryLimit(memoryLimit)
	bootID, err := os.ReadFile(member.BootID)
	if err != nil {
		return err
	}
	a := &agent{
		settings: settings, bootID: strings.TrimSpace(string(bootID)), journal: newJournal(log),
		metrics: newMetrics(version), lastConsent: time.Now(),
	}
	a.readActions()
	if err := a.setUpBackups(); err != nil {
		return err
	}
	loopback, err := serve(loopbackAddress, settings.Port, a.loopbackRoutes())
	if err != nil {
		return err
	}
	defer loopback.Close()
	private := privateListener{port: settings.Port, handler: a.routes()}
	defer private.close()
	a.journal.say("started, version " + version)
	if a.uploader != nil {
		uploads, stop := context.WithCancel(ctx)
		var uploading sync.WaitGroup
		uploading.Go(func() { a.uploader.Run(uploads) })
		defer uploading.Wait()
		defer stop()
	}

	a.awaitEarlierRepair(ctx)
	for ctx.Err() == nil {
		a.journal.waiting(member.WaitsForAddress, private.follow())
		if err := a.round(ctx); err != nil {
			return err
		}
		// Otherwise an idle agent keeps the garbage of several rounds.
		debug.FreeOSMemory()
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
	return nil
}

func readSettings() (settings.Agent, error) {
	const hint = "the agent runs on a member, where `etcdgen apply` installs it"
	text, err := os.ReadFile(member.AgentSettings)
	if err != nil {
		return settings.Agent{}, problem.InFile(member.AgentSettings, problem.Cause(err), hint)
	}
	settings, err := settings.Parse(text)
	if err != nil {
		return settings, problem.InFile(member.AgentSettings, err.Error(), hint)
	}
	return settings, nil
}

// round returns no error but [ErrReboot]. Any other is logged, and tried again in the next.
func (a *agent) round(ctx context.Context) error {
	defer a.metrics.keepCurrent(ctx)()
	a.mu.Lock()
	defer a.mu.Unlock()
	wantsReboot := a.settings.Reboots && a.settings.IsFlatcar() && exists(member.RebootRequired)
	if a.settings.IsFlatcar() {
		a.metrics.rebootPending.Set(flag(wantsReboot))
	}
	a.metrics.readCertificates()
	a.metrics.readDisk()

	defer a.storeActions(ctx)
	s, err := a.open(ctx)
	a.journal.waiting(member.WaitsForEtcd, err)
	if err == nil {
		err := a.maintain(ctx, s, wantsReboot)
		if s.close(); err != nil {
			return err
		}
	} else if !s.self.Quorate {
		a.dropEndedPause(ctx)
	}
	a.heal(ctx, s.self)
	a.nudge(ctx, s.self)
	return nil
}

// maintain is the work of a member that serves.
func (a *agent) maintain(ctx context.Context, s *session, wantsReboot bool) error {
	// With no maintenance too, since a pause also keeps old data.
	keepPause(ctx, s.client, s.self.ClusterID(), s.lock)
	// Zincati asks only every five minutes, and status would tell of the pause until then.
	if a.rebootIsPaused && s.checkNoPause() == nil {
		a.journal.waiting(member.WaitsToReboot, nil)
	}
	// A leader's agent that has just started knows of no difference until it has compared, later in this round.
	isInformed := !isLeader(s.self) || a.listed != nil
	if wantsReboot && isInformed && a.allowReboot(ctx, s) == nil {
		return ErrReboot
	}
	if a.settings.Defrag && !a.settings.OnlyWhenFull {
		a.journal.waiting(member.WaitsToDefrag, a.defragmentIfDue(ctx, s))
	}
	if isInformed {
		a.deleteOldData(ctx, s)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
