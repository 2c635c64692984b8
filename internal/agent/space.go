package agent

import (
	"math"
	"os"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

const database = member.EtcdData + "/snap/db"

func quotaSetting() string { return member.ReadEnv(member.EtcdEnv)["ETCD_QUOTA_BACKEND_BYTES"] }

// A disk is the file system of etcd's data.
type disk struct{ size, free, database, quota int64 }

func measureDisk() (d disk, known bool) {
	d.size, d.free, known = fileSystem(member.DataDir)
	if info, err := os.Stat(database); err == nil {
		d.database = info.Size()
	}
	if d.quota, _ = strconv.ParseInt(quotaSetting(), 10, 64); d.quota <= 0 {
		d.quota = etcdconfig.DefaultQuota
	}
	return d, known
}

// freeSpace is nil for a file system without a size.
func freeSpace() *int64 {
	if d, known := measureDisk(); known {
		return &d.free
	}
	return nil
}

// needed lets etcd defragment its database, and start three files of its log.
func (d disk) needed() int64 { return d.database + 3*health.LogSegment }

// reserved is the free space that no backup may take: enough for the database to reach its
// quota and for the log, or half of a disk that is too small for that. etcd-backup has the same rule.
func (d disk) reserved() int64 { return max(d.needed(), min(d.quota+6*health.LogSegment, d.size/2)) }

// spareRoom is what the spool may still take. Without a size, only its own limit holds.
func spareRoom() int64 {
	d, known := measureDisk()
	if !known {
		return math.MaxInt64
	}
	return d.free - d.reserved()
}
