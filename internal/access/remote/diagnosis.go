package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Space measures the data disk.
func (s *Session) Space(ctx context.Context) (*observed.Space, error) {
	output, err := s.call(ctx, "space")
	return parseSpace(output), err
}

func parseSpace(output string) *observed.Space {
	var all, free, blockSize, dataKiB, unpackedKiB int64
	// A file system in memory may count no blocks at all.
	if _, err := fmt.Sscan(output, &all, &free, &blockSize, &dataKiB, &unpackedKiB); err != nil || all == 0 {
		return nil
	}
	return &observed.Space{Free: free * blockSize, Data: dataKiB << 10, Unpacked: unpackedKiB << 10}
}

var raftCommit = regexp.MustCompile(`commit: (\d+)`)

// Diagnose changes nothing. What cannot be read is left out.
func (s *Session) Diagnose(ctx context.Context) observed.Diagnosis {
	output, _ := s.call(ctx, "diagnose") // the next request fails too, if the session has ended
	part := splitParts(output)
	d := observed.Diagnosis{Space: parseSpace(part["space"]), Complaint: observed.Message(part["complaint"])}
	d.Leftovers = parseLeftovers(part["leftover"])
	d.Failure, d.Cause = observed.LastFailure(part["journal"])
	if json.Unmarshal([]byte(part["peers"]), &d.Peers) != nil {
		d.Peers = nil
	}
	// Only a running etcd gives its peers. The index that an earlier run logged would be out of date.
	if match := raftCommit.FindStringSubmatch(part["raft"]); match != nil && d.Peers != nil {
		d.CommitIndex, _ = strconv.ParseUint(match[1], 10, 64) // it is a number
	}
	return d
}
