package restore

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
)

// A Request says what to restore. With neither a snapshot nor a member, it is
// whatever an unfinished restore was restoring.
type Request struct {
	Snapshot *etcddb.Info
	Member   string
	Abandon  []string
	// Overwrite and Version are as in [planner.Options].
	Overwrite int
	Version   string

	// backup is set if the snapshot was rebuilt from a store, and asked is how it was asked for.
	// The newest point moves on, and the same command must still finish a restore.
	backup *pitr.Database
	asked  string
	// named is the history that was asked for, or 0.
	named member.ID
	// replaced are the clusters that the store has in this one's line.
	replaced []member.ID
}

// Download makes a point in a store the snapshot to restore. It touches no member.
// The caller closes the database, which holds the snapshot.
func (r *Request) Download(ctx context.Context, catalog *pitr.Catalog, choice pitr.Choice, point s3store.Point) (*pitr.Database, error) {
	database, err := catalog.Rebuild(ctx, point)
	if err != nil {
		return nil, err
	}
	info, err := database.Snapshot()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		database.Close()
		return nil, err
	}
	r.Snapshot, r.backup, r.replaced = &info, database, catalog.Replaced(choice.Record, point.History)
	r.asked, r.named = fmt.Sprintf("%s at %q", catalog.URL, choice.At.String()), choice.History
	return database, nil
}

// source is what a note has, for [Request.repeats]. It is "" for a request to resume.
func (r Request) source() string {
	switch {
	case r.backup != nil:
		return "backup " + r.asked + " of " + r.backup.Point.History.ID.String()
	case r.Snapshot != nil:
		return "snapshot " + r.Snapshot.SHA256
	case r.Member != "":
		return "member " + r.Member
	}
	return ""
}

// repeats reports whether the request is that of a restore which has left a note. It goes by the history that
// was found, since that restore has changed the records and the store, and so whether --history is needed.
func (r Request) repeats(n member.RestoreNote) bool {
	if r.backup == nil {
		return r.source() == n.Source
	}
	history, samePoint := strings.CutPrefix(n.Source, "backup "+r.asked+" of ")
	found := r.backup.Point.History.ID
	// An earlier release has noted the flag. And the restored cluster's own backups may be the newest by now.
	return samePoint && (history == found.String() || history == r.named.String() || r.named == 0 && found == n.Cluster.ID)
}

// A Job is a restore, or the rest of one, and the machines that it is for.
type Job struct {
	fleet        *fleet.Fleet
	report       *health.Report
	nodes        planner.Nodes
	records      *apply.Records
	participants participants
	request      Request

	plan  *Plan
	note  member.RestoreNote
	start step
	token string
	// highest is the highest revision that any member is known to have.
	highest int64
	// survivorStopped is true if the member that the data comes from has yet to replay its log.
	survivorStopped bool
	// tempDir holds copies of the snapshot.
	tempDir string
}

// Prepare plans a restore on an open fleet, and changes nothing. The caller closes the job.
func Prepare(ctx context.Context, f *fleet.Fleet, request Request) (*Job, error) {
	j := &Job{fleet: f, request: request}
	if err := j.prepare(ctx); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

func (j *Job) prepare(ctx context.Context) (err error) {
	f := j.fleet
	if j.request.Member != "" {
		declared, err := f.Cluster.Member(j.request.Member)
		if err != nil {
			return err
		}
		j.request.Member = declared.Name
	}
	if j.records, err = apply.ReadRecords(ctx, f, planner.Options{Overwrite: j.request.Overwrite, Version: j.request.Version}); err != nil {
		return err
	}
	j.report = f.Etcd.ObserveSettled(ctx)
	addMachinesMembers(ctx, f, j.report, j.records.Access.Record)
	var unlisted map[string]error
	if j.participants, unlisted, err = gather(ctx, f, j.report); err != nil {
		return err
	}
	if err := j.records.AddUnlisted(ctx, f); err != nil {
		return err
	}
	if j.nodes, err = apply.Inspect(ctx, f, j.report, false); err != nil {
		return err
	}
	for _, p := range j.participants {
		j.records.Access.AddMachine(p.State)
	}
	resumes, err := j.findUnfinished(ctx)
	if err != nil || resumes && j.start != stopMembers {
		return err
	}
	if j.plan, err = NewPlan(j.nodes, j.report, unlisted, j.request.Abandon); err != nil || resumes {
		return err
	}
	return j.prepareAnew(ctx)
}

func (j *Job) prepareAnew(ctx context.Context) (err error) {
	first := j.plan.Members[0]
	j.token = rand.Text()
	// The zero Lineage puts a first record, too, a generation after a cluster that had none.
	earlier := append([]member.Lineage{{Replaces: j.request.replaced}}, j.report.Records...)
	if unfinished := observed.LatestNote(j.participants.states()); unfinished != nil {
		earlier = append(earlier, unfinished.Cluster)
	}
	positions := j.positions(ctx)
	for _, p := range positions {
		earlier, j.highest = append(earlier, member.Lineage{ID: p.Cluster}), max(j.highest, p.Revision)
	}
	j.note = member.RestoreNote{
		Cluster: member.Replace(clusterID(first.Cluster.PeerURL(first.Member), j.token), earlier...),
		First:   first.Name, Source: j.request.source(), Began: time.Now().UTC(), Unlisted: map[string]string{},
		Settings: j.records.Generation.Digest, Secrets: j.fleet.Secrets.Hash(),
	}
	for _, name := range j.plan.Unlisted {
		j.note.Unlisted[name] = j.report.Member(name).PeerURL
	}

	if j.request.Snapshot != nil {
		j.plan.Source = j.request.Snapshot.Path
		err = j.use(ctx, *j.request.Snapshot)
	} else {
		err = j.prepareSurvivor(ctx, positions)
	}
	if err != nil {
		return err
	}
	source, rolledBack := j.report.Member(j.request.Member).ClusterID, false
	if backup := j.request.backup; backup != nil {
		j.plan.Source, source, rolledBack = backup.String(), backup.Point.History.ID, backup.Point.IsRolledBack()
		if j.makesCopy() {
			j.plan.Notes = append(j.plan.Notes, fmt.Sprintf("no record says that cluster %s is this one, so this makes a copy; "+
				"that cluster's backups stay its own, and take --history", source))
		}
	}
	j.plan.Losses = append(losses(j.plan.Snapshot, source, rolledBack, positions), j.plan.Losses...)
	_, err = j.bump()
	return err
}

// makesCopy reports whether the snapshot is known to be of another cluster. A file does not say.
func (j *Job) makesCopy() bool {
	backup := j.request.backup
	return backup != nil && !slices.Contains(j.note.Cluster.Replaces, backup.Point.History.ID)
}

// positions lists how far each running member is, in whichever cluster.
func (j *Job) positions(ctx context.Context) []snapshot.Position {
	var positions []snapshot.Position
	for _, m := range j.report.Where(func(m health.Member) bool { return m.Answered }) {
		positions = append(positions, snapshot.Position{Member: m.Name, Cluster: m.ClusterID, Revision: m.Revision})
	}
	silent := slices.DeleteFunc(slices.Clone(j.participants), func(p *fleet.Machine) bool {
		return j.report.Member(p.Name).Answered || !p.State.Active || !p.State.HasData
	})
	return slices.Concat(positions, snapshot.AskPositions(ctx, silent))
}

// use makes a snapshot the one to restore, and fails unless the cluster could serve it.
func (j *Job) use(ctx context.Context, info etcddb.Info) error {
	c := j.plan.Members[0].Cluster
	if err := checkVersion(c, info); err != nil {
		return err
	}
	hasAuth, err := j.records.ReadUsers(ctx, j.fleet, j.report)
	if err != nil {
		return err
	}
	// Once the members' records are lost, nothing else may tell of a client that another checkout has added.
	if !j.makesCopy() {
		j.records.Access.AddClients(info.Clients)
	}
	_, undecided := j.records.Access.Surplus()
	// Without authentication, a client that has left the file and is not revoked would gain access.
	withAuth := c.HasLimits() ||
		(hasAuth || info.AuthEnabled) && slices.ContainsFunc(undecided, func(e credentials.Entry) bool { return e.Client != "" })
	if j.plan.Notes = cleaningNotes(c, info, withAuth); len(j.plan.Notes) > 0 {
		path, err := j.tempFile()
		if err != nil {
			return err
		}
		j.fleet.Progress.Logf("writing a working copy of the snapshot to %s", j.tempDir)
		var users []rbac.User
		if withAuth {
			users = rbac.Users(c, j.fleet.Secrets)
		}
		if info, err = etcddb.CleanCopy(info, path, users, j.fleet.Progress.Log); err != nil {
			return err
		}
	}
	j.plan.Snapshot = info
	if err := checkQuota(c, info); err != nil {
		return err
	}
	return j.checkSpace(ctx)
}

// bump is what etcdutl is to add to the revision of the snapshot's last entry.
func (j *Job) bump() (int64, error) {
	start, err := startRevision(max(j.highest, j.plan.Snapshot.Revision), j.note.Cluster.Generation, time.Now())
	return start - j.plan.Snapshot.LastEntry, err
}

func (j *Job) tempFile() (path string, err error) {
	if j.tempDir == "" {
		if j.tempDir, err = etcddb.TempDir("restore"); err != nil {
			return "", err
		}
	}
	return filepath.Join(j.tempDir, rand.Text()+".db"), nil
}

// Close removes the job's copies of the snapshot.
func (j *Job) Close() {
	if j.tempDir != "" {
		_ = os.RemoveAll(j.tempDir) // nothing is left to do about it
	}
}

// Resumes reports whether the job finishes an earlier restore.
func (j *Job) Resumes() bool { return j.start != unpackSnapshot }

// Question asks for consent to the job.
func (j *Job) Question() string {
	if j.Resumes() {
		return "Finish that restore?"
	}
	return fmt.Sprintf("Replace all that %s holds with this snapshot?", j.fleet.Cluster.Name)
}

// Outcome is what a job that has run has done.
func (j *Job) Outcome() string {
	if left := j.leftOut(); len(left) > 0 {
		return "finished the earlier restore, except on " + strings.Join(left, ", ")
	} else if j.Resumes() {
		return "finished the earlier restore"
	}
	return fmt.Sprintf("restored %d keys", j.plan.Snapshot.Keys)
}

// leftOut are the members that are neither reached nor abandoned. Only a restore whose data has all moved goes on without them.
func (j *Job) leftOut() (names []string) {
	for _, n := range j.nodes {
		isName := func(name string) bool { return strings.EqualFold(name, n.Name) }
		if n.Unreachable != nil && !slices.ContainsFunc(j.request.Abandon, isName) {
			names = append(names, n.Name)
		}
	}
	return names
}

// accessNotes say who loses access, and who keeps it against the file.
func (j *Job) accessNotes() []string {
	notes, access := j.records.Notes(), j.records.Access
	due, undecided := access.Surplus()
	for _, h := range due.Holders() {
		notes = append(notes, "the certificates that "+h.String()+" no longer gets from the file will be revoked")
	}
	for _, h := range undecided.Holders() {
		notes = append(notes, h.String()+" is not in the file, and its certificates work until `etcdgen certs revoke`")
	}
	for _, m := range j.leavers() {
		if err := planner.CheckRecorded(access.Record, m); err != nil {
			notes = append(notes, problem.OneLine(err))
		}
	}
	for _, h := range access.NewKeys {
		notes = append(notes, h.String()+" was revoked, and will get new keys in the secrets file")
	}
	return notes
}

// leavers are etcdgen's members that the restored cluster will not have. With no
// member list to be had, only --abandon may tell of one.
func (j *Job) leavers() []health.Member {
	members := slices.Clone(j.report.Members)
	for _, name := range j.request.Abandon {
		if !slices.ContainsFunc(members, func(m health.Member) bool { return strings.EqualFold(m.Name, name) }) {
			members = append(members, health.Member{Name: strings.ToLower(name)})
		}
	}
	return slices.DeleteFunc(members, func(m health.Member) bool { return m.InFile || m.Old })
}

func (j *Job) String() string {
	text := j.steps()
	for _, name := range j.leftOut() {
		text += "warning: " + name + " cannot be reached; if the restore holds it, resume again once it is back\n"
	}
	for _, note := range j.accessNotes() {
		text += "note: " + note + "\n"
	}
	return text
}

func (j *Job) steps() string {
	switch j.start {
	case unpackSnapshot:
		return j.plan.String()
	case stopMembers:
		return fmt.Sprintf("an earlier restore was cut off after it had begun to move the data\n"+
			"1. set the remaining data aside\n2. %s: start alone, from the snapshot that it has unpacked\n"+
			"3. the others join it\nwarning: every write after that snapshot will be lost\n", j.note.First)
	}
	return fmt.Sprintf("an earlier restore was cut off; the members that are left over will join cluster %s\n"+
		"note: the writes since that restore are kept; to start over, run restore again afterwards\n", j.note.Cluster.ID)
}
