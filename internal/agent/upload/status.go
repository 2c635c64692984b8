package upload

import (
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Status is as of the last step, so it asks nobody.
func (u *Uploader) Status() member.UploadStatus {
	u.mu.Lock()
	defer u.mu.Unlock()
	status := u.status
	// By the time that has passed, so that a clock which was set back since hides nothing.
	if now := time.Now(); !status.SafeTime.IsZero() {
		status.SafeTime = now.Add(-now.Sub(status.SafeTime))
	}
	return status
}

func (u *Uploader) update(change func(*member.UploadStatus)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change(&u.status)
}

// noteSafe is for a series that restores, and has every write that was acknowledged before the time.
func (u *Uploader) noteSafe(head s3store.Head, at time.Time) {
	u.update(func(s *member.UploadStatus) {
		// A time that is still to come is from a wrong clock.
		if at.After(s.SafeTime) && !at.After(time.Now()) {
			s.SafeTime = at
		}
		s.SafeRevision, s.SnapshotTime = max(head.Revision, head.Snapshot.Revision), head.Snapshot.Time
		s.SnapshotSeries = head.Snapshot.Etcd
	})
}

// forgetSafe is for backups whose newest point does not restore.
func (u *Uploader) forgetSafe() {
	u.update(func(s *member.UploadStatus) { s.SafeTime, s.SafeRevision = time.Time{}, 0 })
}

func (u *Uploader) setError(topic member.WaitTopic, err error) {
	u.Waiting(topic, err)
	text := ""
	if err != nil {
		text = problem.OneLine(err)
	}
	u.update(func(s *member.UploadStatus) {
		if topic == member.WaitsForSnapshot {
			s.SnapshotError = text
		} else {
			s.Error = text
		}
	})
}
