package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// A Backup is one run of the command of that name. It has one of Path, URL and Out.
type Backup struct {
	Store   secrets.Store
	Secrets *secrets.Secrets
	Options fleet.Options
	Now     time.Time

	// Path is a file, or a directory in which the snapshot gets its [Name].
	Path string
	URL  target.URL
	Out  io.Writer
}

// Run saves a snapshot. The result's Path is the file or the object, or empty for Out.
func (b Backup) Run(ctx context.Context) (info etcddb.Info, err error) {
	if err := b.Store.Cluster.CheckMayUseStore(); err != nil && b.URL != "" {
		return info, err
	}
	saver := Saver{Path: b.Path, Timeout: b.Options.Timeout, Log: b.Options.Log}
	if b.Path == "" {
		// A snapshot is verified before any of it is passed on.
		if saver.Path, err = etcddb.TempDir("backup"); err != nil {
			return info, err
		}
		defer os.RemoveAll(saver.Path) //nolint:errcheck // nothing is left to do about it
	}
	if stat, err := os.Stat(saver.Path); err == nil && stat.IsDir() {
		saver.Path = filepath.Join(saver.Path, Name(b.Store.Cluster.Name, b.Now))
	}
	if err := checkPlace(saver.Path); err != nil {
		return info, err
	}
	view, err := fleet.Look(ctx, b.Store, b.Secrets, b.Options)
	if err != nil {
		return info, err
	}
	defer view.Close()
	view.WarnIfBehind()
	switch {
	case b.URL != "":
		return b.upload(ctx, saver, view)
	case view.Report.Quorum:
		info, err = saver.FromCluster(ctx, view.Etcd, view.Report)
	default:
		info, err = b.saveWithoutQuorum(ctx, saver, view)
	}
	if err == nil && b.Out != nil {
		err = b.writeOut(ctx, info)
		info.Path = ""
	}
	return info, err
}

// saveWithoutQuorum tries SSH first, since a member that has had no quorum since it started answers no client.
func (b Backup) saveWithoutQuorum(ctx context.Context, saver Saver, view *fleet.View) (etcddb.Info, error) {
	info, err := etcddb.Info{}, errNoSurvivor
	// Not the view's logins, which have not checked that the machines are this cluster's.
	options := fleet.Options{Via: route.Via(view.Report.Via), Timeout: saver.Timeout, Log: io.Discard}
	if f, openErr := fleet.Open(ctx, b.Store, b.Secrets, options); openErr != nil {
		fmt.Fprintln(saver.Log, "warning:", openErr)
	} else {
		info, err = saver.fromSurvivor(ctx, f)
		f.Close()
	}
	if errors.Is(err, errNoSurvivor) {
		info, err = saver.FromCluster(ctx, view.Etcd, view.Report)
	}
	if err == nil {
		fmt.Fprintln(saver.Log, "warning: the cluster has no quorum, so the snapshot may lack the latest writes")
	}
	return info, err
}

// upload makes the snapshot a series of its own with the latest one's number, so that it
// does not hide the changes that an agent adds to that one. After a rollback it takes the next.
func (b Backup) upload(ctx context.Context, saver Saver, view *fleet.View) (info etcddb.Info, err error) {
	// It would count as a backup of all that was written until now.
	if !view.Report.Quorum {
		return info, problem.New("the cluster has no quorum, so a snapshot may lack writes, and is not uploaded",
			"save it to a file with "+view.Report.Hint("backup", "--to", "PATH"))
	}
	recipients, err := view.Cluster.BackupRecipients()
	if err != nil {
		return info, err
	}
	store, err := pitr.OpenStore(view.Cluster, b.URL)
	if err != nil {
		return info, err
	}
	history, err := store.Heads(ctx, view.Cluster.Name, view.Report.ClusterID)
	if err != nil {
		return info, err
	}
	if err := checkRecipients(ctx, view, b.URL, history, recipients); err != nil {
		return info, err
	}
	began := time.Now()
	if info, err = saver.FromCluster(ctx, view.Etcd, view.Report); err != nil {
		return info, err
	}
	id := s3store.NewSeriesID(history.Cluster, history.ID, max(history.LastNumber(), 1))
	head := s3store.Head{RestoredFrom: history.RestoredFrom, Replaces: history.Replaced(view.Report.Recorded)}
	if head.RolledBack, err = b.isRolledBack(ctx, view, history, info.Revision); err != nil {
		return info, err
	} else if head.RolledBack {
		id.Number++
	}
	if view.Cluster.UploadsBackups() {
		head.Retain = view.Cluster.Backups.Retain
	}
	writer, err := store.Begin(id, head, recipients)
	if err != nil {
		return info, err
	}
	at := s3store.Checkpoint{Revision: info.Revision, Began: began, Time: time.Now()}
	stored, err := writer.PutSnapshot(ctx, at, func(to io.Writer) error { return b.copy(to, info, "uploading") })
	info.Path = string(store.URL) + "/" + stored.Name
	return info, err
}

// isRolledBack reports whether the store had a revision that the cluster has not reached since.
func (b Backup) isRolledBack(ctx context.Context, view *fleet.View, history *s3store.History, saved int64) (bool, error) {
	stored := history.Reached()
	if stored <= saved {
		return false, nil
	}
	// The member that was copied may only have been behind, which a linearizable read is not.
	source, err := Source(view.Report, nil)
	if err != nil {
		return false, err
	}
	client, err := view.Etcd.Client(source.Target)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, b.Options.Timeout)
	defer cancel()
	reply, err := client.Get(ctx, member.AgentKeys)
	if err != nil {
		return false, fmt.Errorf("cannot read etcd's revision: %w", err)
	}
	return reply.Header.Revision < stored, nil
}

// writeOut ends with the context, even if the reader takes nothing.
func (b Backup) writeOut(ctx context.Context, info etcddb.Info) (err error) {
	copied := make(chan error, 1)
	go func() { copied <- b.copy(b.Out, info, "writing") }()
	select {
	case err = <-copied:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("the snapshot was not written whole: %w", err)
	}
	return nil
}

func (b Backup) copy(to io.Writer, info etcddb.Info, job string) error {
	file, err := os.Open(info.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.MultiWriter(to, etcddb.NewMeter(b.Options.Log, job, info.Size)), file)
	return err
}
