package observed

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A logEntry is a line of the journal. The scripts and the Go runtime log plain text, which has no level.
type logEntry struct{ Level, Msg, Error, text string }

func parseEntry(line string) (entry logEntry) {
	if entry.text = strings.TrimSpace(line); json.Unmarshal([]byte(line), &entry) == nil {
		entry.text = strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
	}
	return entry
}

// Message is what a line of the journal says.
func Message(line string) string { return parseEntry(line).text }

// LastFailure reads the lines that the script telling_lines has picked, from the newest back to one that shows progress.
func LastFailure(journal string) (Failure, string) {
	failure, cause := NoFailure, ""
	for _, line := range slices.Backward(strings.Split(strings.TrimSpace(journal), "\n")) {
		switch entry := parseEntry(line); {
		case entry.Level == "fatal" || entry.Level == "panic":
			// Go repeats a panic's message below it, without the error.
			if failure == NoFailure || strings.Contains(cause, entry.Msg) {
				return classify(entry.text, entry.Level == "panic"), entry.text
			}
			return failure, cause
		case failure != NoFailure:
			return failure, cause
		case strings.HasPrefix(line, "waiting: ") && strings.HasSuffix(line, "etcdgen apply"):
			return WaitingForApply, line
		case strings.HasPrefix(line, "waiting: "):
			return Waiting, line
		case strings.HasPrefix(line, "panic"), strings.HasPrefix(line, "fatal error"), strings.HasPrefix(line, "Error"):
			failure, cause = classify(line, !strings.HasPrefix(line, "Error")), line
		default:
			return NoFailure, ""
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

func classify(cause string, panicked bool) Failure {
	switch {
	case strings.Contains(cause, "no space left"):
		return DiskFull
	case strings.Contains(cause, "found data inconsistency with peers"):
		return HashMismatch
	case notCorruption.MatchString(cause):
		return Crash
	// The database is missing or behind the log, though the message goes on to name a snapshot file.
	case strings.Contains(cause, "failed to recover v3 backend"):
		return CorruptDatabase
	case corruptLog.MatchString(cause):
		return CorruptLog
	case corruptDatabase.MatchString(cause):
		return CorruptDatabase
	case panicked:
		return Panic
	}
	return Crash
}
