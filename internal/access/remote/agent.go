package remote

import (
	"context"
	"strconv"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/member"
)

// Architecture is the machine's, by Go's name.
func (s *Session) Architecture(ctx context.Context) (string, error) {
	name, err := s.call(ctx, "architecture")
	if goName, known := map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[name]; known {
		return goName, err
	}
	return name, err
}

// AgentDigest is the SHA-256 of the machine's agent, or empty if it has none.
func (s *Session) AgentDigest(ctx context.Context) (string, error) {
	return s.call(ctx, "agent_digest")
}

// InstallAgent starts the agent anew. With no path, the member keeps the program that it
// has. With no credentials it keeps those that it has, if the settings need any.
func (s *Session) InstallAgent(ctx context.Context, program string, settings settings.Agent, credentials string) error {
	keys := ""
	if credentials != "" {
		if err := s.stage(ctx, member.FileEntry(s.root+member.AgentCredentials, 0o600, member.User, credentials)); err != nil {
			return err
		}
		keys = "staged"
	} else if settings.Backups.NeedsCredentials() {
		keys = "keep"
	}
	hasProgram := ""
	if program != "" {
		if err := s.sendFile(ctx, "receive_agent", program); err != nil {
			return err
		}
		hasProgram = "yes"
	}
	uploads := ""
	if settings.Backups.IsSet() {
		uploads = "yes"
	}
	return s.do(ctx, "start_agent", settings.Text(), hasProgram, keys, uploads)
}

// AgentAnswers fails unless the agent serves on that port.
func (s *Session) AgentAnswers(ctx context.Context, port int) error {
	return s.do(ctx, "agent_answers", strconv.Itoa(port))
}

// RemoveAgent stops the agent and deletes its files, but for its unit.
func (s *Session) RemoveAgent(ctx context.Context) error { return s.do(ctx, "remove_agent") }
