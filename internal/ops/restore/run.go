package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A step is where a job starts.
type step int

const (
	unpackSnapshot step = iota
	stopMembers
	startFirst
	joinOthers
)

// ErrNotPutBack marks a failure that moved no data, and after which members may still be held.
var ErrNotPutBack = errors.New("no data was moved; `etcdgen restore --cancel` starts the members that were stopped")

// Run carries the job out.
func (j *Job) Run(ctx context.Context) error {
	unrecorded, err := j.records.Begin(ctx, j.fleet)
	if err = errors.Join(unrecorded, err); err != nil {
		return fmt.Errorf("%w\nthe cluster was not touched", err)
	}
	j.fleet.Etcd.HoldOffAgents(ctx, j.report)
	if j.start == unpackSnapshot {
		// A run that resumes this one sees neither the snapshot's users nor the old cluster's.
		if err = j.unpack(ctx); err == nil {
			err = j.records.RecordCredentials(ctx, j.fleet)
		}
		if err != nil {
			return fmt.Errorf("%w\nthe cluster was not touched", err)
		}
	}
	if j.start <= stopMembers {
		if err := j.stop(ctx); err != nil {
			return j.undo(ctx, err)
		}
		if err := j.replaceData(ctx); err != nil {
			return notFinished(err)
		}
	}
	if j.start <= startFirst {
		if err := j.startFirst(ctx); err != nil {
			return notFinished(err)
		}
	}
	if err := j.joinOthers(ctx); err != nil {
		return fmt.Errorf("%w\nthe restored cluster serves; `etcdgen restore --resume` lets the rest join it", err)
	}
	if err := fleet.Each(j.participants, func(p *fleet.Machine) error { return p.Session.ForgetRestore(ctx) }); err != nil {
		return err
	}
	j.warnOfMissingAgents()
	return j.checkInForce(ctx)
}

// warnOfMissingAgents is for new machines, which get their agent only from apply.
func (j *Job) warnOfMissingAgents() {
	missing := participants(j.fleet.Machines.Reached()).where(func(s observed.State) bool { return !s.Agent.Installed })
	if j.fleet.Cluster.Agent != nil && len(missing) > 0 {
		j.fleet.Progress.Logf("warning: no agent is on %s yet, for backups and maintenance; run %s",
			missing.names(), j.report.Hint("apply"))
	}
}

// checkInForce is for a restore that was resumed. Its roles and permissions, and the members
// that served already, are as it began.
func (j *Job) checkInForce(ctx context.Context) error {
	if !j.Resumes() {
		return nil
	}
	members := j.fleet.Machines.Reached()
	if err := fleet.Refresh(ctx, members); err != nil {
		return err
	}
	isBehind := slices.ContainsFunc(members, func(p *fleet.Machine) bool {
		return !j.report.Member(p.Name).Foreign && !p.State.Revocations.Listed.HasAll(j.records.Access.Refused)
	})
	if !isBehind && (j.note.Settings == "" || j.note.Settings == j.records.Generation.Digest && j.note.Secrets == j.fleet.Secrets.Hash()) {
		return nil
	}
	return problem.New("the restore is finished, but the settings or revocations that came after it began are not in force",
		"run "+j.report.Hint("apply"))
}

func notFinished(err error) error {
	return fmt.Errorf("%w\nthe restore is not finished: fix the cause, and run `etcdgen restore --resume`", err)
}

// unpack does all that can fail on account of the snapshot, the image or a disk, before anything stops.
func (j *Job) unpack(ctx context.Context) error {
	err := fleet.Each(j.participants, func(p *fleet.Machine) error { return p.Session.CheckWritable(ctx) })
	if err == nil {
		err = j.pullImages(ctx)
	}
	if err == nil && j.survivorStopped {
		err = j.replayLog(ctx)
	}
	if err != nil {
		return err
	}
	first := j.participants.named(j.note.First)
	if err = first.Wrap(j.send(ctx, first)); err == nil && j.request.Member != "" {
		err = j.checkSurvivorUnchanged(ctx)
	}
	if err != nil {
		_ = first.Session.DiscardUnpacked(ctx) // the next restore starts by doing so
	}
	return err
}

func (j *Job) pullImages(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, j.fleet.Progress.Timeout)
	defer cancel()
	return fleet.Each(j.participants, func(p *fleet.Machine) error {
		if n := j.plan.Members.Named(p.Name); n != nil {
			return p.Session.FetchImage(ctx, n.Cluster)
		}
		return nil
	})
}

func (j *Job) send(ctx context.Context, first *fleet.Machine) error {
	info, c, progress := j.plan.Snapshot, j.plan.Members[0].Cluster, j.fleet.Progress
	bump, err := j.bump()
	if err != nil {
		return err
	}
	file, err := os.Open(info.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	meter := etcddb.NewMeter(progress.Log, first.Name+": uploading", info.Size)
	if err := first.Session.Receive(ctx, io.TeeReader(file, meter), info.Size, info.SHA256); err != nil {
		return err
	}
	progress.Logf("%s: unpacking the snapshot", first.Name)
	url := c.PeerURL(first.Member)
	err = first.Session.Unpack(ctx, c.Etcd.Image,
		"--name="+first.Name, "--initial-advertise-peer-urls="+url, "--initial-cluster="+first.Name+"="+url,
		"--initial-cluster-token="+j.token, "--bump-revision="+strconv.FormatInt(bump, 10), "--mark-compacted")
	if err != nil {
		return err
	}
	return first.Session.LabelUnpacked(ctx, j.note.Cluster.ID)
}

func (j *Job) stop(ctx context.Context) error {
	for _, p := range j.fleet.Machines.Reached() {
		j.fleet.Etcd.Disconnect(p.Name)
	}
	return fleet.Each(j.participants, func(p *fleet.Machine) error { return j.stopMember(ctx, p) })
}

// undo puts the members back after a failed stop, unless an earlier restore has moved data.
func (j *Job) undo(ctx context.Context, cause error) error {
	if len(j.participants.where(j.hasMoved)) > 0 {
		return notFinished(cause)
	}
	if ctx.Err() != nil || putBack(ctx, j.fleet, j.report, j.participants) != nil {
		return fmt.Errorf("%w\n%w", cause, ErrNotPutBack)
	}
	return fmt.Errorf("%w\nthe restore was cancelled, and the members were put back as they were", cause)
}

func (j *Job) replaceData(ctx context.Context) error {
	if err := j.moveAndRecord(ctx, j.participants, j.fleet.Machines.Reached()); err != nil {
		return err
	}
	first := j.participants.named(j.note.First)
	return first.Wrap(first.Session.AdoptUnpacked(ctx))
}

// moveAndRecord sets the data of the moving machines aside, records the new cluster, and updates the held members.
func (j *Job) moveAndRecord(ctx context.Context, moving, held participants) error {
	for _, p := range moving {
		if err := j.moveData(ctx, p); err != nil {
			return p.Wrap(err)
		}
	}
	if err := j.fleet.RecordCluster(ctx, j.note.Cluster); err != nil {
		return err
	}
	if !j.Resumes() {
		_ = j.fleet.Store.RecordLimits() // the cluster's record has warned if it cannot be written
	}
	return apply.UpdateHeld(ctx, j.fleet, j.records, j.nodes, held)
}

func (j *Job) moveData(ctx context.Context, p *fleet.Machine) error {
	aside, err := p.Session.MoveForRestore(ctx)
	if aside != "" {
		j.fleet.Progress.Logf("%s: stopped; its data is now in %s", p.Name, aside)
	}
	if err == nil && !slices.Contains(j.fleet.Machines.Reached(), p) {
		if err = p.Session.Disable(ctx); err == nil {
			err = p.Session.Hold(ctx, member.HeldAsRemoved)
		}
	}
	return err
}

func (j *Job) startFirst(ctx context.Context) error {
	f, first := j.fleet, j.participants.named(j.note.First)
	err := first.Session.Release(ctx)
	if err == nil {
		err = f.Etcd.WaitUntilServing(ctx, first)
	}
	if err != nil {
		return first.Wrap(err)
	}
	f.Progress.Logf("%s: serves the snapshot, as cluster %s", first.Name, j.note.Cluster.ID)
	// The ID was worked out in advance, in the way of every etcd so far.
	if id := f.Etcd.Ask(ctx, first.Name).ClusterID(); id != 0 && id != j.note.Cluster.ID {
		f.Progress.Logf("%s: etcd has given the cluster the ID %s instead", first.Name, id)
		j.note.Cluster = member.Replace(id, j.note.Cluster)
		return f.RecordCluster(ctx, j.note.Cluster)
	}
	return nil
}

func (j *Job) joinOthers(ctx context.Context) error {
	f, members := j.fleet, participants(j.fleet.Machines.Reached())
	if err := fleet.Refresh(ctx, members); err != nil && j.Resumes() {
		return err
	}
	if j.start >= startFirst {
		// The restore that was cut off may not have got so far with these.
		held := members.where(observed.State.HeldByRestore)
		if err := j.moveAndRecord(ctx, held, held); err != nil {
			return err
		}
	}
	// A cut may have come between lifting a hold and starting etcd.
	waiting := members.where(func(s observed.State) bool { return s.HeldByRestore() || s.Hold == "" && !s.Active })
	if err := fleet.Each(waiting, func(p *fleet.Machine) error { return p.Session.Release(ctx) }); err != nil {
		return err
	}
	for _, p := range members {
		// One that was abandoned and has come back is for member reset.
		isAbandoned := j.start >= startFirst && j.report.Member(p.Name).Foreign && waiting.named(p.Name) == nil
		if p.Name == j.note.First || isAbandoned {
			continue
		}
		f.Progress.Logf("%s: waiting for it to join", p.Name)
		if err := f.Etcd.WaitUntilVoter(ctx, p); err != nil {
			return p.Wrap(err)
		}
	}
	return nil
}
