package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/status"

	"github.com/etcdgen/etcdgen/internal/member"
)

func TestOnlyAnActionWithoutAnAnswerIsRecordedAsUnfinished(t *testing.T) {
	for err, want := range map[error]bool{
		context.Canceled:    true,
		rpctypes.ErrTimeout: true,
		status.FromContextError(context.DeadlineExceeded).Err(): true,
		fmt.Errorf("%w: %w", errNoReply, net.ErrClosed):         true,
		rpctypes.ErrPermissionDenied:                            false,
		errors.New("no space left on device"):                   false,
	} {
		a := agent{metrics: newMetrics("")}
		a.noteOutcome(member.AgentAction{Kind: member.Defragmented}, err)
		got := a.board.read().log.Actions[0].Error
		if strings.HasPrefix(got, member.Unfinished) != want || !strings.Contains(got, err.Error()) {
			t.Errorf("%v is recorded as %q", err, got)
		}
	}
}
