// Package etcddb works on a file of etcd's database, and needs no etcd: it checks a snapshot,
// cleans it for a restore, and replays changes onto it.
package etcddb

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
)

// Info describes a snapshot that has been verified.
type Info struct {
	Path string
	Size int64
	// SHA256 is that of the whole file.
	SHA256 string
	// Bare is true for a member's database file, which does not end in a hash.
	Bare bool
	// DatabaseSize is what counts against etcd's quota.
	DatabaseSize int64
	Revision     int64
	// LastEntry is the revision of the newest entry. A compaction can leave it below Revision.
	LastEntry int64
	// Keys counts those that exist at that revision.
	Keys int
	// Version is the cluster's series, with patch 0; zero if the members had not agreed on one yet.
	Version etcdconfig.Version
	// AuthEnabled is true if etcd's own authentication is on.
	AuthEnabled bool
	// Clients are those for which etcdgen has created a user.
	Clients []string
	// Alarms are the kinds of the alarms that are raised.
	Alarms []string
	// Downgrading is true if it was taken during a downgrade, which a cluster restored from it would go on with.
	Downgrading bool
}

func (i Info) String() string { return fmt.Sprintf("%d keys at revision %d", i.Keys, i.Revision) }

// Names in etcd's database.
var (
	keyBucket, metaBucket, clusterBucket = []byte("key"), []byte("meta"), []byte("cluster")
	authBucket, alarmBucket              = []byte("auth"), []byte("alarm")
	leaseBucket                          = []byte("lease")
	authEnabledKey                       = []byte("authEnabled")
	downgradeKey                         = []byte("downgrade")
	compactionMarks                      = [][]byte{[]byte("finishedCompactRev"), []byte("scheduledCompactRev")}
)

// VerifySnapshot checks the hash that ends a snapshot, and then reads all of it. It logs its
// progress. An error does not name the file, and reads as the rest of a sentence that does.
func VerifySnapshot(path string, log io.Writer) (Info, error) { return read(path, false, log) }

// VerifyAny is [VerifySnapshot] for a file that the user has named, which may also be a member's database.
func VerifyAny(path string, log io.Writer) (Info, error) {
	info, err := read(path, true, log)
	return info, inFile(path, err)
}

func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if packed, ok := errors.AsType[packedError](err); ok {
		return problem.InFile(path, packed.Error(), packed.remedy)
	}
	return problem.InFile(path, problem.Cause(err),
		"use a whole snapshot, as `etcdgen backup` or `etcdctl snapshot save` writes it, or a member's member/snap/db")
}

func read(path string, mayBeBare bool, log io.Writer) (Info, error) {
	info := Info{Path: path}
	if err := info.checkHash(mayBeBare, log); err != nil {
		return Info{}, err
	}
	if err := withDatabase(path, func(db *bolt.DB) error { return db.View(info.readDatabase) }); err != nil {
		return Info{}, fmt.Errorf("cannot be read as etcd's database: %w", err)
	}
	return info, nil
}

func (i *Info) checkHash(mayBeBare bool, log io.Writer) error {
	file, err := os.Open(i.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	if !stat.Mode().IsRegular() {
		return errors.New("is not a regular file; a directory or a pipe cannot be restored")
	}
	if err := checkUnpacked(file); err != nil {
		return err
	}
	// A database is a whole number of pages, and a snapshot's hash follows it.
	i.Size = stat.Size()
	i.Bare = mayBeBare && i.Size%512 == 0 && IsDatabase(i.Path)
	if !i.Bare && i.Size%512 != sha256.Size {
		return errors.New("is truncated, or no snapshot: it does not end in a hash")
	}
	hash, last := sha256.New(), make([]byte, sha256.Size)
	to := io.MultiWriter(hash, NewMeter(log, "verifying", i.Size))
	if _, err := io.CopyN(to, file, i.Size-sha256.Size); err != nil {
		return err
	}
	if _, err := io.ReadFull(file, last); err != nil {
		return err
	}
	if !i.Bare && !bytes.Equal(hash.Sum(nil), last) {
		return errors.New("is truncated or damaged: its hash does not match")
	}
	hash.Write(last)
	i.SHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	return nil
}

// withDatabase opens a database for reading.
func withDatabase(path string, use func(*bolt.DB) error) (err error) {
	// bbolt meets a damaged page with a panic, or a fault in its memory map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: 10 * time.Second})
	if err != nil {
		return err
	}
	defer db.Close()
	return use(db)
}

// readDatabase reads every bucket, to catch a database that was damaged before it was hashed.
func (i *Info) readDatabase(tx *bolt.Tx) error {
	if i.DatabaseSize = tx.Size(); i.DatabaseSize > i.Size {
		return errors.New("it is truncated")
	}
	if err := checkPages(tx); err != nil {
		return err
	}
	meta := tx.Bucket(metaBucket)
	if tx.Bucket(keyBucket) == nil || meta == nil {
		return errors.New("it has no key space")
	}
	if cluster := tx.Bucket(clusterBucket); cluster != nil {
		// Any series, since a restore must refuse most of those that etcdgen does not run.
		_, _ = fmt.Sscanf(string(cluster.Get([]byte("clusterVersion"))), "3.%d", &i.Version.Minor)
		var downgrade struct{ Enabled bool }
		i.Downgrading = json.Unmarshal(cluster.Get(downgradeKey), &downgrade) == nil && downgrade.Enabled
	}
	if auth := tx.Bucket(authBucket); auth != nil {
		i.AuthEnabled = bytes.Equal(auth.Get(authEnabledKey), []byte{1})
	}
	users := rbac.State{Roles: map[string][]rbac.Permission{}}
	err := tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		switch {
		case bytes.Equal(name, keyBucket):
			return i.readKeys(bucket, entriesPerPass)
		case bytes.Equal(name, alarmBucket):
			return bucket.ForEach(i.addAlarm)
		case bytes.Equal(name, rolesBucket):
			_ = bucket.ForEach(func(role, _ []byte) error { users.Roles[string(role)] = nil; return nil }) // it cannot fail
		}
		return bucket.ForEach(func(_, value []byte) error {
			if !isReadable(name, value) {
				return fmt.Errorf("an entry of the bucket %q is damaged", name)
			}
			return nil
		})
	})
	i.Revision, i.Clients = max(1, i.LastEntry, compactedIn(meta)), users.Clients()
	return err
}

// isReadable is false for a value at which etcd would panic as it starts, although etcdutl restores it.
func isReadable(bucket, value []byte) bool {
	switch {
	case bytes.Equal(bucket, usersBucket):
		return new(authpb.User).Unmarshal(value) == nil
	case bytes.Equal(bucket, rolesBucket):
		return new(authpb.Role).Unmarshal(value) == nil
	case bytes.Equal(bucket, leaseBucket):
		// A lease's type is in etcd's server module. This one's first fields are numbers too.
		return new(pb.ResponseHeader).Unmarshal(value) == nil
	}
	return true
}

func compactedIn(meta *bolt.Bucket) (revision int64) {
	for _, mark := range compactionMarks {
		revision = max(revision, revisionOf(meta.Get(mark)))
	}
	return revision
}

func (i *Info) addAlarm(stored, _ []byte) error {
	var alarm pb.AlarmMember
	if err := alarm.Unmarshal(stored); err != nil {
		return errors.New("an alarm is damaged")
	}
	i.Alarms = append(i.Alarms, alarm.Alarm.String())
	return nil
}

// A revision is stored as 8 bytes, "_" and 8 more; a deletion has a "t" after them.
const revisionSize = 17

func isRevision(stored []byte) bool {
	return (len(stored) == revisionSize || len(stored) == revisionSize+1) && stored[8] == '_'
}

func revisionOf(stored []byte) int64 {
	if len(stored) < revisionSize {
		return 0
	}
	return int64(binary.BigEndian.Uint64(stored))
}

// entriesPerPass bounds the memory that counting the keys takes.
const entriesPerPass = 800_000

// readKeys counts the keys by their 64-bit hashes, and only a share of them in each pass.
func (i *Info) readKeys(bucket *bolt.Bucket, perPass uint64) error {
	var entries uint64
	_ = bucket.ForEach(func(_, _ []byte) error { entries++; return nil }) // it cannot fail
	passes, seed, live := entries/perPass+1, maphash.MakeSeed(), map[uint64]struct{}{}
	var pair mvccpb.KeyValue
	for pass := range passes {
		var previous []byte
		err := bucket.ForEach(func(revision, value []byte) error {
			pair = mvccpb.KeyValue{Key: pair.Key[:0], Value: pair.Value[:0]}
			if !isRevision(revision) || bytes.Compare(revision, previous) <= 0 || pair.Unmarshal(value) != nil {
				return fmt.Errorf("an entry after revision %d is damaged", revisionOf(previous))
			}
			previous = revision
			switch hash := maphash.Bytes(seed, pair.Key); {
			case len(pair.Key) == 0, hash%passes != pass: // a restore leaves an entry without a key
			case len(revision) > revisionSize:
				delete(live, hash)
			default:
				live[hash] = struct{}{}
			}
			return nil
		})
		if err != nil {
			return err
		}
		i.Keys, i.LastEntry = i.Keys+len(live), revisionOf(previous)
		clear(live)
	}
	return nil
}

// IsDatabase reports whether a file begins as etcd's database does.
func IsDatabase(path string) bool {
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
