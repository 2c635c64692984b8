package trial

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/ops/diff"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// checkHiddenRefusals finds what apply would refuse of the originals, for a field that the copies lack.
func (r Rehearsal) checkHiddenRefusals(result *Result) {
	if !result.Applied {
		return
	}
	next, err := asApplied(r.Old, r.New)
	if err == nil {
		_, err = diff.Compare(r.Old, r.New, diff.Options{Now: time.Now()})
	}
	if err == nil {
		err = checkArchive(next, result.Status)
	}
	if err != nil {
		result.fail("apply would refuse the real file: %s", problem.OneLine(err))
	}
}

// checkOldArchive keeps an upgrade from being rehearsed on members that run the new release already.
func (r Rehearsal) checkOldArchive(ctx context.Context, t *Trial) error {
	if r.Old.Etcd.Pull.Archive == "" {
		return nil
	}
	var start Result
	t.checkHealth(ctx, &start, 0)
	return checkArchive(r.Old, start.Status)
}

// checkArchive asks the members, since the name of an archive's image need not tell its release.
// apply would ask at the upload, but a trial's members pull the image.
func checkArchive(c *spec.Cluster, status json.RawMessage) error {
	var report struct{ Members []struct{ Version string } }
	_ = json.Unmarshal(status, &report) // a cluster without a status fails anyway
	for _, m := range report.Members {
		if c.Etcd.Pull.Archive != "" && m.Version != "" && m.Version != c.Etcd.Version.String() {
			return c.Problem("etcd.pull.archive", fmt.Sprintf("holds etcd %s, but etcd.version is %s", m.Version, c.Etcd.Version),
				"give each of the two files its etcd.version, and an archive of that release")
		}
	}
	return nil
}
