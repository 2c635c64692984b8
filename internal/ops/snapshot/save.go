// Package snapshot takes a snapshot of a running cluster, or of a member that has survived it.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// hashTimeout is the least time that the members get to read their whole databases.
const hashTimeout = 2 * time.Minute

// Source picks the member to take a snapshot from, among those of the recorded
// cluster whose data does not differ. One that serves has every acknowledged
// write; without a quorum, the furthest one is the best there is.
func Source(report *health.Report, differing []string) (health.Member, error) {
	if report.Recorded.ID == 0 || report.Unaccepted {
		if err := report.CheckOneCluster(); err != nil {
			return health.Member{}, err
		}
	}
	candidates := report.Serving()
	if !report.Quorum {
		candidates = report.Where(func(m health.Member) bool { return m.RaftLag != nil })
	}
	if len(candidates) == 0 {
		return health.Member{}, report.NoQuorum()
	}
	candidates = slices.DeleteFunc(candidates, func(m health.Member) bool {
		return slices.Contains(differing, m.Name) || report.HasCorruptAlarm(m)
	})
	if len(candidates) == 0 {
		return health.Member{}, problem.New("every member's data is corrupt or differs", "see `etcdgen status`")
	}
	if follower := slices.IndexFunc(candidates, func(m health.Member) bool { return !m.Leader }); report.Quorum {
		return candidates[max(follower, 0)], nil
	}
	return slices.MinFunc(candidates, func(a, b health.Member) int { return cmp.Compare(*a.RaftLag, *b.RaftLag) }), nil
}

// A Saver writes a snapshot to Path, for its owner alone. Nothing is at Path, or
// replaced there, until it is whole and verified.
type Saver struct {
	Path string
	// Timeout is how long a member may send nothing.
	Timeout time.Duration
	// Log gets the progress and the warnings.
	Log io.Writer
}

// FromCluster saves a snapshot of the [SoundSource].
func (s Saver) FromCluster(ctx context.Context, etcd *fleet.Etcd, report *health.Report) (etcddb.Info, error) {
	source, err := SoundSource(ctx, etcd, report, s.Timeout, s.Log)
	if err != nil {
		return etcddb.Info{}, fmt.Errorf("no snapshot was saved: %w", err)
	}
	client, err := etcd.Client(source.Target)
	if err != nil {
		return etcddb.Info{}, err
	}
	return s.FromMember(ctx, client, source.DBSize)
}

// SoundSource compares the members' hashes, and gives the [Source]. It warns of those that differ.
func SoundSource(ctx context.Context, etcd *fleet.Etcd, report *health.Report, timeout time.Duration, log io.Writer) (health.Member, error) {
	ctx, cancel := context.WithTimeout(ctx, max(timeout, hashTimeout))
	defer cancel()
	differing, err := etcd.CompareHashes(ctx, report)
	if err != nil {
		return health.Member{}, err
	}
	source, err := Source(report, differing)
	if err != nil || len(differing) == 0 {
		return source, err
	}
	last, err := etcd.LastAgreement(ctx, report, differing)
	if err != nil {
		fmt.Fprintln(log, "warning:", err)
	}
	for _, name := range differing {
		if err := checkMajority(report, name, last, etcd.ComparesAfterJoins(report), log); err != nil {
			return health.Member{}, err
		}
	}
	return source, nil
}

// checkMajority fails if there is a sign that a member whose data differs is the sound one, and otherwise warns of it.
// Unless the agents compare after each join, a newcomer may have come years before the damage, and is no such sign.
func checkMajority(report *health.Report, name string, last member.Agreement, comparesJoins bool, log io.Writer) error {
	differs, status := "the data of "+name+" differs from the others'", report.Hint("status")
	switch doubt := report.CheckWitnesses(name, last); {
	case doubt == nil:
		fmt.Fprintf(log, "warning: %s, and is not copied\n", differs)
	case last.Changed || comparesJoins && last.Cluster != 0:
		return problem.New(fmt.Sprintf("%s, but %v", differs, doubt),
			"run "+status+" for the remedy; `etcdctl snapshot save` copies a member of your choice")
	default:
		fmt.Fprintf(log, "warning: %s, and is not copied, though the others may have the damage; see %s\n", differs, status)
	}
	return nil
}

// Name is a file name for a snapshot that sorts by time.
func Name(cluster string, now time.Time) string {
	return cluster + "-" + now.UTC().Format("20060102T150405Z") + ".db"
}

// checkPlace fails if a snapshot at path would replace anything but a snapshot.
func checkPlace(path string) error {
	const hint = "name a new file in a directory that exists"
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return problem.InFile(filepath.Dir(path), problem.Cause(err), hint)
	}
	stat, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && stat.Mode().IsRegular() && (stat.Size() == 0 || etcddb.IsDatabase(path)) {
		return nil
	}
	return problem.InFile(path, "exists, and is no snapshot", hint)
}

// FromMember saves what etcd's snapshot API sends, which is about size bytes.
func (s Saver) FromMember(ctx context.Context, source clientv3.Maintenance, size int64) (etcddb.Info, error) {
	return s.save(ctx, size, func(ctx context.Context, to io.Writer) error {
		stream, err := source.SnapshotWithVersion(ctx)
		if err != nil {
			return err
		}
		defer stream.Snapshot.Close()
		_, err = io.Copy(to, stream.Snapshot)
		return err
	})
}

// A sendFunc writes a whole snapshot, with its hash.
type sendFunc func(ctx context.Context, to io.Writer) error

func (s Saver) save(ctx context.Context, size int64, send sendFunc) (etcddb.Info, error) {
	temp, err := os.CreateTemp(filepath.Dir(s.Path), "."+filepath.Base(s.Path)+".*.part")
	if err != nil {
		return etcddb.Info{}, problem.InFile(s.Path, problem.Cause(err), "name a file in a directory that you may write to")
	}
	defer func() { _ = os.Remove(temp.Name()) }() // gone already, if all went well
	to := io.MultiWriter(temp, etcddb.NewMeter(s.Log, "downloading", size))
	if err := errors.Join(s.download(ctx, send, to), temp.Sync(), temp.Close()); err != nil {
		return etcddb.Info{}, fmt.Errorf("no snapshot was saved: %w", err)
	}
	info, err := etcddb.VerifySnapshot(temp.Name(), s.Log)
	if err != nil {
		return etcddb.Info{}, problem.New("no snapshot was saved: what the member sent "+problem.Cause(err),
			"see `etcdgen status`, and try again")
	}
	info.Path = s.Path
	return info, os.Rename(temp.Name(), s.Path)
}

func (s Saver) download(ctx context.Context, send sendFunc, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(s.Timeout, func() { cancel(fmt.Errorf("the member sent nothing for %s", s.Timeout)) })
	defer stalled.Stop()
	if err := send(ctx, io.MultiWriter(to, watchdog{stalled, s.Timeout})); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// A watchdog resets its timer at every write.
type watchdog struct {
	timer *time.Timer
	limit time.Duration
}

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	return len(p), nil
}
