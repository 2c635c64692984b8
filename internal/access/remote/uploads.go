package remote

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/etcdgen/etcdgen/internal/member"
)

// UploadStatus asks the member's agent from its own machine. It is zero if that does not tell.
func (s *Session) UploadStatus(ctx context.Context, port int) (status member.UploadStatus) {
	output, _ := s.call(ctx, "ask", fmt.Sprintf("http://127.0.0.1:%d%s", port, member.AgentStatusPath))
	_ = json.Unmarshal([]byte(output), &status)
	return status
}
