package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// prepareSurvivor copies a member's data, which is then restored like any snapshot. etcd's
// --force-new-cluster would keep the cluster ID, and members that came back would count as its own.
func (j *Job) prepareSurvivor(ctx context.Context, positions []snapshot.Position) error {
	name := j.request.Member
	m, err := j.fleet.Machines.Get(name)
	if err != nil {
		return err
	}
	if err := checkNoQuorum(j.report, name); err != nil {
		return err
	}
	j.plan.Source = "the data of " + name
	running := slices.ContainsFunc(positions, func(p snapshot.Position) bool { return p.Member == name })
	if j.survivorStopped = !running && m.State.HasData && m.State.Hold == ""; j.survivorStopped {
		j.plan.Losses = append(j.plan.Losses,
			"etcd does not run on "+name+"; it will be started first, since its log may have later writes")
	} else if !running {
		j.plan.Losses = append(j.plan.Losses,
			name+" is on hold or has no log to replay; writes that had not reached its database will be lost")
	}
	if err := j.copySurvivor(ctx, m, running); err != nil {
		return err
	}
	j.plan.Losses = append(j.plan.Losses, j.compareSurvivor(m, positions)...)
	return nil
}

// compareSurvivor warns of what makes another member's data the better choice.
func (j *Job) compareSurvivor(m *fleet.Machine, positions []snapshot.Position) (warnings []string) {
	isCorrupt := func(name string) bool { return j.report.HasCorruptAlarm(j.report.Member(name)) }
	if isCorrupt(m.Name) {
		warnings = append(warnings, "etcd has raised the alarm "+health.Corrupt+" for "+m.Name+", so its data may be wrong")
	}
	isAlternative := func(name string, cluster member.ID) bool {
		// Another cluster's revisions count other writes.
		isOther := cluster != 0 && m.State.DataCluster != 0 && cluster != m.State.DataCluster
		return name != m.Name && !isOther && !isCorrupt(name)
	}
	for _, p := range positions {
		if isAlternative(p.Member, p.Cluster) && p.Revision > j.plan.Snapshot.Revision {
			warnings = append(warnings, fmt.Sprintf(
				"%s is further ahead than %s, at revision %d; --from-member %[1]s would keep that", p.Member, m.Name, p.Revision))
		}
	}
	for _, p := range j.participants {
		answered := slices.ContainsFunc(positions, func(at snapshot.Position) bool { return at.Member == p.Name })
		if isAlternative(p.Name, p.State.DataCluster) && p.State.HasData && !answered {
			warnings = append(warnings, "etcd does not run on "+p.Name+", whose data may be further ahead")
		}
	}
	return warnings
}

func checkNoQuorum(report *health.Report, name string) error {
	switch {
	case report.CannotAuthenticate:
		return problem.New("the members do not accept this checkout's certificates, and may well have a quorum",
			"see `etcdgen status`")
	case report.Quorum && !report.Member(name).Foreign:
		return problem.New("the cluster has a quorum, so restoring it from "+name+" could only lose writes",
			"`etcdgen member reset` repairs one member; to rebuild all, run `etcdgen backup` and `etcdgen restore --from`; "+
				"if "+name+" alone has the right data, stop etcd on the others first")
	}
	return nil
}

func (j *Job) copySurvivor(ctx context.Context, m *fleet.Machine, running bool) error {
	path, err := j.tempFile()
	if err != nil {
		return err
	}
	saver := snapshot.Saver{Path: path, Timeout: j.fleet.Progress.Timeout, Log: j.fleet.Progress.Log}
	info, err := saver.FromDisk(ctx, m, running)
	if err != nil {
		return m.Wrap(err)
	}
	return j.use(ctx, info)
}

// replayLog starts a stopped survivor, which applies its log even without a quorum, and copies it again.
func (j *Job) replayLog(ctx context.Context) error {
	f, m := j.fleet, j.participants.named(j.request.Member)
	f.Progress.Logf("%s: waiting for etcd to replay its log", m.Name)
	if !m.State.Active {
		if err := m.Session.Restart(ctx); err != nil {
			return m.Wrap(err)
		}
	}
	err := fleet.WaitForMember(ctx, f.Progress, m, func() error {
		if _, running := snapshot.AskPosition(ctx, m); !running {
			return errors.New("etcd does not answer")
		}
		return nil
	})
	if err != nil {
		f.Progress.Logf("warning: %s cannot replay its log, so the writes after revision %d will be lost: %s",
			m.Name, j.plan.Snapshot.Revision, problem.OneLine(err))
		return ctx.Err()
	}
	return j.copySurvivor(ctx, m, true)
}

// checkSurvivorUnchanged catches a cluster that has come back to life since its data was copied.
func (j *Job) checkSurvivorUnchanged(ctx context.Context) error {
	name, report := j.request.Member, j.fleet.Etcd.Observe(ctx)
	if err := checkNoQuorum(report, name); err != nil {
		return err
	}
	if report.Member(name).Revision > j.plan.Snapshot.Revision {
		return problem.New(name+" has taken writes since its data was copied", "stop its clients, and run restore again")
	}
	return nil
}
