package snapshot

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Source picks the member to take a snapshot from. One that serves has every
// acknowledged write; without a quorum, the furthest one is the best there is.
func Source(report *health.Report) (health.Member, error) {
	if err := report.CheckOneCluster(); err != nil {
		return health.Member{}, err
	}
	candidates := report.Serving()
	if !report.Quorum {
		candidates = report.Where(func(m health.Member) bool { return m.RaftLag != nil })
	}
	candidates = slices.DeleteFunc(candidates, func(m health.Member) bool {
		return slices.Contains(report.Alarms, health.Alarm{Kind: health.Corrupt, MemberID: m.ID})
	})
	if len(candidates) == 0 {
		return health.Member{}, report.NoQuorum()
	}
	if follower := slices.IndexFunc(candidates, func(m health.Member) bool { return !m.Leader }); report.Quorum {
		return candidates[max(follower, 0)], nil
	}
	return slices.MinFunc(candidates, func(a, b health.Member) int { return cmp.Compare(*a.RaftLag, *b.RaftLag) }), nil
}

// Clients gives a client of one member.
type Clients interface {
	Client(route.Target) (*clientv3.Client, error)
}

// Take is [Save] from the [Source].
func Take(ctx context.Context, clients Clients, report *health.Report, path string, patience time.Duration) (Info, error) {
	source, err := Source(report)
	if err != nil {
		return Info{}, err
	}
	client, err := clients.Client(source.Target)
	if err != nil {
		return Info{}, err
	}
	return Save(ctx, client, path, patience)
}

// Name is a file name for a snapshot that sorts by time.
func Name(cluster string, now time.Time) string {
	return cluster + "-" + now.UTC().Format("20060102T150405Z") + ".db"
}

// CheckPlace fails if a snapshot at path would replace anything but a snapshot.
func CheckPlace(path string) error {
	const hint = "name a new file in a folder that exists"
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return problem.InFile(filepath.Dir(path), problem.Cause(err), hint)
	}
	stat, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && stat.Mode().IsRegular() && (stat.Size() == 0 || isDatabase(path)) {
		return nil
	}
	return problem.InFile(path, "exists, and is no snapshot", hint)
}

func isDatabase(path string) bool {
	const magicAt, magic = 16, 0xED0CDAED
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var word [4]byte
	_, err = file.ReadAt(word[:], magicAt)
	return err == nil && binary.LittleEndian.Uint32(word[:]) == magic
}

// Save writes a member's snapshot to path, for its owner alone. Nothing is at
// path, or replaced there, until it is whole and verified. A member that sends
// nothing for the time of patience is given up.
func Save(ctx context.Context, member clientv3.Maintenance, path string, patience time.Duration) (Info, error) {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.part")
	if err != nil {
		return Info{}, problem.InFile(path, problem.Cause(err), "name a file in a folder that you may write to")
	}
	defer func() { _ = os.Remove(temp.Name()) }() // gone already, if all went well
	if err := errors.Join(download(ctx, member, temp, patience), temp.Sync(), temp.Close()); err != nil {
		return Info{}, fmt.Errorf("no snapshot was saved: %w", err)
	}
	info, err := Verify(temp.Name())
	if bad, ok := errors.AsType[problem.Problem](err); ok {
		return Info{}, problem.New("no snapshot was saved: what the member sent "+bad.Msg, "see `etcdgen status`, and try again")
	}
	info.Path = path
	return info, os.Rename(temp.Name(), path)
}

func download(ctx context.Context, member clientv3.Maintenance, to io.Writer, patience time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the member sent nothing for %s", patience)) })
	defer stalled.Stop()
	stream, err := member.SnapshotWithVersion(ctx)
	if err == nil {
		defer stream.Snapshot.Close()
		_, err = io.Copy(io.MultiWriter(to, watchdog{stalled, patience}), stream.Snapshot)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// A watchdog winds up its timer at every write.
type watchdog struct {
	timer *time.Timer
	limit time.Duration
}

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	return len(p), nil
}
