package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Disarm disarms the alarms that pass a test.
func (e *Etcd) Disarm(ctx context.Context, report *health.Report, test func(observed.Alarm) bool) error {
	alarms := report.AlarmsToClear(test)
	if len(alarms) == 0 {
		return nil
	}
	cleared, err := etcdclient.Disarm(report, alarms, func(request Request) error { return e.Send(ctx, report, "", request) })
	for _, alarm := range cleared {
		e.progress.Logf("cleared the alarm %s of member %s", alarm.Kind, alarm.MemberID)
	}
	return err
}

// CheckAgreement compares the hashes for [health.Report.CheckAgreement].
func (e *Etcd) CheckAgreement(ctx context.Context, report *health.Report) error {
	differing, err := e.CompareHashes(ctx, report)
	return cmp.Or(report.CheckAgreement(differing), err)
}

// DisarmOrphans disarms the alarms that name no member of the cluster, which etcd
// would keep for good. It leaves a CORRUPT alarm, and says so, unless the members agree.
func (e *Etcd) DisarmOrphans(ctx context.Context) error {
	report := e.Observe(ctx)
	isOrphan := func(alarm observed.Alarm) bool {
		_, named := report.Raiser(alarm)
		return !named
	}
	var disagreement error
	if slices.ContainsFunc(report.Alarms, func(a observed.Alarm) bool { return a.Kind == health.Corrupt && isOrphan(a) }) {
		if disagreement = e.CheckAgreement(ctx, report); disagreement != nil {
			e.progress.Logf("warning: the alarm CORRUPT stays raised: %v", disagreement)
		}
	}
	return e.Disarm(ctx, report, func(alarm observed.Alarm) bool {
		return isOrphan(alarm) && (alarm.Kind != health.Corrupt || disagreement == nil)
	})
}
