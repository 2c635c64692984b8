package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/agent/upload"
	"github.com/etcdgen/etcdgen/internal/agent/watch"
	"github.com/etcdgen/etcdgen/internal/awsprofile"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// setUpBackups leaves the uploader nil if there are none to upload.
func (a *agent) setUpBackups() (err error) {
	settings := a.settings.Backups
	if !settings.IsSet() {
		return nil
	}
	var keys awsprofile.Credentials
	if settings.NeedsCredentials() {
		if keys, err = awsprofile.Read(member.AgentCredentials, ""); err != nil {
			return problem.InFile(member.AgentCredentials, problem.Cause(err), "run `etcdgen apply`, which delivers it")
		}
	}
	store, err := s3store.Open(settings.Store, keys)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", settings.Store.URL, err)
	}
	a.uploader = &upload.Uploader{
		Settings: settings, Store: store, Spool: spool.Open(member.AgentSpool, spareRoom),
		Connect: connect, Say: a.journal.say, Waiting: a.journal.waiting,
	}
	a.metrics.addBackups(a.uploader.Status)
	return nil
}

// connect gives the uploader a session of its own, since it keeps that for as long as etcd runs.
func connect(ctx context.Context) (upload.Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := dial(ctx)
	if err != nil {
		return upload.Connection{}, err
	}
	endpoint := watch.NewEndpoint(s.client.Endpoints()[0], s.tls)
	closeBoth := func() {
		endpoint.Close()
		s.close()
	}
	return upload.Connection{
		Client: s.client, Endpoint: endpoint, Member: s.self.Member, Close: closeBoth, Others: dialOthers, RunsSince: s.runsSince,
	}, nil
}

// runsSince asks all members at once, and waits only for the first that says yes.
func (s *session) runsSince(ctx context.Context, since time.Time) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := s.client.MemberList(ctx, clientv3.WithSerializable())
	if err != nil {
		return false
	}
	// One that --force-new-cluster has left behind may still run.
	all := slices.DeleteFunc(endpoints(), func(e health.Endpoint) bool {
		return !slices.ContainsFunc(list.Members, func(m *pb.Member) bool { return m.Name == e.Member })
	})
	answers := make(chan bool, len(all))
	for _, endpoint := range all {
		go func() {
			started, err := s.observer.AskStartTime(ctx, endpoint.Target)
			answers <- err == nil && started.Before(since)
		}()
	}
	return slices.ContainsFunc(all, func(health.Endpoint) bool { return <-answers })
}

// dialOthers leaves out the members that it cannot make a client for.
func dialOthers(ctx context.Context) (others []*clientv3.Client) {
	observer, _, err := newObserver()
	if err != nil {
		return nil
	}
	all := endpoints()
	for _, endpoint := range all[:len(all)-1] {
		if client, err := observer.Client(endpoint.Target); err == nil {
			others = append(others, client)
		}
	}
	context.AfterFunc(ctx, func() { _ = observer.Close() }) // nothing is left to do about it
	return others
}

func (m *metrics) addBackups(status func() member.UploadStatus) {
	gauge := func(name, help string, value func(member.UploadStatus) float64) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help},
			func() float64 { return value(status()) })
	}
	seconds := func(t time.Time) float64 { return float64(max(t.UnixMilli(), 0)) / 1000 }
	gauge("etcdgen_backup_safe_timestamp_seconds",
		"Every write before this time is in the store, as far as this agent knows. Take the highest of the members.",
		func(s member.UploadStatus) float64 { return seconds(s.SafeTime) })
	gauge("etcdgen_backup_snapshot_timestamp_seconds",
		"When the newest snapshot in the store was taken, as far as this agent knows. Take the highest of the members.",
		func(s member.UploadStatus) float64 { return seconds(s.SnapshotTime) })
	gauge("etcdgen_backup_uploading", "1 if it is this agent's turn to upload.",
		func(s member.UploadStatus) float64 { return flag(s.Uploading) })
}
