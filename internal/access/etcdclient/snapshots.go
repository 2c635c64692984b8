package etcdclient

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// AskSnapshotMark gives a text that changes whenever the member receives a snapshot of the leader's
// database. It is empty if there has been none since its etcd started.
func (o *Observer) AskSnapshotMark(ctx context.Context, target observed.Target) (string, error) {
	// Unlike the number of snapshots, the time that they took is not the same again after a restart.
	const metric = "etcd_snap_db_save_total_duration_seconds_sum "
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return o.dialer.Dial(ctx, target) },
		TLSClientConfig:   o.tlsConfig(func(state tls.ConnectionState) error { return o.verifyMember(state.PeerCertificates[0], target) }),
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, spec.URL(target.Host, target.Port)+"/metrics", nil)
	if err != nil {
		return "", err
	}
	reply, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
		if mark, found := strings.CutPrefix(lines.Text(), metric); mark == "0" && found {
			return "", nil
		} else if found {
			return mark, nil
		}
	}
	return "", errors.New("its metrics do not tell: " + reply.Status)
}
