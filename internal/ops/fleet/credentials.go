package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// ReadCredentials gives the machine's record, and its text. One that is damaged counts as empty,
// since apply writes it again from the others.
func (m *Machine) ReadCredentials(ctx context.Context) (credentials.Record, string, error) {
	text, err := m.Session.ReadFile(ctx, member.CredentialsFile)
	if err != nil {
		return nil, "", err
	}
	record, err := credentials.Parse(text)
	if err != nil && !errors.Is(err, credentials.ErrDamaged) {
		return nil, "", fmt.Errorf("%s %w", member.CredentialsFile, err)
	}
	return record, string(text), nil
}

// readCredentials adds what was applied from a checkout whose lock file has not come here.
func (v *View) readCredentials(ctx context.Context, now time.Time, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, min(timeout, askTimeout))
	defer cancel()
	machines := slices.DeleteFunc(v.Machines.Reached(), func(m *Machine) bool { return v.Report.Member(m.Name).Foreign })
	records, err := credentialsOn(ctx, machines)
	v.evidence.Credentials = credentials.Merge(v.evidence.Credentials, credentials.Merge(records...).WithoutExpired(now))
	return err
}

func credentialsOn(ctx context.Context, machines []*Machine) ([]credentials.Record, error) {
	records := make([]credentials.Record, len(machines))
	return records, Each(machines, func(m *Machine) (err error) {
		records[slices.Index(machines, m)], _, err = m.ReadCredentials(ctx)
		return err
	})
}

// RecordLeaver comes before a removal, after which nothing would tell of certificates that only terraform or
// serve has handed out. It fails if no later apply could revoke the member's.
func (f *Fleet) RecordLeaver(ctx context.Context, leaving health.Member, now time.Time) error {
	if leaving.Old {
		return nil // its certificates are not etcdgen's
	}
	staying := slices.DeleteFunc(f.Machines.Reached(), func(m *Machine) bool { return m.Name == leaving.Name })
	records, err := credentialsOn(ctx, staying)
	known := credentials.Merge(f.Etcd.evidence.Credentials, credentials.Merge(records...))
	own := planner.CertificatesOfLeaver(f.Cluster, f.Secrets, known, leaving, observed.State{}, now)
	m, _ := f.Machines.Get(leaving.Name)
	// A login to a machine that is gone takes long.
	if !leaving.InFile && (leaving.Answered || len(own) == 0) {
		m, _ = f.Machines.OpenUnlisted(ctx, leaving)
	}
	if m != nil {
		own = planner.CertificatesOfLeaver(f.Cluster, f.Secrets, known, leaving, m.State, now)
	}
	if len(own) > 0 && known.Serials().HasAll(own.Serials()) {
		return nil
	}
	// A record that could not be read must not be replaced. One member is enough, since apply joins them all.
	var isRecorded atomic.Bool
	if len(own) > 0 && err == nil {
		err = Each(staying, func(m *Machine) error {
			err := m.Session.WriteCredentials(ctx, credentials.Merge(records[slices.Index(staying, m)], own).Text())
			isRecorded.CompareAndSwap(false, err == nil)
			return err
		})
	}
	if isRecorded.Load() {
		return nil
	}
	if err != nil {
		f.Progress.Logf("warning: cannot record the certificates: %s", problem.OneLine(err))
	}
	return problem.New("the certificates of "+leaving.Name+" are on no record, so they still work once it is removed",
		"to end them, replace the CA with `etcdgen certs rotate`")
}
