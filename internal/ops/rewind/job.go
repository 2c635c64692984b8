package rewind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Request says which keys to rewind, and to where.
type Request struct {
	Prefix string
	Choice pitr.Choice
	// Backups lists the store, which is done only if etcd's history does not suffice. It is nil if there is no store.
	Backups    func(context.Context) (*pitr.Catalog, error)
	ShowValues bool
}

// A Job is a planned rewind.
type Job struct {
	Request
	report *health.Report
	client *clientv3.Client
	// timeout bounds each request.
	timeout time.Duration
	// mostKeys is the most that a page may have.
	mostKeys int64

	steps []Step
	// origin says where the past comes from.
	origin string
}

// Prepare plans a rewind, and changes nothing.
func Prepare(ctx context.Context, view *fleet.View, request Request) (*Job, error) {
	j := &Job{Request: request, report: view.Report, timeout: view.Progress.Timeout}
	// What is read from a corrupt member would be written to all.
	source, err := snapshot.SoundSource(ctx, view.Etcd, j.report, j.timeout, view.Progress.Log)
	if err == nil && !j.report.Quorum {
		err = j.report.NoQuorum()
	}
	if err == nil {
		j.client, err = view.Etcd.Client(source.Target)
	}
	if err == nil {
		j.mostKeys = mostKeysInPage(source.DBSize, view.Cluster.Etcd.Options)
		j.steps, j.origin, err = j.plan(ctx, source.ClusterID)
	}
	return j, err
}

func (j *Job) plan(ctx context.Context, live member.ID) ([]Step, string, error) {
	j.Choice.Purpose, j.Choice.Record = pitr.ToRewind, member.Lineage{ID: live}
	if j.report.Recorded.ID == live {
		j.Choice.Record = j.report.Recorded
	}
	whyBackups := "etcd keeps no times"
	if revision := j.Choice.At.Revision; revision != 0 && cmp.Or(j.Choice.History, live) == live {
		steps, err := j.fromEtcd(ctx, revision)
		if errors.Is(err, rpctypes.ErrFutureRev) {
			err = problem.New(fmt.Sprintf("the cluster has not reached revision %d", revision),
				"give an earlier revision, or a time such as 2026-03-01T14:05:00Z")
		}
		if !errors.Is(err, rpctypes.ErrCompacted) {
			return steps, fmt.Sprintf("revision %d, from etcd's history", revision), err
		}
		whyBackups = fmt.Sprintf("etcd has compacted revision %d", revision)
	}
	if j.Backups == nil {
		return nil, "", problem.New(whyBackups+", and the cluster has no backups.to",
			"give a revision that etcd still has, or name a store with --from s3://bucket/prefix")
	}
	catalog, err := j.Backups(ctx)
	if err != nil {
		return nil, "", err
	}
	point, err := catalog.Choose(ctx, j.Choice)
	if err != nil {
		return nil, "", err
	}
	if point.History.ID == live && j.etcdHas(ctx, catalog, point) {
		if steps, err := j.fromEtcd(ctx, point.Revision); !errors.Is(err, rpctypes.ErrCompacted) {
			return steps, fmt.Sprintf("%s, from etcd's history", point.Moment), err
		}
	}
	database, err := catalog.Rebuild(ctx, point)
	if err != nil {
		return nil, "", err
	}
	defer database.Close()
	steps, err := j.compare(ctx, func(visit func(*mvccpb.KeyValue)) error { return database.Keys(j.Prefix, visit) })
	return steps, fmt.Sprintf("revision %d, from %s", point.Revision, database), err
}

// etcdHas reports whether a point's revision is known to mean the same in etcd's history. If not, the backup is read.
func (j *Job) etcdHas(ctx context.Context, catalog *pitr.Catalog, point s3store.Point) bool {
	witness, err := catalog.Witness(ctx, point)
	if err != nil || witness.Revision == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	after, err := j.client.Get(ctx, string(witness.Key), clientv3.WithRev(witness.Revision))
	if err != nil {
		return false
	}
	if witness.Put != nil {
		return after.Count == 1 && reflect.DeepEqual(after.Kvs[0], witness.Put)
	}
	before, err := j.client.Get(ctx, string(witness.Key), clientv3.WithRev(witness.Revision-1), clientv3.WithCountOnly())
	return err == nil && before.Count == 1 && after.Count == 0
}

// fromEtcd plans from etcd's own history. It fails with rpctypes.ErrCompacted where that does not reach.
func (j *Job) fromEtcd(ctx context.Context, revision int64) ([]Step, error) {
	return j.compare(ctx, func(visit func(*mvccpb.KeyValue)) error { return j.read(ctx, revision, visit) })
}

func (j *Job) toWrite() []Step {
	return slices.DeleteFunc(slices.Clone(j.steps), func(s Step) bool { return s.Action == Leave })
}

// Writes counts the keys to write.
func (j *Job) Writes() int { return len(j.toWrite()) }

// Print shows the plan.
func (j *Job) Print(out io.Writer) {
	fmt.Fprintf(out, "rewind %s to %s\n", showKey([]byte(j.Prefix)), j.origin)
	count := map[Action]int{}
	for _, step := range j.steps {
		count[step.Action]++
		if step.Action == Leave {
			fmt.Fprintf(out, "leave %s, whose lease has ended\n", showKey(step.Key))
			continue
		}
		fmt.Fprintln(out, step.Action, showKey(step.Key))
		if j.ShowValues && step.Action != Create {
			fmt.Fprintf(out, "  - %q\n", step.Now)
		}
		if j.ShowValues && step.Action != Delete {
			fmt.Fprintf(out, "  + %q\n", step.Then)
		}
	}
	switch {
	case len(j.steps) == 0:
		fmt.Fprintln(out, "nothing to do: no key with that prefix differs, or there is none")
	case j.Writes() == 0:
		fmt.Fprintln(out, "nothing to do: each key that differs had a lease that has ended")
	default:
		fmt.Fprintf(out, "%d to create, %d to change, %d to delete\n",
			count[Create], count[Change], count[Delete])
	}
}

// showKey quotes a key that a terminal would not show as it is.
func showKey(key []byte) string {
	if quoted := strconv.Quote(string(key)); quoted != `"`+string(key)+`"` || strings.Contains(quoted, " ") {
		return quoted
	}
	return string(key)
}
