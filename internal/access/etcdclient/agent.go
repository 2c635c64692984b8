package etcdclient

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// AskAgent asks a member's agent, at its own port, what it does.
func (o *Observer) AskAgent(ctx context.Context, target observed.Target) (member.AgentStatus, error) {
	return AskAgent(ctx, o.dialer, target)
}

// AskAgent is [Observer.AskAgent] for a caller that has no use for etcd.
func AskAgent(ctx context.Context, dialer Dialer, target observed.Target) (status member.AgentStatus, err error) {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return dialer.Dial(ctx, target) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+target.Address()+member.AgentStatusPath, nil)
	if err != nil {
		return status, err
	}
	reply, err := client.Do(request)
	if err != nil {
		return status, err
	}
	defer reply.Body.Close()
	return status, json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(&status)
}
