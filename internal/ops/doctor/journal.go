package doctor

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
)

// safeFields are those of etcd's log that never quote a request. A slow request is
// logged with its keys, and a list of what to leave out would miss the next such field.
var safeFields = regexp.MustCompile(`^(level|ts|logger|caller|msg|error|stacktrace|took|duration|expected-duration|` +
	`(local|remote|from|to|peer|leader|cluster|member|added|removed|promoted)-[\w-]*|[\w-]*-(version|index|revision|size))$`)

var (
	// journalPrefix is the time, the host and, as its group, the process.
	journalPrefix = regexp.MustCompile(`^[\w:.+-]+ (?:[\w:.+-]* ){0,5}?(\S+): `)
	// entryStart is how an entry of etcd's begins, in its two formats. The group comes before the fields.
	entryStart = regexp.MustCompile(`^()\{"level":|^(\d{4}-\d\d-\d\d\S*\s+(?:debug|info|warn|error|d?panic|fatal)\s.*?)\{"`)
)

// longestText is more than a script or systemd says in one line, and far less than the 48 KiB at which journald splits one.
const longestText = 2000

const leftOut = "[left out: part of a longer line, which may quote a request]"

// withoutRequests keeps only the safe fields of each of etcd's log entries.
//
// journald splits a long entry into several lines, of which only the first looks like one. They are
// joined again. If the first is missing, the others are still known: each is long, but for the last, which ends in a brace.
func withoutRequests(journal string) string {
	var text strings.Builder
	// unfinished has the fields so far of each process's split entry.
	unfinished := map[string]string{}
	for line := range strings.Lines(journal) {
		prefix, process := "", ""
		if match := journalPrefix.FindStringSubmatch(line); match != nil {
			prefix, process = match[0], match[1]
		}
		message := strings.TrimSuffix(line[len(prefix):], "\n")
		head, fields := "", ""
		if match := entryStart.FindStringSubmatch(message); match != nil {
			head, fields = match[2], message[len(match[2]):]
		} else if earlier, ok := unfinished[process]; ok {
			fields = earlier + message
		}
		delete(unfinished, process)
		switch safe, whole := onlySafe(fields); {
		case whole:
			message = head + safe
		case fields != "":
			unfinished[process], message = fields, head+leftOut
		case len(message) > longestText || strings.HasSuffix(strings.TrimSpace(message), "}") || strings.Contains(message, `{"`):
			message = leftOut
		}
		text.WriteString(prefix + message + "\n")
	}
	return text.String()
}

func onlySafe(object string) (safe string, whole bool) {
	var fields map[string]json.RawMessage
	if !strings.HasSuffix(strings.TrimSpace(object), "}") || json.Unmarshal([]byte(object), &fields) != nil {
		return "", false
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return !safeFields.MatchString(name) })
	kept, _ := json.Marshal(fields) // they were JSON already
	return string(kept), true
}
