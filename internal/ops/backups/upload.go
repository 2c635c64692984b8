package backups

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Destination takes a snapshot from the operator.
type Destination struct {
	store      *s3store.Store
	recipients []string
	history    *s3store.History
}

// OpenDestination fails if the store cannot be listed, or if the file does not say how to encrypt.
func OpenDestination(ctx context.Context, c *spec.Cluster, url target.URL, id member.ID) (d Destination, err error) {
	if d.recipients, err = c.BackupRecipients(); err != nil {
		return d, err
	}
	if d.store, err = OpenStore(c, url); err != nil {
		return d, err
	}
	d.history, err = d.store.Heads(ctx, c.Name, id)
	return d, err
}

// Upload stores a snapshot that was taken since began, and gives its URL. It is a series of its
// own with the latest one's number, so that it does not hide the changes that an agent adds to that.
func (d Destination) Upload(ctx context.Context, info snapshot.Info, began time.Time, log io.Writer) (string, error) {
	id := s3store.NewSeriesID(d.history.Cluster, d.history.ID, max(d.history.LastNumber(), 1))
	writer, err := d.store.Begin(id, s3store.Head{RestoredFrom: d.history.RestoredFrom}, d.recipients)
	if err != nil {
		return "", err
	}
	file, err := os.Open(info.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	at := s3store.Checkpoint{Revision: info.Revision, Began: began, Time: time.Now()}
	stored, err := writer.PutSnapshot(ctx, at, func(to io.Writer) error {
		_, err := io.Copy(io.MultiWriter(to, snapshot.NewMeter(log, "uploading", info.Size)), file)
		return err
	})
	return string(d.store.URL) + "/" + stored.Name, err
}
