package maintenance

import (
	"context"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// CheckDisarm reports whether there is a CORRUPT alarm to clear, and fails if it may not be cleared.
func CheckDisarm(ctx context.Context, f *fleet.Fleet, report *health.Report) (needed bool, err error) {
	switch err := report.CheckOneCluster(); {
	case err != nil:
		return false, err
	case !report.Quorum:
		return false, report.NoQuorum()
	case report.Alarmed(health.Corrupt):
		return true, f.Etcd.CheckAgreement(ctx, report)
	case report.Alarmed(health.NoSpace):
		return false, problem.New("the alarm NOSPACE would return with the next write", "run "+report.Hint("defrag"))
	}
	return false, nil
}

// Disarm clears the CORRUPT alarms that [CheckDisarm] has passed.
func Disarm(ctx context.Context, f *fleet.Fleet, report *health.Report) error {
	return f.Etcd.Disarm(ctx, report, func(alarm observed.Alarm) bool { return alarm.Kind == health.Corrupt })
}
