// Package doctor checks the members' machines for what makes etcd slow or keeps it
// from running, before the cluster exists and after.
//
// It measures first, and then judges the measurements in pure functions. It takes
// no lock, and writes nothing but a small file on each data disk, which it removes.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Report is what `doctor --json` prints.
type Report struct {
	Cluster string `json:"cluster"`
	// Passed is true if no check has failed.
	Passed bool    `json:"passed"`
	Checks []Check `json:"checks"`
}

// A Check is one finding.
type Check struct {
	Name string `json:"name"`
	// Member is empty for a check of the whole cluster.
	Member  string  `json:"member,omitzero"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Remedy is set for a warning and for a failure.
	Remedy string `json:"remedy,omitzero"`
}

// A Verdict is a check's outcome.
type Verdict string

// The verdicts, from the best.
const (
	Pass Verdict = "pass"
	Skip Verdict = "skip"
	Warn Verdict = "warn"
	Fail Verdict = "fail"
)

func pass(format string, args ...any) Check {
	return Check{Verdict: Pass, Detail: fmt.Sprintf(format, args...)}
}

func skip(why string) Check            { return Check{Verdict: Skip, Detail: why} }
func warn(detail, remedy string) Check { return Check{Verdict: Warn, Detail: detail, Remedy: remedy} }
func fail(detail, remedy string) Check { return Check{Verdict: Fail, Detail: detail, Remedy: remedy} }

// noLogin splits the error of a login into its cause and its hint.
func noLogin(err error) Check {
	const remedy = "check that the machine is up, and its DNS record, sshHost and sshKeys"
	if sshErr, ok := errors.AsType[*observed.SSHError](err); ok {
		return fail(sshErr.Error(), sshErr.Remedy())
	}
	if unreachable, ok := errors.AsType[*fleet.UnreachableError](err); ok {
		err = unreachable.Err
	}
	var problems problem.List
	if problems.Absorb(err) && len(problems) == 1 {
		return fail(problems[0].Msg, cmp.Or(problems[0].Hint, remedy))
	}
	return fail(problem.OneLine(err), remedy)
}

// worst is the first of the checks with the worst verdict.
func worst(checks ...Check) Check {
	order := []Verdict{Pass, Skip, Warn, Fail}
	return slices.MaxFunc(checks, func(a, b Check) int {
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	})
}

func (r *Report) add(name, member string, check Check) {
	check.Name, check.Member = name, member
	r.Checks = append(r.Checks, check)
	r.Passed = r.Passed && check.Verdict != Fail
}

// Run examines an open fleet. The status is that of the same cluster, and the version this program's.
func Run(ctx context.Context, f *fleet.Fleet, status *health.Report, version string) *Report {
	r := &Report{Cluster: f.Cluster.Name, Passed: true}
	machines := measure(ctx, f)
	for _, declared := range f.Cluster.Members {
		m := machines.named(declared.Name)
		if m == nil {
			_, err := f.Machines.Get(declared.Name)
			r.add("ssh", declared.Name, noLogin(err))
			continue
		}
		r.add("fsync", m.Name, checkFsync(f.Cluster, m))
		r.add("space", m.Name, checkSpace(m, status))
		r.add("address", m.Name, checkAddress(m))
		r.add("round-trip", m.Name, checkRoundTrips(f.Cluster, m))
		r.add("mtu", m.Name, checkMTU(m))
		r.add("clock", m.Name, checkClock(m, machines))
		r.add("dns", m.Name, checkDNS(f.Cluster, m, machines))
		r.add("firewall", m.Name, checkFirewall(f.Cluster, m, status))
		r.add("hold", m.Name, checkHold(m, status))
	}
	r.addEtcd(status, machines)
	r.add("hashes", "", checkHashes(ctx, f))
	r.add("drift", "", checkDrift(ctx, f, status, version))
	return r
}

// timing is one of etcd's options in milliseconds.
func timing(c *spec.Cluster, option string, fallback int) time.Duration {
	configured, _ := strconv.Atoi(c.Etcd.Options[option]) // 0 if it is not set
	return time.Duration(cmp.Or(configured, fallback)) * time.Millisecond
}

func heartbeat(c *spec.Cluster) time.Duration       { return timing(c, "heartbeat-interval", 100) }
func electionTimeout(c *spec.Cluster) time.Duration { return timing(c, "election-timeout", 1000) }

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%.2f ms", float64(d)/float64(time.Millisecond))
}
