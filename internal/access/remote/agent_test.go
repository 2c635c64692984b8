//go:build linux

package remote

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// It has etcd's data in the clear, and only an agent that uploads gives its room back.
func TestTheSpoolGoesWithTheUploads(t *testing.T) {
	const file = member.AgentSpool + "/0000000000000000002.changes"
	m := newMachine(t)
	m.write(file, "changes")
	s := m.login()
	var uploading settings.Agent
	uploading.Backups.Store.URL = "s3://bucket"
	must.Succeed(t, s.InstallAgent(t.Context(), "", uploading, ""))
	m.wantFiles("with a store", map[string]string{file: "changes"})
	must.Succeed(t, s.InstallAgent(t.Context(), "", settings.Agent{}, ""))
	m.wantFiles("without a store", map[string]string{file: absent})
}

func TestASilentAgentIsReportedWithTheReason(t *testing.T) {
	m := newMachine(t)
	m.fake("journalctl", "echo started")
	m.fake("curl", `case "$*" in *-sS*) echo 'curl: (28) Operation timed out' >&2 ;; esac; exit 28`)
	s := m.login()
	err := s.AgentAnswers(t.Context(), 2382)
	wantCommandError(t, err, "timed out")
	wantCommandError(t, err, "started")
	m.fake("curl", "printf '%s\\n' '# HELP' 'etcdgen_agent_info 1'")
	must.Succeed(t, s.AgentAnswers(t.Context(), 2382))
}
