package etcdclient

import (
	"context"
	"encoding/json"
	"io"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// AskAgent asks a member's agent, at its own port, what it does.
func (o *Observer) AskAgent(ctx context.Context, target observed.Target) (member.AgentStatus, error) {
	return AskAgent(ctx, o.dialer, target)
}

// AskAgent is [Observer.AskAgent] for a caller that has no use for etcd.
func AskAgent(ctx context.Context, dialer Dialer, target observed.Target) (status member.AgentStatus, err error) {
	reply, err := httpGet(ctx, dialer, target, "http://"+target.Address()+member.AgentStatusPath, nil)
	if err != nil {
		return status, err
	}
	defer reply.Body.Close()
	return status, json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(&status)
}
