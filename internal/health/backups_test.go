package health

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestStatusTellsWhatTheAgentsDo(t *testing.T) {
	c := must.Get(spec.Parse("c.yaml", []byte("name: c\ndomain: etcd.test\nplatform: aws\n"+
		"members: [{name: a}, {name: b}, {name: c}]\nbackups: {to: s3://bucket, encryptTo: []}")))
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	type agent = member.AgentStatus
	for name, test := range map[string]struct {
		change        func(uploader, other *agent)
		line, warning string
	}{
		"all is well": {func(_, _ *agent) {}, "until 5s ago (revision 9) is in s3://bucket", ""},
		"another store": {
			func(u, o *agent) { u.Store, o.Store = "s3://old", "s3://old" },
			"is in s3://old", "the agent on a, b uploads to s3://old, and the file names s3://bucket",
		},
		"another endpoint": {func(_, o *agent) { o.Endpoint = "https://old" }, "5s ago", "b uploads to the store at https://old"},
		"other recipients": {func(u, _ *agent) { u.Recipients = []string{"age1x"} }, "5s ago", "a encrypts to age1x"},
		"a stale list":     {func(_, o *agent) { o.Members = append(o.Members, "d") }, "5s ago", "only while a, b, c, d serve"},
		"an older agent":   {func(_, o *agent) { *o = agent{} }, "5s ago", "b is of an earlier release"},
		"a clock that was ahead": {
			func(u, o *agent) {
				u.Uploading, u.SafeTime, o.SafeTime = false, now.Add(-time.Hour), now.Add(time.Hour)
			},
			"1h0m0s ago", "the backups are 1h0m0s behind",
		},
		"damage that only the uploader knows of": {
			func(u, o *agent) { u.SafeTime, o.SafeTime = time.Time{}, now }, "no agent knows of one", "repairs damage",
		},
		"a store that is down": {func(u, _ *agent) { u.Error = "down" }, "5s ago", "no backups are being uploaded; a: down"},
		"a failed snapshot":    {func(u, _ *agent) { u.SnapshotError = "full" }, "5s ago", "no snapshots are being uploaded; a: full"},
		"a wait": {
			func(_, o *agent) { o.Waits = []member.Wait{{Topic: member.WaitsToDefrag, Cause: "no room"}} },
			"5s ago", "the agent of b waits: the database is not defragmented yet: no room",
		},
	} {
		other := agent{Members: []string{"a", "b", "c"}, Store: "s3://bucket", UploadStatus: member.UploadStatus{Now: now}}
		uploader := other
		uploader.Uploading, uploader.SafeTime, uploader.SafeRevision, uploader.SnapshotTime = true, now.Add(-5*time.Second), 9, now
		test.change(&uploader, &other)
		a := assessment{Report: &Report{}, cluster: c, evidence: Evidence{Agents: map[string]agent{"a": uploader, "b": other}}}
		a.addBackups()
		warnings := strings.Join(a.Warnings, "\n")
		if !strings.Contains(a.Backups.String(), test.line) || !strings.Contains(warnings, test.warning) ||
			test.warning == "" && warnings != "" {
			t.Errorf("%s: got %s, with the warnings %q", name, a.Backups, warnings)
		}
	}
}
