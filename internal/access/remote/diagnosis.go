package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Space measures the data disk.
func (s *Session) Space(ctx context.Context) (*observed.Space, error) {
	output, err := s.call(ctx, "space")
	return parseSpace(output), err
}

func parseSpace(output string) *observed.Space {
	var all, free, blockSize, dataKiB int64
	// A file system in memory may count no blocks at all.
	if _, err := fmt.Sscan(output, &all, &free, &blockSize, &dataKiB); err != nil || all == 0 {
		return nil
	}
	return &observed.Space{Free: free * blockSize, Data: dataKiB << 10}
}

// Survey logs in, reads the machine's state and diagnosis, and logs out. It writes nothing there.
func Survey(ctx context.Context, login ssh.Login) (observed.State, observed.Diagnosis, error) {
	return survey(ctx, login, "")
}

func survey(ctx context.Context, login ssh.Login, root string) (observed.State, observed.Diagnosis, error) {
	stream, err := startShell(login)
	if err != nil {
		return observed.State{}, observed.Diagnosis{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	request := fmt.Sprintf("echo %s; survey </dev/null && printf '\\0'; exit\n", ssh.Ready)
	_, _ = io.WriteString(stream, functions(root)+request) // AwaitReady tells why not
	var output string
	if err = stream.AwaitReady(); err == nil {
		if output, err = stream.ReadString(0); err != nil {
			err = stream.Failure()
		}
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("no answer over SSH within the timeout")
	}
	if err != nil {
		return observed.State{}, observed.Diagnosis{}, err
	}
	state, err := parseState(output)
	return state, parseDiagnosis(splitParts(output)), err
}

var raftCommit = regexp.MustCompile(`commit: (\d+)`)

func parseDiagnosis(part map[string]string) observed.Diagnosis {
	d := observed.Diagnosis{Space: parseSpace(part["space"])}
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

// lastFailure reads the lines that survey.sh has picked, from the newest back to one that shows progress.
func lastFailure(journal string) (observed.Failure, string) {
	failure, cause := observed.NoFailure, ""
	for _, line := range slices.Backward(strings.Split(strings.TrimSpace(journal), "\n")) {
		var entry struct{ Level, Msg, Error string }
		_ = json.Unmarshal([]byte(line), &entry) // the scripts and the Go runtime log plain text
		switch {
		case entry.Level == "fatal" || entry.Level == "panic":
			// Go repeats a panic's message below it, without the error.
			text := strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
			if failure == observed.NoFailure || strings.Contains(cause, entry.Msg) {
				return classify(text, entry.Level == "panic"), text
			}
			return failure, cause
		case failure != observed.NoFailure:
			return failure, cause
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
