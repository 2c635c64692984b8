package remote

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etcdgen/etcdgen/internal/member"
)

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
