package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	d := observed.Diagnosis{Space: parseSpace(part["space"]), Complaint: parseEntry(part["complaint"]).text}
	d.Failure, d.Cause = lastFailure(part["journal"])
	if json.Unmarshal([]byte(part["peers"]), &d.Peers) != nil {
		d.Peers = nil
	}
	// Only a running etcd gives its peers. The index that an earlier run logged would be out of date.
	if match := raftCommit.FindStringSubmatch(part["raft"]); match != nil && d.Peers != nil {
		d.CommitIndex, _ = strconv.ParseUint(match[1], 10, 64) // it is a number
	}
	return d
}

// A logEntry is a line of the journal. The scripts and the Go runtime log plain text, which has no level.
type logEntry struct{ Level, Msg, Error, text string }

func parseEntry(line string) (entry logEntry) {
	if entry.text = strings.TrimSpace(line); json.Unmarshal([]byte(line), &entry) == nil {
		entry.text = strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
	}
	return entry
}

// lastFailure reads the lines that diagnose.sh has picked, from the newest back to one that shows progress.
func lastFailure(journal string) (observed.Failure, string) {
	failure, cause := observed.NoFailure, ""
	for _, line := range slices.Backward(strings.Split(strings.TrimSpace(journal), "\n")) {
		switch entry := parseEntry(line); {
		case entry.Level == "fatal" || entry.Level == "panic":
			// Go repeats a panic's message below it, without the error.
			if failure == observed.NoFailure || strings.Contains(cause, entry.Msg) {
				return classify(entry.text, entry.Level == "panic"), entry.text
			}
			return failure, cause
		case failure != observed.NoFailure:
			return failure, cause
		case strings.HasPrefix(line, "waiting: ") && strings.HasSuffix(line, "etcdgen apply"):
			return observed.WaitingForApply, line
		case strings.HasPrefix(line, "waiting: "):
			return observed.Waiting, line
		case strings.HasPrefix(line, "panic"), strings.HasPrefix(line, "fatal error"), strings.HasPrefix(line, "Error"):
			failure, cause = classify(line, !strings.HasPrefix(line, "Error")), line
		default:
			return observed.NoFailure, ""
		}
	}
	return failure, cause
}

var (
	corruptLog      = regexp.MustCompile(`(?i)\bwal(pb)?\b|tocommit|raft log|\bsnap: `)
	corruptDatabase = regexp.MustCompile(`(?i)database|bolt|backend|freepages|\bpage\b|checksum|corrupt|inconsisten|` +
		`unmarshal|mvccpb|fatal error: fault|assertion failed|out of range`)
	// These say nothing about the data, whichever file they name.
	notCorruption = regexp.MustCompile(`(?i)permission denied|read-only file system|too many open files|` +
		`cannot allocate|already locked|\bversion\b.*\b(higher|lower|downgrad|support)|downgrad`)
)

func classify(cause string, panicked bool) observed.Failure {
	switch {
	case strings.Contains(cause, "no space left"):
		return observed.DiskFull
	case notCorruption.MatchString(cause):
		return observed.Crash
	// The database is missing or behind the log, though the message goes on to name a snapshot file.
	case strings.Contains(cause, "failed to recover v3 backend"):
		return observed.CorruptDatabase
	case corruptLog.MatchString(cause):
		return observed.CorruptLog
	case corruptDatabase.MatchString(cause):
		return observed.CorruptDatabase
	case panicked:
		return observed.Panic
	}
	return observed.Crash
}
