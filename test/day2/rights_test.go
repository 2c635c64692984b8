//go:build linux

package day2

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func changeLimits(h *history) {
	h.keepCopy()
	h.hasLimits = !h.hasLimits
	h.render()
	h.risky("apply", file)
}

func (h *history) appCertificate() tls.Certificate {
	dir := h.bed.Out("clients", "app")
	return must.Get(tls.LoadX509KeyPair(dir+"/client.crt", dir+"/client.key"))
}

func revoke(h *history) {
	h.keepCopy()
	if certificate := h.appCertificate(); h.etcdgen("certs", "revoke", file, "app") {
		h.revoked = append(h.revoked, certificate)
		h.risky("apply", file)
	}
}

// checkRights comes once the cluster is healthy.
func (h *history) checkRights() {
	h.require(rightsHold, within(testbed.Patience, func() error {
		if !h.etcdgen("apply", file) {
			return errors.New("apply fails")
		}
		return nil
	}))
	for _, m := range h.members() {
		h.require(rightsHold, within(testbed.Patience, func() error {
			err := h.readCanary(m, h.appCertificate())
			if h.hasLimits && errors.Is(err, rpctypes.ErrPermissionDenied) || !h.hasLimits && err == nil {
				return nil
			}
			return fmt.Errorf("with limits %t, a read on %s gives: %w", h.hasLimits, m.Name, err)
		}))
		for _, certificate := range h.revoked {
			if err := h.readCanary(m, certificate); err == nil || errors.Is(err, rpctypes.ErrPermissionDenied) {
				h.require(rightsHold, fmt.Errorf("%s accepts a revoked certificate", m.Name))
			}
		}
	}
}

func (h *history) readCanary(m *testbed.Machine, certificate tls.Certificate) error {
	connection := must.Get(h.clients.dial(m, certificate, h.bed.TLS("app").RootCAs))
	defer connection.Close()
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	_, err := pb.NewKVClient(connection).Range(ctx, &pb.RangeRequest{Key: []byte(canary)})
	return rpctypes.Error(err)
}
