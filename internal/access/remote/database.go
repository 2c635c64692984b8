package remote

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// DatabasePath is where the member's database is, or "" if it has none.
func (s *Session) DatabasePath(ctx context.Context) (string, error) {
	return s.call(ctx, "database_path")
}

// databaseSize reads a hex dump of bbolt's first meta page. The file itself is up to 16 MiB longer.
func databaseSize(dump string) int64 {
	const magic, magicAt, pageSizeAt, pagesAt = 0xed0cdaed, 16, 24, 56
	page, err := hex.DecodeString(strings.Join(strings.Fields(dump), ""))
	if err != nil || len(page) < pagesAt+8 || binary.LittleEndian.Uint32(page[magicAt:]) != magic {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(page[pageSizeAt:])) * int64(binary.LittleEndian.Uint64(page[pagesAt:]))
}

var clusterHeader = regexp.MustCompile(`(?i)X-Etcd-Cluster-ID: *([0-9a-f]+)`)

// Hash asks etcd for its cluster ID, its revision and the hash of its keys. It asks on the peer
// port, since an etcd that has had no quorum since it started answers no client.
func (s *Session) Hash(ctx context.Context, state observed.State) (reply *pb.HashKVResponse, answered bool) {
	output, err := s.call(ctx, "ask_hash", spec.URL(state.PeerListener()))
	headers, body, _ := strings.Cut(output, "\r\n\r\n")
	if err != nil || json.Unmarshal([]byte(body), &reply) != nil || reply.GetHeader() == nil {
		return nil, false
	}
	var cluster member.ID
	if match := clusterHeader.FindStringSubmatch(headers); match != nil && cluster.UnmarshalText([]byte(match[1])) == nil {
		reply.Header.ClusterId = uint64(cluster)
	}
	return reply, true
}

// ErrDatabaseChanged means that a copy of a database may be torn.
var ErrDatabaseChanged = errors.New("the database changed while it was copied")

// CopyDatabase writes a database file and then its SHA-256, which is the form of a snapshot.
// Unless etcd is known to run, it waits a few seconds for a crash-looping one to let go of the file.
func (s *Session) CopyDatabase(ctx context.Context, path string, running bool, to io.Writer) error {
	wait := "10"
	if running {
		wait = "0"
	}
	// A reply in the session is text, so the bytes need a connection of their own.
	stream, err := startShell(ctx, s.Login, readScript("data.sh")+`send_database "$@"; exit`+"\n", path, wait)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer stream.CloseWith(ctx)()
	var size int64
	if _, err := fmt.Fscanln(stream.Reader, &size); err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(to, hash), stream.Reader, size); err != nil {
		return fmt.Errorf("cannot copy %s: %w", path, err)
	}
	theirs, err := stream.ReadString('\n')
	if err != nil {
		return stream.Failure()
	}
	if !strings.HasPrefix(theirs, fmt.Sprintf("%x ", hash.Sum(nil))) {
		return ErrDatabaseChanged
	}
	_, err = to.Write(hash.Sum(nil))
	return err
}

// walIdentity reads whose write-ahead log begins with these bytes, as od prints them.
// Every file of the log starts with a checksum record and a metadata record. The
// IDs are 0 if the file is damaged.
func walIdentity(encoded string) (cluster, self member.ID) {
	head, _ := hex.DecodeString(strings.Join(strings.Fields(encoded), "")) // what is damaged has no identity
	_, rest := nextWALRecord(head)
	record, _ := nextWALRecord(rest)
	const dataField = 3
	for len(record) > 0 {
		field, _, length := protowire.ConsumeField(record)
		if length < 0 {
			break
		}
		if field == dataField {
			var metadata pb.Metadata
			if data, _ := protowire.ConsumeBytes(record[1:]); metadata.Unmarshal(data) == nil {
				return member.ID(metadata.ClusterID), member.ID(metadata.NodeID)
			}
		}
		record = record[length:]
	}
	return 0, 0
}

// nextWALRecord splits off one frame: its length in the low 56 bits of eight bytes,
// then the record, padded to a multiple of eight.
func nextWALRecord(log []byte) (record, rest []byte) {
	if len(log) < 8 {
		return nil, nil
	}
	length := binary.LittleEndian.Uint64(log) & (1<<56 - 1)
	padded := (length + 7) &^ 7
	if padded > uint64(len(log)-8) {
		return nil, nil
	}
	return log[8:][:length], log[8+padded:]
}
